import WeirPlatform

/// The part of a field's summary that comes from its samples. A class, so that other summaries stay small.
final class SeriesSummary {
    struct Flags: OptionSet {
        let rawValue: UInt8

        /// The rule has `duplicates = "replace"`.
        static var replacesDuplicates: Flags { Flags(rawValue: 1) }
        /// A value was overwritten, so the field's other stats must be computed again from its samples.
        static var isStale: Flags { Flags(rawValue: 2) }
    }

    let stats: SeriesStats
    /// What cannot be known, because a sample's neighbour may lie in forgotten time.
    let unknown: SeriesStats.Measures
    let flags: Flags

    init(_ stats: SeriesStats, unknown: SeriesStats.Measures = [], flags: Flags = []) {
        (self.stats, self.unknown, self.flags) = (stats, unknown, flags)
    }

    func merging(_ other: SeriesSummary) -> SeriesSummary {
        var sum = stats
        sum.add(other.stats)
        return SeriesSummary(sum, unknown: unknown.union(other.unknown), flags: flags.union(other.flags))
    }

    /// Nil if the measure is left out.
    func stats(for measure: SeriesStats.Measures) -> SeriesStats? { unknown.contains(measure) ? nil : stats }

    func encode(to writer: inout ByteWriter) {
        writer.bytes.append(flags.rawValue << 4 | unknown.rawValue)
        stats.rises.encode(to: &writer)
        stats.weightedValues.encode(to: &writer)
        stats.weights.encode(to: &writer)
    }

    convenience init(from reader: inout ByteReader) throws {
        let bits: UInt8 = try reader.fixed()
        var stats = SeriesStats()
        stats.rises = try ExactSum(from: &reader)
        stats.weightedValues = try ExactSum(from: &reader)
        stats.weights = try ExactSum(from: &reader)
        self.init(stats, unknown: .init(rawValue: bits & 0xF), flags: Flags(rawValue: bits >> 4))
    }
}

// One count for both lists of terms, then the terms. With its bytes swapped, a round number is a short varint.
extension ExactSum {
    fileprivate func encode(to writer: inout ByteWriter) {
        let (plain, scaled) = terms
        writer.count(scaled.count << 16 | plain.count)
        for term in plain + scaled { writer.varint(term.bitPattern.byteSwapped) }
    }

    fileprivate init(from reader: inout ByteReader) throws {
        self.init()
        let counts = try reader.count()
        for _ in 0..<counts & 0xFFFF { add(Double(bitPattern: try reader.varint().byteSwapped)) }
        for _ in 0..<counts >> 16 { add(scaled: Double(bitPattern: try reader.varint().byteSwapped)) }
    }
}
