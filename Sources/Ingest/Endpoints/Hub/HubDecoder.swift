import WeirHub

/// Reads the manifest of an edge's write, and feeds the pipeline only the lines that the hub has not had.
struct HubDecoder: BodyDecoder {
    private let token: String
    private let store: any WriteStore
    /// The parts of the body that are still to be fed. Nil until the manifest is read.
    private var remaining: ArraySlice<Range<Int>>?

    init(token: String, store: any WriteStore) { (self.token, self.store) = (token, store) }

    var heldBytes: Int { 0 }
    var convertedBytes: Int { 0 }

    func estimatedPoints(in body: Span<UInt8>) -> Int {
        max(LineProtocolDecoder().estimatedPoints(in: body) - 1, 0)
    }

    mutating func decodeSlice(of body: Span<UInt8>, sliceBytes: Int, into pipeline: inout WritePipeline)
        throws(RequestError) -> WritePipeline.Progress
    {
        var parts = if let parts = remaining.take() { parts } else { try begin(body, in: &pipeline) }
        defer { remaining = parts }
        var budget = sliceBytes
        while budget > 0, let part = parts.first {
            var offset = part.lowerBound
            let progress = pipeline.process(
                body.extracting(first: part.upperBound), from: &offset, sliceBytes: budget)
            guard progress == .finished else {
                parts[parts.startIndex] = min(offset, part.upperBound)..<part.upperBound
                return progress
            }
            parts.removeFirst()
            budget -= part.count
        }
        guard parts.isEmpty else { return .unfinished }

        // A line that cannot be scanned may pass for several, if it has a newline in a string.
        let results = pipeline.results
        let isCounted = results.rejections[.syntax] + results.rejections[.tooLong] == 0
        if isCounted,
            results.accepted + results.rejected + results.filtered > results.forwarded?.newLines ?? 0
        {
            throw Self.malformed("it has more lines than its spans say")
        }
        return .finished
    }

    private func begin(_ body: Span<UInt8>, in pipeline: inout WritePipeline) throws(RequestError)
        -> ArraySlice<Range<Int>>
    {
        let (manifest, start): (Manifest, Int)
        do { (manifest, start) = try Manifest.decode(from: body) } catch {
            guard case .malformed(let cause) = error else {
                throw RequestError(413, .tooLarge, "the manifest has more than \(Manifest.maxSpans) spans")
            }
            throw Self.malformed(cause)
        }
        let lines = ForwardedLines(manifest, in: body, from: start) {
            store.recall($0.numbers, of: $0.sender, token: token, acceptedAtSeconds: $0.acceptedAtSeconds)
        }
        let parts = lines.newParts
        pipeline.reportRefusals(to: lines)
        // Otherwise each part would be taken for the last, and the outputs would be copied to grow for the next.
        if parts.count > 1 { pipeline.expectedGrowth = 2 }
        return parts[...]
    }

    private static func malformed(_ cause: String) -> RequestError {
        RequestError(400, .malformed, "the body is not a write from an edge: \(cause)")
    }
}
