import WeirPlatform

/// All that is kept about one field of one row. Merging two summaries gives the summary of all their values.
struct FieldSummary {
    /// With line protocol's escapes.
    var name: [UInt8]
    /// Of numbers and booleans.
    var totals = Totals()
    var variance: Variance?
    var firstLast: FirstLast<Double>?
    var sketch = Sketch()
    /// For each of the rule's bounds, the numbers that are within it and above the one before.
    var histogram: [Int] = []
    var textCount = 0
    /// With line protocol's escapes, and without the quotes.
    var textFirstLast: FirstLast<[UInt8]>?
    /// It has numbers, and each was a boolean. Only a rule with `keep_names` notes this.
    var isBoolean = false
    /// Only for a rule that works in series order.
    var series: SeriesSummary?

    mutating func merge(later other: FieldSummary) {
        if let more = other.series { series = series?.merging(more) ?? more }
        let prefersLarger = series?.flags.contains(.replacesDuplicates) == true
        if let more = other.variance {
            var merged = variance ?? Variance()
            merged.merge(more, count: totals.count, otherCount: other.totals.count)
            variance = merged
        }
        if other.totals.count > 0 { isBoolean = other.isBoolean && (isBoolean || totals.count == 0) }
        totals.merge(other.totals)
        if let more = other.firstLast {
            firstLast?.merge(later: more, isLarger: prefersLarger ? { $0 > $1 } : nil)
        }
        firstLast = firstLast ?? other.firstLast
        if !other.sketch.bins.isEmpty { sketch.merge(other.sketch) }
        if !other.histogram.isEmpty {
            histogram = histogram.isEmpty ? other.histogram : zip(histogram, other.histogram).map(+)
        }
        textCount += other.textCount
        if let more = other.textFirstLast {
            textFirstLast?.merge(
                later: more, isLarger: prefersLarger ? { $1.lexicographicallyPrecedes($0) } : nil)
        }
        textFirstLast = textFirstLast ?? other.textFirstLast
    }
}

extension [FieldSummary] {
    /// Both lists ascend by name, and so does the result.
    func merging(later others: [FieldSummary]) -> [FieldSummary] {
        var merged: [FieldSummary] = []
        merged.reserveCapacity(Swift.max(count, others.count))
        var next = 0
        for var field in self {
            while next < others.count, others[next].name.lexicographicallyPrecedes(field.name) {
                merged.append(others[next])
                next += 1
            }
            if next < others.count, others[next].name == field.name {
                field.merge(later: others[next])
                next += 1
            }
            merged.append(field)
        }
        merged += others[next...]
        return merged
    }
}

// Stored as the name, a byte that says which parts follow, and those parts in the order of their bits. No field
// has none of those parts, so a zero in that place says that a byte of `RareParts` comes first.
extension FieldSummary {
    private struct Parts: OptionSet {
        let rawValue: UInt8

        /// Count and minimum.
        static let numbers = Parts(rawValue: 1 << 0)
        /// Maximum and the sum's three terms. A single number needs none of them.
        static let severalNumbers = Parts(rawValue: 1 << 1)
        static let variance = Parts(rawValue: 1 << 2)
        static let firstLast = Parts(rawValue: 1 << 3)
        static let sketch = Parts(rawValue: 1 << 4)
        static let histogram = Parts(rawValue: 1 << 5)
        static let textCount = Parts(rawValue: 1 << 6)
        static let textFirstLast = Parts(rawValue: 1 << 7)
    }

    private struct RareParts: OptionSet {
        let rawValue: UInt8

        static let isBoolean = RareParts(rawValue: 1 << 0)
        /// A `SeriesSummary` follows this byte.
        static let series = RareParts(rawValue: 1 << 1)
    }

    func encode(to writer: inout ByteWriter) {
        writer.blob(name.span)
        var rareParts: RareParts = isBoolean ? .isBoolean : []
        if series != nil { rareParts.insert(.series) }
        if !rareParts.isEmpty { writer.bytes += [0, rareParts.rawValue] }
        series?.encode(to: &writer)
        let partsOffset = writer.bytes.count
        writer.bytes.append(0)
        var parts: Parts = []
        if totals.count > 0 {
            parts.insert(.numbers)
            writer.count(totals.count)
            writer.double(totals.min)
        }
        if totals.count > 1 {
            parts.insert(.severalNumbers)
            writer.double(totals.max)
            writer.double(totals.rounded)
            // These two are mostly zero, or a few leading bits.
            writer.varint(totals.remainder.bitPattern.byteSwapped)
            writer.varint(totals.scaledHuge.bitPattern.byteSwapped)
        }
        if let variance {
            parts.insert(.variance)
            writer.double(variance.mean)
            writer.double(variance.squares)
            writer.bool(variance.isScaled)
        }
        if let firstLast {
            parts.insert(.firstLast)
            firstLast.encode(to: &writer) { $0.double($1) }
        }
        if !sketch.bins.isEmpty {
            parts.insert(.sketch)
            sketch.encode(to: &writer)
        }
        if !histogram.isEmpty {
            parts.insert(.histogram)
            writer.list(histogram) { $0.count($1) }
        }
        if textCount > 0 {
            parts.insert(.textCount)
            writer.count(textCount)
        }
        if let textFirstLast {
            parts.insert(.textFirstLast)
            textFirstLast.encode(to: &writer) { $0.blob($1.span) }
        }
        writer.bytes[partsOffset] = parts.rawValue
    }

    /// Reads a summary. Nil unless it has this one's name, and only totals.
    func readTotals(from reader: inout ByteReader) throws -> Totals? {
        let nameRange = try reader.skip(reader.count())
        let parts = Parts(rawValue: try reader.fixed())
        guard parts.subtracting(.severalNumbers) == .numbers, reader.bytes[nameRange].elementsEqual(name)
        else { return nil }
        return try Self.totals(parts, from: &reader)
    }

    private static func totals(_ parts: Parts, from reader: inout ByteReader) throws -> Totals {
        var totals = Totals()
        if parts.contains(.numbers) {
            let count = try reader.count()
            totals.add(try reader.double())
            totals.count = count
        }
        if parts.contains(.severalNumbers) {
            totals.max = try reader.double()
            totals.rounded = try reader.double()
            totals.remainder = Double(bitPattern: try reader.varint().byteSwapped)
            totals.scaledHuge = Double(bitPattern: try reader.varint().byteSwapped)
        }
        return totals
    }

    init(from reader: inout ByteReader) throws {
        name = try reader.blob()
        var parts = Parts(rawValue: try reader.fixed())
        if parts.isEmpty {
            let rareParts = RareParts(rawValue: try reader.fixed())
            isBoolean = rareParts.contains(.isBoolean)
            if rareParts.contains(.series) { series = try SeriesSummary(from: &reader) }
            parts = Parts(rawValue: try reader.fixed())
        }
        totals = try Self.totals(parts, from: &reader)
        if parts.contains(.variance) {
            variance = try Variance(mean: reader.double(), squares: reader.double(), isScaled: reader.bool())
        }
        if parts.contains(.firstLast) { firstLast = try FirstLast(from: &reader) { try $0.double() } }
        if parts.contains(.sketch) { sketch = try Sketch(from: &reader) }
        if parts.contains(.histogram) { histogram = try reader.list { try $0.count() } }
        if parts.contains(.textCount) { textCount = try reader.count() }
        if parts.contains(.textFirstLast) { textFirstLast = try FirstLast(from: &reader) { try $0.blob() } }
    }
}

extension FirstLast {
    func encode(to writer: inout ByteWriter, _ write: (inout ByteWriter, Value) -> Void) {
        write(&writer, first)
        write(&writer, last)
        writer.fixed(firstTime)
        writer.fixed(lastTime)
    }

    init(from reader: inout ByteReader, _ read: (inout ByteReader) throws -> Value) throws {
        try self.init(
            first: read(&reader), last: read(&reader), firstTime: reader.fixed(), lastTime: reader.fixed())
    }
}

// A bin is one varint, twice its count, plus one if a second varint follows with the number of empty
// bins before it. So a dense sketch takes about a byte a bin.
extension Sketch {
    fileprivate func encode(to writer: inout ByteWriter) {
        writer.count(bins.count)
        var expected = -Self.largestKey
        for bin in bins {
            writer.count(bin.count * 2 + (bin.key == expected ? 0 : 1))
            if bin.key != expected { writer.count(Int(bin.key - expected)) }
            expected = bin.key + 1
        }
    }

    fileprivate init(from reader: inout ByteReader) throws {
        let count = try reader.count()
        bins.reserveCapacity(min(count, reader.remaining))
        var key = -Int(Self.largestKey)
        for _ in 0..<count {
            let head = try reader.count()
            if head % 2 == 1 { key += try reader.count() }
            guard key <= Self.largestKey else { throw MalformedBytes() }
            bins.append(Bin(key: Int32(key), count: head / 2))
            key += 1
        }
    }
}
