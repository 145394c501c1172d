import WeirLineProtocol

/// The decoder for a body that is line protocol already. The pipeline reads it in place.
struct LineProtocolDecoder: BodyDecoder {
    private var offset = 0

    var heldBytes: Int { 0 }
    var convertedBytes: Int { 0 }

    /// Blank lines, comments and newlines in strings make this too high.
    func estimatedPoints(in body: Span<UInt8>) -> Int {
        let lacksLastNewline = !body.isEmpty && body[body.count - 1] != UInt8(ascii: "\n")
        return body.newlineCount + (lacksLastNewline ? 1 : 0)
    }

    mutating func decodeSlice(of body: Span<UInt8>, sliceBytes: Int, into pipeline: inout WritePipeline)
        -> WritePipeline.Progress
    {
        if offset == 0, let format = ForeignFormat(body: body) {
            pipeline.rejectLine(cause: .encoding, message: format.message)
            return .finished
        }
        return pipeline.process(body, from: &offset, sliceBytes: sliceBytes)
    }
}
