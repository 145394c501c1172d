import CISAL

/// Huffman codes in which the dot and the digits are the four-bit numbers 0 to 10, so that a number is
/// written without a table. ISA-L fits the rest to a sample. Any text can be written in them.
struct NumberCodes {
    /// Lowest bit first, as deflate writes them.
    struct Code {
        var bits: UInt32
        var count: UInt32
    }

    static let numerals = ".0123456789".utf8.map { Int($0) }

    /// For each byte, and then for the end of a block.
    let literals: [Code]
    /// For each length from 3 up, with its extra bits.
    let lengths: [Code]
    let distanceSymbols: [Code]
    /// Begins a block that is not the last.
    let header: [Code]

    /// Nil unless every symbol gets a code that deflate allows, and each numeral the one that it must have.
    init?(_ counts: SymbolCounts) {
        var (histogram, tables) = (counts.histogram, isal_hufftables())
        guard isal_create_hufftables(&tables, &histogram) == 0 else { return nil }
        func codes(_ bits: [UInt16], _ counts: [UInt8]) -> [Code] {
            zip(bits, counts).map { Code(bits: UInt32($0), count: UInt32($1)) }
        }
        literals = codes(elements(of: tables.lit_table), elements(of: tables.lit_table_sizes))
        distanceSymbols = codes(elements(of: tables.dcodes), elements(of: tables.dcodes_sizes))
        lengths = elements(of: tables.len_table).map { (packed: UInt32) in
            Code(bits: packed >> 5, count: packed & 31)
        }
        var header = elements(of: tables.deflate_hdr).prefix(Int(tables.deflate_hdr_count) + 1)
            .map { (byte: UInt8) in Code(bits: UInt32(byte), count: 8) }
        header[0].bits &= ~1
        header[header.count - 1].count = tables.deflate_hdr_extra_bits
        self.header = header

        guard literals.count == 257, lengths.count == 256, distanceSymbols.count == 30,
            (literals + distanceSymbols).allSatisfy({ (1...15).contains($0.count) }),
            lengths.allSatisfy({ (1...20).contains($0.count) })
        else { return nil }
        for (value, numeral) in Self.numerals.enumerated() {
            let reversed = (0..<4).reduce(0) { $0 << 1 | (value >> $1) & 1 }
            guard literals[numeral].count == 4, literals[numeral].bits == reversed else { return nil }
        }
    }
}

/// Deflate writes a length or a distance as a symbol for its size and leading bits, and then its other bits.
struct DeflateSymbol {
    let number: Int
    let extraBits: Int

    @inline(always) init(_ value: Int, leadingBits: Int) {
        extraBits = 63 &- leadingBits &- (value | 1 &<< leadingBits).leadingZeroBitCount
        number = value &>> extraBits &+ extraBits &<< leadingBits
    }
}

/// The elements of a C array, which Swift sees as a tuple.
private func elements<Element: BinaryInteger>(of tuple: some Any) -> [Element] {
    withUnsafeBytes(of: tuple) { Array($0.bindMemory(to: Element.self)) }
}
