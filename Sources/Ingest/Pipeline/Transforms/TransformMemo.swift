import WeirLineProtocol
import WeirPlatform

/// What transforms made of one loop's recent series, so that a series' next point only has to be copied.
///
/// Transforms read a point's series and the keys of its fields, and never a field's value or the time. So a
/// point with the same keys as one that passed every check gives the same result. When it is full, it starts again.
struct TransformMemo: ~Copyable {
    /// Where a point went.
    struct Outcome {
        let target: Transformer.Target
        let goesRaw: Bool
        let isRolledUp: Bool
        /// Its hash for `max_series`.
        let series: UInt64
        /// Whether one of its names has a backslash.
        let hasEscapes: Bool
    }

    struct Entry: BitwiseCopyable {
        fileprivate let hash: UInt64
        /// The series key as it came, and as it is stored.
        fileprivate var key = Extent()
        fileprivate var finishedKey = Extent()
        fileprivate var transforms = Extent()
        /// Empty if no transform looked at the fields.
        fileprivate var fields = Extent()
        /// Negative for a point that was dropped.
        fileprivate var target: Int32 = -1
        fileprivate(set) var goesRaw = false
        fileprivate(set) var isRolledUp = false
        fileprivate var hasEscapes = false
        fileprivate(set) var series: UInt64 = 0
    }

    /// A part of one of the buffers.
    struct Extent: BitwiseCopyable {
        private var start: Int32 = 0
        private var end: Int32 = 0

        init() {}
        init(_ range: Range<Int>) { (start, end) = (Int32(range.lowerBound), Int32(range.upperBound)) }

        @inline(always) var range: Range<Int> { Int(start)..<Int(end) }
    }

    struct FieldStep: BitwiseCopyable {
        let key: Extent
        let isKept: Bool
        /// Empty unless the field is renamed.
        let newKey: Extent
    }

    /// With these two, no line that is copied can pass InfluxDB's limits on a key or a line.
    private static var maxLineBytes: Int { 16 << 10 }
    private static var maxFinishedBytes: Int { 32 << 10 }
    private static var maxBytes: Int { 16 << 20 }
    private static var maxTargets: Int { 2048 }
    private static var slotCount: Int { 1 << 18 }

    /// Positions in `entries`, plus one, by open addressing. Empty until it is first needed.
    private var slots: [Int32] = []
    private var entries = ReusableBuffer<Entry>()
    private var bytes = LineBuffer()
    private var positions = ReusableBuffer<Int>()
    private var steps = ReusableBuffer<FieldStep>()
    /// By a hash of the steps, since the series of a measurement mostly have the same.
    private var knownSteps: [UInt64: Extent] = [:]
    private let seed = UInt64.random(in: .min ... .max)
    private var targets: [Transformer.Target] = []
    private var targetByKey: [UInt64: Int32] = [:]

    /// `series` stands for the token, the bucket and the series, which may come with several sets of fields.
    /// The hour counts because `max_tag_values` must see a value in each.
    @inline(always) static func hash(of line: borrowing LineScanner, series: UInt64, hour: Int64) -> UInt64 {
        let shape = (Int(hour) &* 1021 &+ line.fields.count) &* 1021 &+ line.fields[0].key.count
        // The odd factor spreads one series' entries, which would otherwise fill a run of slots.
        return series &+ UInt64(truncatingIfNeeded: shape) &* 0x9E37_79B9_7F4A_7C15
    }

    // MARK: Recalling

    /// Nil unless a point with the same keys was recorded under this hash.
    @inline(always) func entry(for line: borrowing LineScanner, in text: Span<UInt8>, hash: UInt64) -> Entry?
    {
        guard !slots.isEmpty, line.fieldsAreFinished, Self.length(of: line) <= Self.maxLineBytes else {
            return nil
        }
        let number = Int(slots[slot(for: hash)])
        guard number > 0 else { return nil }
        let entry = entries[number - 1]
        guard bytes.span.holds(text.extracting(line.seriesKey), at: entry.key.range) else { return nil }
        let fields = entry.fields.range
        guard !fields.isEmpty else { return entry }
        guard fields.count == line.fields.count else { return nil }
        for index in line.fields.indices {
            let key = steps[fields.lowerBound &+ index].key.range
            guard bytes.span.holds(text.extracting(line.fields[index].key), at: key) else { return nil }
        }
        return entry
    }

    /// Nil if the point is dropped, which the last of its transforms does.
    @inline(always) func target(of entry: Entry) -> Transformer.Target? {
        entry.target < 0 ? nil : targets[Int(entry.target)]
    }

    @inline(always) func forEachTransform(of entry: Entry, _ visit: (_ position: Int) -> Void) {
        for index in entry.transforms.range { visit(positions[index]) }
    }

    /// Appends the finished line, and returns whether it has an unsigned field. Returns nil, having appended
    /// nothing, if its values make it one that InfluxDB would misread.
    @inline(always) func append(
        _ line: borrowing LineScanner, as entry: Entry, at time: Int64, in text: Span<UInt8>,
        to output: inout LineBuffer
    ) -> Bool? {
        let start = output.count
        output.append(bytes.span.extracting(entry.finishedKey.range))
        var hasUnsigned = line.hasUnsigned
        if entry.fields.range.isEmpty {
            output.appendFields(of: line, in: text)
        } else {
            hasUnsigned = appendFields(
                of: line, firstStep: entry.fields.range.lowerBound, in: text, to: &output)
        }
        output.finishLine(of: line, in: text, nanoseconds: time)
        if entry.hasEscapes || line.hasEscapes,
            !influxDBReadsAsOneLine(output.span.extracting(droppingFirst: start))
        {
            output.truncate(to: start)
            return nil
        }
        return hasUnsigned
    }

    private func appendFields(
        of line: borrowing LineScanner, firstStep: Int, in text: Span<UInt8>, to output: inout LineBuffer
    ) -> Bool {
        var hasUnsigned = false
        // Neighbours that stay as they are go in one copy.
        var uncopied = 0..<0
        for index in line.fields.indices {
            let (field, step) = (line.fields[index], steps[firstStep &+ index])
            guard step.isKept else { continue }
            if field.type == .unsigned { hasUnsigned = true }
            let newKey = step.newKey.range
            if newKey.isEmpty, !uncopied.isEmpty, uncopied.upperBound &+ 1 == field.key.lowerBound {
                uncopied = uncopied.lowerBound..<field.value.upperBound
                continue
            }
            output.append(text.extracting(uncopied))
            output.append(uncopied.isEmpty ? UInt8(ascii: " ") : UInt8(ascii: ","))
            if !newKey.isEmpty { output.append(bytes.span.extracting(newKey)) }
            uncopied = (newKey.isEmpty ? field.key.lowerBound : field.key.upperBound)..<field.value.upperBound
        }
        output.append(text.extracting(uncopied))
        return hasUnsigned
    }

    // MARK: Recording

    /// `point` is what `transforms` made of `line`. Its stored line ends `output`, and begins with `key`.
    /// For a point that was dropped, `key` is empty and there is no outcome.
    mutating func record(
        _ line: borrowing LineScanner, in text: Span<UInt8>, hash: UInt64, as point: borrowing EditablePoint,
        by transforms: borrowing ReusableBuffer<Int>, finishedIn output: borrowing LineBuffer,
        key: Range<Int>,
        outcome: Outcome?
    ) {
        guard Self.length(of: line) <= Self.maxLineBytes,
            output.count - key.lowerBound <= Self.maxFinishedBytes
        else { return }
        if slots.isEmpty || isFull { reset() }
        let slot = slot(for: hash)
        guard slots[slot] == 0 else { return }

        var entry = Entry(hash: hash)
        entry.key = add(text.extracting(line.seriesKey))
        entry.finishedKey = add(output.span.extracting(key))
        entry.transforms = Extent(positions.count..<positions.count + transforms.count)
        positions.append(transforms.span)
        if point.hasLoadedFields { entry.fields = addSteps(from: line, in: text, to: point) }
        if let outcome {
            entry.target = number(of: outcome.target)
            (entry.goesRaw, entry.isRolledUp) = (outcome.goesRaw, outcome.isRolledUp)
            (entry.series, entry.hasEscapes) = (outcome.series, outcome.hasEscapes)
        }
        entries.append(entry)
        slots[slot] = Int32(entries.count)
    }

    private mutating func addSteps(
        from line: borrowing LineScanner, in text: Span<UInt8>, to point: borrowing EditablePoint
    ) -> Extent {
        var hash = seed
        point.forEachField(of: line) { key, newKey in
            hash = hash64(newKey, seed: hash64(text.extracting(key), seed: hash))
        }
        if let known = knownSteps[hash] { return known }
        let start = steps.count
        point.forEachField(of: line) { key, newKey in
            let oldKey = add(text.extracting(key))
            let renamed = text.holds(newKey, at: key) ? Extent() : add(newKey)
            steps.append(FieldStep(key: oldKey, isKept: !newKey.isEmpty, newKey: renamed))
        }
        knownSteps[hash] = Extent(start..<steps.count)
        return Extent(start..<steps.count)
    }

    private mutating func add(_ text: Span<UInt8>) -> Extent {
        bytes.append(text)
        return Extent(bytes.count - text.count..<bytes.count)
    }

    private mutating func number(of target: Transformer.Target) -> Int32 {
        if let known = targetByKey[target.key] { return known }
        targetByKey[target.key] = Int32(targets.count)
        targets.append(target)
        return Int32(targets.count - 1)
    }

    private var isFull: Bool {
        let used =
            bytes.count + entries.count * MemoryLayout<Entry>.stride + positions.count * 8
            + steps.count * MemoryLayout<FieldStep>.stride + knownSteps.count * 32
        return used >= Self.maxBytes || entries.count >= Self.slotCount / 2
            || targets.count >= Self.maxTargets
    }

    private mutating func reset() {
        slots = Array(repeating: 0, count: Self.slotCount)
        // One kind of line must not leave its buffer large for good.
        entries.removeAll(keepingAtMostBytes: 0)
        bytes.removeAll(keepingAtMostBytes: 0)
        positions.removeAll(keepingAtMostBytes: 0)
        steps.removeAll(keepingAtMostBytes: 0)
        (knownSteps, targets, targetByKey) = ([:], [], [:])
    }

    /// The slot of the entry with this hash, or the free one where it belongs.
    @inline(always) private func slot(for hash: UInt64) -> Int {
        var slot = Int(truncatingIfNeeded: hash) & (Self.slotCount - 1)
        while slots[slot] != 0, entries[Int(slots[slot]) - 1].hash != hash {
            slot = (slot &+ 1) & (Self.slotCount - 1)
        }
        return slot
    }

    @inline(always) private static func length(of line: borrowing LineScanner) -> Int {
        line.fields[line.fields.count &- 1].value.upperBound &- line.seriesKey.lowerBound
    }
}
