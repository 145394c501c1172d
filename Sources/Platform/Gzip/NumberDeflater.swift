/// Compresses lines that are mostly numbers once their repeated names are gone. It takes any other text too,
/// but there ISA-L is faster.
final class NumberDeflater {
    private var finder = RepeatFinder()
    private let codes: NumberCodes
    private var output = OutputBuffer()

    /// Whether its sample was such text.
    let suitsSample: Bool

    init?(learningFrom sample: Span<UInt8>) {
        var counts = SymbolCounts()
        finder.divide(sample, into: &counts)
        guard let codes = NumberCodes(counts) else { return nil }
        self.codes = codes
        suitsSample = counts.numerals >= 2 * counts.otherPieces
    }

    /// A block and a full flush. `text` is under 2 GiB.
    func deflate(_ text: Span<UInt8>) -> [UInt8] {
        output.fill(room: NumberWriter.worstCase(textBytes: text.count)) { buffer in
            var writer = NumberWriter(codes, into: buffer)
            finder.divide(text, into: &writer)
            return writer.finish()
        }
    }
}
