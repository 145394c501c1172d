import WeirConfig
import WeirDecoders
import WeirHTTP
import WeirPlatform

/// OpenTelemetry's metrics over HTTP. An answer has the encoding of its request.
enum OTLPAPI: ConvertingEndpoint {
    case protobuf, json, unknownEncoding

    init?(path: ArraySlice<UInt8>, contentType: ArraySlice<UInt8>?) {
        guard path.equals("v1/metrics") else { return nil }
        let type = ContentType(contentType)
        let isJSON = type.mediaType.equalsIgnoringCase("application/json")
        self = type.isProtobuf ? .protobuf : isJSON ? .json : .unknownEncoding
    }

    func parameters(in query: Parameters) throws(RequestError) -> WriteParameters {
        guard self != .unknownEncoding else {
            throw RequestError(
                415, .encoding, "Content-Type must be application/x-protobuf or application/json")
        }
        return WriteParameters(precision: .nanoseconds, acceptsPartial: true)
    }

    func decoder(for token: TokenContext) -> any BodyDecoder {
        let patterns = token.settings.resourceTags
        let makeConverter = { OTLPConverter { key in patterns.anyMatches(key) } }
        return self == .protobuf
            ? ConvertingDecoder(format: "OTLP protobuf", bytesPerPoint: 200, makeConverter: makeConverter)
            : ConvertingDecoder(format: "OTLP JSON", bytesPerPoint: 500) {
                OTLPJSONConverter(makeConverter())
            }
    }

    /// An empty `ExportMetricsServiceResponse`.
    var success: Response { response(status: 200, protobuf: ProtobufWriter(), json: "{}") }

    /// A `google.rpc.Status`, whose code OTLP lets a server leave out.
    func response(for error: RequestError) -> Response {
        // A repeat of a partial success must not look like a failure.
        guard error != .repeated else { return success }
        var message = ProtobufWriter()
        message.write(string: error.message, field: 2)
        return response(
            status: status(of: error), protobuf: message, json: #"{"message":\#(JSON.quoted(error.message))}"#
        )
    }

    /// A `partial_success`, which senders report and do not retry.
    func response(forRejectionsIn results: WriteResults, isStored: Bool) -> Response {
        let text = message(forRejectionsIn: results)
        var (partial, message) = (ProtobufWriter(), ProtobufWriter())
        partial.write(varint: UInt64(results.rejected), field: 1)
        partial.write(string: text, field: 2)
        message.write(message: partial, field: 1)
        let json = #"{"rejectedDataPoints":"\#(results.rejected)","errorMessage":\#(JSON.quoted(text))}"#
        return response(status: 200, protobuf: message, json: #"{"partialSuccess":\#(json)}"#)
    }

    private func response(status: Int, protobuf: ProtobufWriter, json: String) -> Response {
        self == .protobuf
            ? Response(
                status: status, headers: ["Content-Type": "application/x-protobuf"], body: protobuf.bytes)
            : Response(status: status, contentType: "application/json", text: json)
    }
}

extension ProtobufWriter {
    fileprivate mutating func write(string: String, field: Int) {
        let bytes = Array(string.utf8)
        write(bytes: bytes.span, field: field)
    }

    fileprivate mutating func write(message: ProtobufWriter, field: Int) {
        let bytes = message.bytes
        write(bytes: bytes.span, field: field)
    }
}
