import CISAL
import Vectors

/// How often a sample needs each of deflate's symbols.
struct SymbolCounts: PieceSink {
    private(set) var numerals = 0
    private var literalsAndLengths = [UInt64](repeating: 0, count: 286)
    private var distances = [UInt64](repeating: 0, count: 30)

    var otherPieces: Int { Int(literalsAndLengths.reduce(0, +)) }

    mutating func take(byte: UInt8) { literalsAndLengths[Int(byte)] += 1 }
    mutating func take(number: Window, count: Int) { numerals += count }

    mutating func take(repeatOf length: Int, distance: Int) {
        literalsAndLengths[257 + DeflateSymbol(length - 3, leadingBits: 2).number] += 1
        distances[DeflateSymbol(distance - 1, leadingBits: 1).number] += 1
    }

    /// Weighted so that Huffman's method gives each numeral four bits, and the other symbols the five codes of
    /// that length that are left.
    var histogram: isal_huff_histogram {
        var weights = literalsAndLengths
        for numeral in NumberCodes.numerals { weights[numeral] = 0 }
        // A symbol that the sample lacks still needs a code, but should weigh next to nothing.
        weights = weights.map { $0 * 1024 + 1 }
        // The weight of one four-bit code. The other symbols have five of these between them.
        let share = weights.reduce(0, +)
        // Codes of one length go out in the order of their bytes, so a byte before the numerals needs a longer one.
        weights = weights.enumerated().map { min($1 * 5, $0 < UInt8(ascii: "9") ? share / 3 : share) }
        // Bytes that UTF-8 never uses take what is left.
        for unused in 0xF8...0xFC {
            let left = 5 * share - weights.reduce(0, +)
            weights[unused] = min(weights[unused] + left, share)
        }
        // A little over its share, so that a numeral wins every tie.
        for numeral in NumberCodes.numerals { weights[numeral] = share + share / 8 }

        var histogram = isal_huff_histogram()
        weights.withUnsafeBytes { from in
            withUnsafeMutableBytes(of: &histogram.lit_len_histogram) { $0.copyMemory(from: from) }
        }
        distances.withUnsafeBytes { from in
            withUnsafeMutableBytes(of: &histogram.dist_histogram) { $0.copyMemory(from: from) }
        }
        return histogram
    }
}
