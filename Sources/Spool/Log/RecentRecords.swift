import WeirCompression

/// The newest records of a log, so that readers who keep up neither read nor inflate them.
struct RecentRecords {
    struct Item {
        let record: Record
        let range: Range<Position>

        fileprivate var memoryBytes: Int {
            record.sections.reduce(512) { $0 + $1.run.bytes.count + ($1.recentText?.capacity ?? 0) }
        }
    }

    /// How far the rollup has read. Inflating slows it so much that it may never catch up again, so what it has not
    /// read is kept up to a higher limit, which outlasts its commits.
    var rollupPosition: Position?

    /// Oldest first. Those before `first` are gone, and are nil so that their memory is too.
    private var items: [Item?] = []
    private var first = 0
    private var memoryBytes = 0

    mutating func add(_ newest: [Item], keeping limitBytes: Int) {
        guard limitBytes > 0 else { return }
        for item in newest {
            items.append(item)
            memoryBytes += item.memoryBytes
        }
        while memoryBytes > limitBytes, let oldest = items[first],
            memoryBytes > 4 * limitBytes || !awaitsRollup(oldest)
        {
            items[first] = nil
            memoryBytes -= oldest.memoryBytes
            first += 1
        }
        if first * 2 > items.count {
            items.removeFirst(first)
            first = 0
        }
    }

    private func awaitsRollup(_ item: Item) -> Bool {
        guard let rollupPosition, rollupPosition < item.range.upperBound else { return false }
        return item.record.sections.contains { $0.recentText != nil }
    }

    func item(at position: Position) -> Item? {
        var (low, high) = (first, items.count)
        while low < high, case let middle = (low + high) / 2, let item = items[middle] {
            if item.range.lowerBound == position { return item }
            if item.range.lowerBound < position { low = middle + 1 } else { high = middle }
        }
        return nil
    }
}
