import WeirHTTP
import WeirIngest
import WeirLineProtocol
import WeirPlatform
import WeirSpool

/// One line that a token sent: as it was stored, or as it came if it was refused.
public struct TapEvent: Codable, Sendable {
    public let time: String
    public let accepted: Bool
    /// Nil where a whole request was refused.
    public let line: String?
    /// Why it was refused.
    public let message: String?
    /// Where it went, if a transform applies to the token and the request's bucket.
    public let bucket: String?
    public let upstreams: [String]?
    /// The transform that dropped it. Such a line is neither accepted nor refused.
    public let filteredBy: String?

    init(_ sample: Tap.Sample) {
        time = formatTimestamp(sample.wallNanoseconds)
        accepted = sample.refusal == nil && sample.filteredBy == nil
        line = sample.line
        message = sample.refusal
        bucket = sample.route?.bucket.withoutExplicitAutogen.name
        upstreams = sample.route?.upstreams
        filteredBy = sample.filteredBy
    }
}

/// A tap as server-sent events, each a line of JSON.
struct TapStream {
    private let tap: Tap
    private var lastSent: Instant?

    init(_ tap: Tap) { self.tap = tap }

    mutating func next(now: Instant) -> Response.Piece {
        var bytes: [UInt8] = []
        for json in tap.take().compactMap({ try? JSON.encode(TapEvent($0)) }) {
            bytes += Array("data: ".utf8) + json + "\n\n".utf8
        }
        if bytes.isEmpty {
            if let lastSent, now - lastSent < .seconds(10) { return .later }
            // A comment tells the client that the tap is on, and keeps a proxy from timing it out.
            bytes += ": listening\n\n".utf8
        }
        lastSent = now
        return .bytes(bytes)
    }
}
