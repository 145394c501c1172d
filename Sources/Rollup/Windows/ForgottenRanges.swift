import WeirPlatform

/// The time ranges of forgotten windows. A row may already exist for any time in them.
struct ForgottenRanges: Equatable {
    /// Ascending, and none touches the next.
    private(set) var ranges: [Range<Int64>] = []

    init() {}

    /// From the start of the first to the end of the last.
    var extent: Range<Int64>? { ranges.first.map { $0.lowerBound..<ranges[ranges.count - 1].upperBound } }

    func overlaps(_ range: Range<Int64>) -> Bool {
        let index = firstIndex { $0.upperBound > range.lowerBound }
        return index < ranges.count && ranges[index].lowerBound < range.upperBound
    }

    /// Beyond `limit` ranges, the closest are merged, so the time between them is forgotten too.
    mutating func insert(_ range: Range<Int64>, limit: Int) {
        let touched =
            firstIndex {
                $0.upperBound >= range.lowerBound
            }..<firstIndex {
                $0.lowerBound > range.upperBound
            }
        ranges.replaceSubrange(touched, with: [ranges[touched].reduce(range) { $0.spanning($1) }])
        // An eighth go at once, so that the search for them is rare.
        if ranges.count > max(limit, 1) { closeSmallestGaps(ranges.count - max(limit - limit / 8, 1)) }
    }

    private mutating func closeSmallestGaps(_ count: Int) {
        let gaps = ranges.indices.dropFirst().map {
            (size: UInt64(bitPattern: ranges[$0].lowerBound &- ranges[$0 - 1].upperBound), before: $0)
        }
        let closed = Set(gaps.sorted(by: <).prefix(count).map(\.before))
        var merged: [Range<Int64>] = []
        for (index, range) in ranges.enumerated() {
            merged.append(closed.contains(index) ? merged.removeLast().spanning(range) : range)
        }
        ranges = merged
    }

    /// A binary search: `isPast` must be false up to some range, and true from there on.
    private func firstIndex(where isPast: (Range<Int64>) -> Bool) -> Int {
        var (low, high) = (0, ranges.count)
        while low < high {
            let middle = (low + high) / 2
            if isPast(ranges[middle]) { high = middle } else { low = middle + 1 }
        }
        return low
    }

    // Stored as the distance of each bound from the one before.
    func encode(to writer: inout ByteWriter) {
        var previous = Int64.min
        writer.list(ranges) { writer, range in
            writer.varint(UInt64(bitPattern: range.lowerBound &- previous))
            writer.varint(UInt64(bitPattern: range.upperBound &- range.lowerBound))
            previous = range.upperBound
        }
    }

    init(from reader: inout ByteReader) throws {
        var previous = Int64.min
        ranges = try reader.list { reader in
            let start = previous &+ Int64(bitPattern: try reader.varint())
            let end = start &+ Int64(bitPattern: try reader.varint())
            guard previous <= start, start <= end else { throw MalformedBytes() }
            previous = end
            return start..<end
        }
    }
}

extension Range<Int64> {
    /// The smallest range that contains both.
    func spanning(_ other: Range<Int64>) -> Range<Int64> {
        Swift.min(lowerBound, other.lowerBound)..<Swift.max(upperBound, other.upperBound)
    }
}
