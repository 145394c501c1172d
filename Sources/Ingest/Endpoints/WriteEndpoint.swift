import WeirConfig
import WeirHTTP
import WeirLineProtocol

/// The input formats. A request goes to the first that claims it.
///
/// To add a format, write its `WriteEndpoint` and its `BodyDecoder` in one file, and list it here.
/// Tokens, limits, rules, dry runs and storage then apply to it unchanged.
let writeEndpoints: [any WriteEndpoint.Type] = [
    RemoteWriteAPI.self, OTLPAPI.self, InfluxAPI.self, HubAPI.self,
]

/// Shapes errors for one kind of client.
protocol ErrorFormat {
    /// The status and the body. The status may differ from the error's, where another makes this kind of
    /// client keep its data. `ResponseStyle` adds the headers that all formats share.
    func response(for error: RequestError) -> Response
}

/// One input format as HTTP sees it: its route, its parameters, its encodings and its responses.
protocol WriteEndpoint: ErrorFormat, Sendable {
    /// Nil unless this format claims the request. `path` has no leading or trailing slash.
    init?(path: ArraySlice<UInt8>, contentType: ArraySlice<UInt8>?)

    func parameters(in query: Parameters) throws(RequestError) -> WriteParameters

    func bucketName(in query: Parameters, for token: Token) throws(RequestError) -> ArraySlice<UInt8>

    /// The decompressor for a `Content-Encoding`, or nil if the body is not compressed. The default
    /// takes gzip and deflate.
    func decompressor(for encoding: ArraySlice<UInt8>?) throws(RequestError) -> (any Decompressor)?

    func decoder(for token: TokenContext) -> any BodyDecoder

    /// Whether a write that repeats an earlier one's token, bucket and body is a resend, which rollups and alerts skip.
    /// The default is false: lines without timestamps are new points each time.
    var recognizesRepeatedBodies: Bool { get }

    /// The response to a write with no rejected line.
    var success: Response { get }

    /// The response to a write with rejected lines, and to any write from an edge. `isStored` tells whether its
    /// other lines are on disk.
    func response(forRejectionsIn results: WriteResults, isStored: Bool) -> Response
}

extension WriteEndpoint {
    var recognizesRepeatedBodies: Bool { false }

    func decompressor(for encoding: ArraySlice<UInt8>?) throws(RequestError) -> (any Decompressor)? {
        guard let encoding, !encoding.isEmpty, !encoding.equalsIgnoringCase("identity") else { return nil }
        if encoding.equalsIgnoringCase("gzip") || encoding.equalsIgnoringCase("x-gzip") {
            return ZlibDecompressor(.gzip)
        }
        guard encoding.equalsIgnoringCase("deflate") else { throw .unknownEncoding }
        return ZlibDecompressor(.deflate)
    }
}

/// What the URL of a write asks for, apart from its bucket.
struct WriteParameters {
    /// The unit of the timestamps in the decoded lines.
    var precision: Precision
    /// Whether the valid lines are stored when others are rejected.
    var acceptsPartial: Bool
}
