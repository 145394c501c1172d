/// Compresses lines that are mostly numbers once their repeated names are gone. It takes any other text too,
/// but there ISA-L is faster.
final class NumberDeflater {
    private var finder = RepeatFinder()
    private let codes: NumberCodes
    private var output = UnsafeMutableBufferPointer<UInt8>.allocate(capacity: 0)

    /// Whether its sample was such text.
    let suitsSample: Bool

    init?(learningFrom sample: Span<UInt8>) {
        var counts = SymbolCounts()
        finder.divide(sample, into: &counts)
        guard let codes = NumberCodes(counts) else { return nil }
        self.codes = codes
        suitsSample = counts.numerals >= 2 * counts.otherPieces
    }

    deinit { output.deallocate() }

    /// A block and a full flush. `text` is under 2 GiB.
    func deflate(_ text: Span<UInt8>) -> [UInt8] {
        let worstCase = NumberWriter.worstCase(textBytes: text.count)
        if output.count < worstCase {
            output.deallocate()
            output = .allocate(capacity: worstCase)
        }
        var writer = NumberWriter(codes, into: output)
        finder.divide(text, into: &writer)
        return Array(UnsafeBufferPointer(rebasing: output[..<writer.finish()]))
    }
}
