// The first line of an edge's write says which lines follow it. It lists spans, separated by spaces:
//
//     SENDER:FIRST:COUNT:BYTES:TIME
//
// SENDER is in hex, and the others are in decimal. The spans cover the rest of the body, in order.

/// Consecutive lines of one sender.
public struct LineSpan: Equatable, Sendable {
    public var sender: UInt64
    /// A sender numbers its lines from 0, with no gaps.
    public var numbers: Range<Int>
    public var bytes: Int
    /// When the edge accepted the first of them, in Unix seconds by its own clock.
    public var acceptedAtSeconds: UInt32

    public init(sender: UInt64, numbers: Range<Int>, bytes: Int, acceptedAtSeconds: UInt32) {
        self.sender = sender
        self.numbers = numbers
        self.bytes = bytes
        self.acceptedAtSeconds = acceptedAtSeconds
    }
}

public struct Manifest: Equatable, Sendable {
    public enum Problem: Error, Equatable {
        case malformed(String)
        case tooManySpans
    }

    public static let maxSpans = 4096
    private static let maxBytes = maxSpans * 80
    /// The spool stores numbers below 2^56.
    private static let maxNumber = 1 << 55

    public private(set) var spans: [LineSpan] = []

    public init() {}

    public var lineCount: Int { spans.reduce(0) { $0 + $1.numbers.count } }

    /// Lines that continue the last span become part of it.
    public mutating func append(_ span: LineSpan) {
        guard let last = spans.last, last.sender == span.sender,
            last.numbers.upperBound == span.numbers.lowerBound
        else { return spans.append(span) }
        spans[spans.count - 1].numbers = last.numbers.lowerBound..<span.numbers.upperBound
        spans[spans.count - 1].bytes += span.bytes
    }

    /// The same lines, from other senders.
    public func mappingSenders(_ transform: (UInt64) -> UInt64) -> Manifest {
        var mapped = self
        for index in spans.indices { mapped.spans[index].sender = transform(spans[index].sender) }
        return mapped
    }

    public func encoded() -> [UInt8] {
        let words = spans.map {
            "\(String($0.sender, radix: 16)):\($0.numbers.lowerBound):\($0.numbers.count):\($0.bytes):\($0.acceptedAtSeconds)"
        }
        return Array("\(words.joined(separator: " "))\n".utf8)
    }

    /// Reads the manifest of `body`, and returns where its lines begin. Each span is then known to lie within
    /// the body, and to end in a newline.
    public static func decode(from body: Span<UInt8>) throws(Problem) -> (manifest: Manifest, start: Int) {
        let newline = UInt8(ascii: "\n")
        guard let length = body.indices.prefix(maxBytes).first(where: { body[$0] == newline }) else {
            throw body.count > maxBytes ? .tooManySpans : .malformed("it has no first line")
        }
        let words = (0..<length).map { body[$0] }.split(separator: UInt8(ascii: " "))
        guard words.count <= maxSpans else { throw .tooManySpans }

        var manifest = Manifest()
        var end = length + 1
        for (index, word) in words.enumerated() {
            guard let span = span(in: word) else {
                throw .malformed("span \(index + 1) is not SENDER:FIRST:COUNT:BYTES:TIME")
            }
            guard span.numbers.count <= span.bytes / 2, span.bytes <= body.count - end,
                body[end + span.bytes - 1] == newline
            else { throw .malformed("span \(index + 1) does not match the lines that follow") }
            end += span.bytes
            manifest.append(span)
        }
        guard end == body.count else { throw .malformed("some lines belong to no span") }
        return (manifest, length + 1)
    }

    private static func span(in word: ArraySlice<UInt8>) -> LineSpan? {
        let parts = word.split(separator: UInt8(ascii: ":"), maxSplits: 4, omittingEmptySubsequences: false)
            .map { String(decoding: $0, as: UTF8.self) }
        guard parts.count == 5, let sender = UInt64(parts[0], radix: 16),
            let first = Int(parts[1]), (0..<maxNumber).contains(first),
            let count = Int(parts[2]), (1..<maxNumber).contains(count),
            let bytes = Int(parts[3]), let time = UInt32(parts[4])
        else { return nil }
        return LineSpan(sender: sender, numbers: first..<first + count, bytes: bytes, acceptedAtSeconds: time)
    }
}
