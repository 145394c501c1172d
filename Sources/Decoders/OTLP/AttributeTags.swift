import WeirLineProtocol

/// The tags of the current data point: its resource's attributes, and then its own. Of two with the same
/// key, the later wins.
struct AttributeTags: ~Copyable {
    /// Where `,key=value` lies in `text`.
    private struct Entry {
        let start: Int
        let valueStart: Int
        let end: Int

        var key: Range<Int> { start..<valueStart - 1 }
    }

    private var text = LineBuffer()
    private var entries: [Entry] = []
    private var resourceEntries: [Entry] = []
    private var resourceBytes = 0
    private var isResourceTooLong = false
    private var valueText = AttributeText()
    private(set) var isTooLong = false

    var heldBytes: Int {
        text.count + valueText.text.count
            + (entries.capacity + resourceEntries.capacity) * MemoryLayout<Entry>.stride
    }

    mutating func beginResource() {
        (resourceBytes, isResourceTooLong) = (0, false)
        resourceEntries.removeAll(keepingCapacity: true)
        beginPoint()
    }

    /// The attributes added since `beginResource` now go on every point.
    mutating func endResource() {
        Self.sortAndDeduplicate(&entries, in: text)
        swap(&entries, &resourceEntries)
        (resourceBytes, isResourceTooLong) = (text.count, isTooLong)
    }

    mutating func beginPoint() {
        text.truncate(to: resourceBytes)
        entries.removeAll(keepingCapacity: true)
        isTooLong = isResourceTooLong
    }

    /// Adds a `KeyValue`, unless its value is empty, which to InfluxDB is the same as no tag.
    mutating func add(_ message: Range<Int>, of body: Span<UInt8>, if isWanted: (Span<UInt8>) -> Bool)
        throws(ConversionError)
    {
        guard message.count <= OTLPConverter.maxMessageBytes else { return isTooLong = true }
        let attribute = try KeyValue(message, of: body)
        guard !isTooLong, isWanted(body.extracting(attribute.key)) else { return }
        try valueText.set(to: attribute.value, of: body)
        guard !valueText.text.isEmpty else { return }
        let start = text.count
        text.appendTagKey(attribute.key, of: body)
        let valueStart = text.count
        text.appendTagValue(valueText.text)
        entries.append(Entry(start: start, valueStart: valueStart, end: text.count))
        isTooLong = text.count > LineLimits.seriesAndFieldKeyBytes
    }

    /// Appends the tags in the order of their keys, so that a series is always written the same way.
    mutating func write(to line: inout LineBuffer) {
        entries += resourceEntries
        Self.sortAndDeduplicate(&entries, in: text)
        for entry in entries { line.append(text.span.extracting(entry.start..<entry.end)) }
    }

    private static func sortAndDeduplicate(_ entries: inout [Entry], in buffer: borrowing LineBuffer) {
        let text = buffer.span
        entries.sort { first, second in
            text.repeats(first.key, at: second.key)
                ? first.start > second.start
                : text.extracting(first.key).precedes(text.extracting(second.key))
        }
        var kept = 0
        for index in entries.indices
        where kept == 0 || !text.repeats(entries[kept - 1].key, at: entries[index].key) {
            entries[kept] = entries[index]
            kept += 1
        }
        entries.removeLast(entries.count - kept)
    }
}
