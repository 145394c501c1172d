import WeirLineProtocol

/// Converts one body in another format to line protocol, a slice at a time.
public protocol LineConverter: AnyObject {
    /// The memory that it holds between slices.
    var heldBytes: Int { get }

    /// About how much of the body it has converted, if it can tell.
    var bytesRead: Int? { get }

    /// Reads about `sliceBytes` more of `body`, or as much as gives that many bytes of lines. `body` holds
    /// the same bytes in every call. Returns whether all of it is converted.
    func convertSlice(of body: Span<UInt8>, sliceBytes: Int, into lines: inout ConvertedLines)
        throws(ConversionError) -> Bool
}

extension LineConverter {
    public var bytesRead: Int? { nil }
}

/// Why a whole body cannot be converted.
public enum ConversionError: Error, Equatable {
    case malformed(String)
    /// Its lines would pass the limit of `ConvertedLines`.
    case tooLarge
}

/// Why one point of a sound body gives no line.
public enum PointError: Error, BitwiseCopyable {
    case keyTooLong, pointTooLarge, noName, noTime, bucketsDoNotMatchBounds

    public var message: String {
        switch self {
        case .keyTooLong: "a metric's name and labels are longer than 64 KiB together"
        case .pointTooLarge: "a data point is larger than \(OTLPConverter.maxMessageBytes >> 10) KiB"
        case .noName: "a metric has no name"
        case .noTime: "a data point has no time_unix_nano"
        case .bucketsDoNotMatchBounds: "a histogram needs one more of bucket_counts than of explicit_bounds"
        }
    }
}

/// What a converter has made of its current slice.
public struct ConvertedLines: ~Copyable {
    public internal(set) var text = LineBuffer()
    public internal(set) var errors = ReusableBuffer<PointError>()
    /// Values that a line cannot hold: NaN, infinities and stale markers.
    public internal(set) var skippedValues = 0
    /// The limit, less the text of earlier slices.
    private var allowedBytes: Int

    /// `maxBytes` limits the text of all slices together. Each line repeats its series' labels, so a small
    /// body can stand for a great deal of text.
    public init(maxBytes: Int) { allowedBytes = maxBytes }

    public mutating func beginSlice() {
        allowedBytes -= text.count
        text.removeAll(keepingAtMostBytes: 256 << 10)
        errors.removeAll()
        skippedValues = 0
    }

    /// Throws unless `bytes` more of text are within the limit.
    func checkRoom(for bytes: Int = 0) throws(ConversionError) {
        guard bytes <= allowedBytes - text.count else { throw .tooLarge }
    }
}
