import WeirConfig
import WeirDecoders
import WeirHTTP

/// Prometheus remote write 1.0, on InfluxDB 1.x's route and on Prometheus's own.
struct RemoteWriteAPI: ConvertingEndpoint {
    private let isInfluxRoute: Bool
    /// Only the content type tells: a 2.0 body would parse as an empty 1.0 one, and be lost.
    private let isVersion1: Bool

    init?(path: ArraySlice<UInt8>, contentType: ArraySlice<UInt8>?) {
        isInfluxRoute = path.equals("api/v1/prom/write")
        guard isInfluxRoute || path.equals("api/v1/write") else { return nil }
        let type = ContentType(contentType)
        // `/api/v1/write` takes line protocol too, whose clients never send this type.
        guard isInfluxRoute || type.isProtobuf else { return nil }
        isVersion1 =
            (type.isProtobuf || type.mediaType.isEmpty)
            && type["proto"]?.equals("prometheus.WriteRequest") != false
    }

    func parameters(in query: Parameters) throws(RequestError) -> WriteParameters {
        guard isVersion1 else {
            throw RequestError(
                415, .encoding,
                "weir takes remote write 1.0: the message prometheus.WriteRequest, as application/x-protobuf")
        }
        return WriteParameters(precision: .milliseconds, acceptsPartial: true)
    }

    /// vmagent tries zstd first, and changes to snappy on a 415.
    func decompressor(for encoding: ArraySlice<UInt8>?) throws(RequestError) -> (any Decompressor)? {
        guard encoding?.equalsIgnoringCase("snappy") != false else {
            throw RequestError(415, .encoding, "Content-Encoding must be snappy")
        }
        return SnappyDecompressor()
    }

    func decoder(for token: TokenContext) -> any BodyDecoder {
        ConvertingDecoder(format: "remote write", bytesPerPoint: 200) {
            RemoteWriteConverter(keepsNameTag: isInfluxRoute)
        }
    }

    var success: Response { Response(status: 204) }

    func response(for error: RequestError) -> Response {
        // Prometheus drops a batch on a 429, unless it is told not to.
        plainText(error.message, status: error.status == 429 ? 503 : status(of: error))
    }

    func response(forRejectionsIn results: WriteResults, isStored: Bool) -> Response {
        plainText(message(forRejectionsIn: results), status: 400)
    }

    private func plainText(_ message: String, status: Int) -> Response {
        Response(status: status, contentType: "text/plain; charset=utf-8", text: message + "\n")
    }
}
