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

    /// How far the rollup and the alerts have read. Inflating slows them so much that they may never catch up
    /// again, so what they have not read is kept up to a higher limit, which outlasts their commits.
    var readers: [Consumer: Position] = [:]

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
            memoryBytes > 4 * limitBytes || !awaitsReader(oldest)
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

    private func awaitsReader(_ item: Item) -> Bool {
        readers.contains { reader, position in
            position < item.range.upperBound
                && item.record.sections.contains { $0.consumers.contains(reader) }
        }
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
