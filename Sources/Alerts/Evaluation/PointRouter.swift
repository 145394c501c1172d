import WeirConfig
import WeirLineProtocol
import WeirPlatform
import WeirRollup
import WeirRouting
import WeirSpool

/// Takes each line to its group under every rule that selects it.
///
/// A line is parsed once for all rules. Matching rules and finding groups is slow, so it is cached, under a key
/// made of only the tags that the rules look at. Other tags, however many values they have, cost no memory.
/// In front of that, `SeriesCache` spares the usual series even the making of this key.
struct PointRouter: ~Copyable {
    /// What the rules want of one measurement from one source. The ranges are positions in `names`, `tagKeys`
    /// and `measurementRules`.
    struct Selection: BitwiseCopyable {
        var measurement: Slice
        var tagKeys: Slice
        var rules: Slice
        /// A rule works on each series, so every tag counts.
        var needsAllTags: Bool
    }

    /// A cached key's group under one rule.
    struct Target: BitwiseCopyable {
        let series: UInt64
        let rule: Int32
        var group = Self.unplaced

        static var unplaced: Int32 { -1 }
        static var noRoom: Int32 { -2 }
    }

    /// A rule's field.
    struct FieldKey: BitwiseCopyable {
        let name: Slice
        /// A quote in a field's key can be written with or without a backslash.
        let hasSeveralSpellings: Bool
    }

    struct Slice: BitwiseCopyable {
        let start: Int
        let end: Int

        @inline(always) var range: Range<Int> { Range(uncheckedBounds: (start, end)) }
    }

    private static var maxCacheBytes: Int { 8 << 20 }
    /// A longer tag value is cut short in a group's name, so that groups stay small.
    private static var maxTagBytes: Int { 200 }
    /// What a miss of the cache costs, in bytes of lines that take as long to read.
    private static var missCost: Int { 1000 }

    private let rules: [AlertRule]
    private let matcher: RuleMatcher
    private let seed: UInt64
    private var line = FinishedLine()
    private var tags = ReusableBuffer<Tag>()
    private var key = LineBuffer()
    private var misses = 0
    private var isStale = false

    private var sources: [Source: Int] = [:]
    private var rulesBySource: [RuleMatcher.BucketRules] = []
    /// In the scope of their source. Each numbers an element of `selections`.
    private var measurements: Interner
    private var selections = ReusableBuffer<Selection>()
    /// Measurements, and keys of tags and fields, as lines spell them.
    private var names = LineBuffer()
    private var fieldKeys = ReusableBuffer<FieldKey>()
    private var tagKeys = ReusableBuffer<Slice>()
    private var measurementRules = ReusableBuffer<Int>()
    /// In the scope of their selection. Each numbers an element of `targetsByKey`.
    private var keys: Interner
    private var targetsByKey = ReusableBuffer<Slice>()
    private var targets = ReusableBuffer<Target>()
    private var series = SeriesCache()

    init(_ rules: [AlertRule], seed: UInt64) {
        self.init(rules, matcher: RuleMatcher(rules), seed: seed)
    }

    private init(_ rules: [AlertRule], matcher: RuleMatcher, seed: UInt64) {
        (self.rules, self.matcher, self.seed) = (rules, matcher, seed)
        measurements = Interner(seed: seed)
        keys = Interner(seed: seed)
        for field in rules.map(\.field.utf8) {
            let name = store(escape(field, as: .fieldKey))
            fieldKeys.append(FieldKey(name: name, hasSeveralSpellings: field.contains(UInt8(ascii: "\""))))
        }
    }

    /// Call it when groups have changed their positions.
    mutating func forgetGroups() { isStale = true }

    /// Adds finished lines to `states`, which has one element for each rule. Returns the work that it took, in bytes.
    mutating func add(_ text: Span<UInt8>, from source: Source, to states: inout [RuleState]) -> Int {
        var (offset, work) = (0, text.count)
        while offset < text.count {
            if isStale { self = PointRouter(rules, matcher: matcher, seed: seed) }
            offset = addLines(of: text, from: offset, source: source, to: &states)
            work += exchange(&misses, with: 0) * Self.missCost
        }
        return work
    }

    /// Stops early if the cache must be emptied. Returns where the next line begins.
    private mutating func addLines(
        of text: Span<UInt8>, from start: Int, source: Source, to states: inout [RuleState]
    )
        -> Int
    {
        let sourceNumber = number(of: source)
        var (offset, current) = (start, -1)
        let keySeed = seed &+ UInt64(sourceNumber)
        // Each line's key is hashed a line early, so that its slot is in the CPU's cache when it is needed.
        var ahead = (key: 0..<0, hash: UInt64(0))
        repeat {
            text.prefetch(offset &+ 1024, count: 192)
            if current >= 0, selections[current].rules.range.isEmpty,
                beginsWithMeasurement(of: current, text, at: offset)
            {
                offset = endOfFinishedLine(in: text, from: offset)
                continue
            }
            guard line.read(text, from: offset) else {
                offset = endOfFinishedLine(in: text, from: offset)
                continue
            }
            offset = line.end
            let hash =
                ahead.key == line.seriesKey
                ? ahead.hash : hash64(text.extracting(line.seriesKey), seed: keySeed)
            ahead.key = FinishedLine.seriesKey(in: text, from: offset)
            ahead.hash = hash64(text.extracting(ahead.key), seed: keySeed)
            series.prefetch(ahead.hash)
            let found =
                series.targets(of: hash)
                ?? findTargets(in: text, hash: hash, source: (source, sourceNumber), selection: &current)
            for target in found { addValue(to: target, in: text, token: source.token, states: &states) }
        } while offset < text.count && !isStale
        return offset
    }

    /// `current` is the selection of the last line that came here, or -1.
    @inline(never) private mutating func findTargets(
        in text: Span<UInt8>, hash: UInt64, source: (name: Source, number: Int), selection current: inout Int
    ) -> Range<Int> {
        let measurement = text.extracting(line.readKey(in: text, tags: &tags))
        if current < 0 || !measurement.equals(names.span.extracting(selections[current].measurement.range)) {
            current =
                measurements.number(of: measurement, in: source.number)
                ?? select(measurement, source: source.number)
        }
        let selection = selections[current]
        guard !selection.rules.range.isEmpty else { return 0..<0 }
        makeKey(for: selection, in: text)
        let known =
            keys.number(of: key.span, in: current) ?? addKey(selection: current, of: source.name, in: text)
        series.insert(targetsByKey[known].range, of: hash)
        return targetsByKey[known].range
    }

    @inline(always) private func beginsWithMeasurement(of selection: Int, _ text: Span<UInt8>, at start: Int)
        -> Bool
    {
        let name = selections[selection].measurement.range
        let end = start &+ name.count
        return end < text.count && (text[end] == UInt8(ascii: ",") || text[end] == UInt8(ascii: " "))
            && text.holds(names.span.extracting(name), at: start..<end)
    }

    @inline(always) private mutating func makeKey(for selection: Selection, in text: Span<UInt8>) {
        key.removeAll()
        if selection.needsAllTags { return key.append(text.extracting(line.seriesKey)) }
        for index in tags.indices {
            let tag = tags[index]
            for wanted in selection.tagKeys.range
            where text.holds(names.span.extracting(tagKeys[wanted].range), at: tag.key) {
                // With the comma before it.
                key.append(text.extracting(tag.whole.lowerBound &- 1..<tag.whole.upperBound))
            }
        }
    }

    @inline(always) private mutating func addValue(
        to index: Int, in text: Span<UInt8>, token: String, states: inout [RuleState]
    ) {
        let target = targets[index]
        let rule = Int(target.rule)
        guard let value = value(forRule: rule, in: text), states[rule].notices(value, at: line.timestamp)
        else { return }
        var group = target.group
        if _slowPath(group < 0) {
            guard let placed = place(index, in: text, token: token, state: &states[rule]) else { return }
            group = placed
        }
        states[rule].add(value, at: line.timestamp, to: Int(group), series: target.series, from: token)
    }

    @inline(always) private func value(forRule rule: Int, in text: Span<UInt8>) -> Double? {
        let field = fieldKeys[rule]
        let wanted = names.span.extracting(field.name.range)
        for index in line.fields.indices where text.holds(wanted, at: line.fields[index].key) {
            return line.numbers[index]
        }
        return field.hasSeveralSpellings ? value(spelledAnyWayForRule: rule, in: text) : nil
    }

    // MARK: Misses

    @inline(never) private func value(spelledAnyWayForRule rule: Int, in text: Span<UInt8>) -> Double? {
        let name = Array(rules[rule].field.utf8)
        for index in line.fields.indices
        where unescape(text.extracting(line.fields[index].key), as: .fieldKey) == name {
            return line.numbers[index]
        }
        return nil
    }

    private mutating func number(of source: Source) -> Int {
        if let known = sources[source] { return known }
        sources[source] = rulesBySource.count
        rulesBySource.append(matcher.rules(for: source.bucket.withoutExplicitAutogen))
        return rulesBySource.count - 1
    }

    @inline(never) private mutating func select(_ measurement: Span<UInt8>, source: Int) -> Int {
        let name = unescape(measurement, as: .measurement)
        let selected = rulesBySource[source].matches(name.span)
        let wanted = Set(
            selected.map { rules[$0] }.flatMap {
                $0.by + ($0.selector.required + $0.selector.excluded).map(\.key)
            }
            .map { escape($0.utf8, as: .tag) })
        let (firstKey, firstRule) = (tagKeys.count, measurementRules.count)
        for tagKey in wanted { tagKeys.append(store(tagKey)) }
        measurementRules.append(selected)
        selections.append(
            Selection(
                measurement: store([UInt8](measurement)), tagKeys: Slice(start: firstKey, end: tagKeys.count),
                rules: Slice(start: firstRule, end: measurementRules.count),
                needsAllTags: selected.contains { rules[$0].stat.needsPreviousSample }))
        noteMiss()
        return measurements.insert(measurement, in: source)
    }

    @inline(never) private mutating func addKey(selection: Int, of source: Source, in text: Span<UInt8>)
        -> Int
    {
        let (first, bucketRules) = (targets.count, rulesBySource[number(of: source)])
        let identity =
            selections[selection].needsAllTags ? seriesIdentity(in: text, bucket: source.bucket) : 0
        for position in selections[selection].rules.range {
            let rule = measurementRules[position]
            guard bucketRules.rule(rule, accepts: tags.span, in: text) else { continue }
            targets.append(Target(series: identity, rule: Int32(rule)))
        }
        targetsByKey.append(Slice(start: first, end: targets.count))
        noteMiss()
        let copy = [UInt8](key.span)
        return keys.insert(copy.span, in: selection)
    }

    /// It does not depend on the order of the tags.
    private func seriesIdentity(in text: Span<UInt8>, bucket: Bucket) -> UInt64 {
        let bucketName = Array(bucket.withoutExplicitAutogen.name.utf8)
        let measurement = unescape(text.extracting(line.measurement(in: text)), as: .measurement)
        let seed = hash64(measurement.span, seed: hash64(bucketName.span, seed: 0))
        var identity = seed
        for index in tags.indices { identity &+= hash64(text.extracting(tags[index].whole), seed: seed) }
        return identity
    }

    @inline(never) private mutating func place(
        _ index: Int, in text: Span<UInt8>, token: String, state: inout RuleState
    )
        -> Int32?
    {
        if targets[index].group == Target.unplaced {
            misses += 1
            _ = line.readKey(in: text, tags: &tags)
            var values: [String] = []
            for tag in state.rule.by { values.append(value(ofTag: tag, in: text)) }
            switch state.place(tags: values, at: line.timestamp, from: token) {
            case .group(let position): targets[index].group = Int32(position)
            case .replacement(let position): (targets[index].group, isStale) = (Int32(position), true)
            case .noRoom: targets[index].group = Target.noRoom
            case .tooOld: return nil
            }
        }
        guard targets[index].group == Target.noRoom else { return targets[index].group }
        state.noteNoRoom(for: token)
        return nil
    }

    private func value(ofTag name: String, in text: Span<UInt8>) -> String {
        let wanted = escape(name.utf8, as: .tag)
        for index in tags.indices where text.holds(wanted.span, at: tags[index].key) {
            let value = unescape(text.extracting(tags[index].value), as: .tag)
            guard value.count > Self.maxTagBytes else { return String(lossy: value.span) }
            // The hash keeps values with the same start apart.
            let end = value[...Self.maxTagBytes].lastIndex { $0 & 0xC0 != 0x80 } ?? 0
            return String(decoding: value[..<end], as: UTF8.self) + "…"
                + String(hash64(value.span, seed: 0), radix: 16)
        }
        return ""
    }

    private mutating func store(_ name: [UInt8]) -> Slice {
        names.append(name)
        return Slice(start: names.count - name.count, end: names.count)
    }

    private mutating func noteMiss() {
        misses += 1
        let records =
            sources.count * 8 + selections.count + targets.count + tagKeys.count + measurementRules.count
        if measurements.usedBytes + keys.usedBytes + names.count + 64 * records > Self.maxCacheBytes {
            isStale = true
        }
    }
}
