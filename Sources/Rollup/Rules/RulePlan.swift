import WeirConfig
import WeirLineProtocol
import WeirPlatform

/// A rule compiled for use: what it takes from a line, and when its rows are due.
final class RulePlan {
    /// What must be kept about a field besides its `Totals`.
    struct Needs: OptionSet, BitwiseCopyable {
        let rawValue: UInt8

        static var sketch: Needs { Needs(rawValue: 1) }
        static var variance: Needs { Needs(rawValue: 2) }
        static var firstLast: Needs { Needs(rawValue: 4) }
        static var histogram: Needs { Needs(rawValue: 8) }
    }

    let rule: RollupRule
    /// The rule and the instance, as `RuleSet` encodes them.
    let definition: [UInt8]
    /// The hash of `definition`. A rule with a different identity has different windows.
    let id: UInt64
    let needs: Needs
    let format: RowFormat
    let windowNanoseconds: Int64
    private let graceNanoseconds: Int64
    private let reviseEveryNanoseconds: Int64
    private let nameParts: [[UInt8]]
    private let groupKeys: [[UInt8]]?

    init(_ rule: RollupRule, instance: String?, definition: [UInt8]) {
        self.rule = rule
        self.definition = definition
        id = hash64(definition.span, seed: 0)
        format = RowFormat(rule, instance: instance)
        windowNanoseconds = max(rule.window.nanosecondCount, 1)
        graceNanoseconds = rule.grace.nanosecondCount
        reviseEveryNanoseconds = rule.reviseEvery.nanosecondCount
        nameParts = rule.nameParts.map { escape($0.utf8, as: .measurement) }
        groupKeys = rule.by?.map { escape($0.utf8, as: .tag) }
        needs = rule.stats.reduce(into: rule.histogram.isEmpty ? [] : .histogram) { needs, stat in
            switch stat {
            case .count, .sum, .min, .max, .mean: break
            case .stddev: needs.insert(.variance)
            case .first, .last: needs.insert(.firstLast)
            case .percentile: needs.insert(.sketch)
            }
        }
    }

    // MARK: Lines

    /// Where the rows go for a measurement that the rule takes. `measurement` has line protocol's escapes.
    func destination(of measurement: Span<UInt8>, in bucket: Bucket) -> Destination {
        let name = Array(nameParts.joined(separator: [UInt8](measurement)))
        return Destination(bucket: rule.toBucket ?? bucket, name: withoutEscapes(of: "=\"", in: name))
    }

    /// The canonical spelling of a field's key, or nil if the rule does not take the field.
    func fieldName(of key: Span<UInt8>) -> [UInt8]? {
        let plain = unescape(key, as: .fieldKey)
        return rule.fields.anyMatches(plain.span) ? withoutEscapes(of: "\"", in: [UInt8](key)) : nil
    }

    /// The tags that make a line's group, each as `,key=value`. `tags` ascend by key.
    func group(of tags: [Tag], in text: Span<UInt8>) -> [UInt8] {
        var group: [UInt8] = []
        group.reserveCapacity(tags.reduce(0) { $0 + $1.whole.count + 1 })
        for tag in tags where groupKeys?.contains(where: { text.holds($0.span, at: tag.key) }) ?? true {
            group.append(UInt8(ascii: ","))
            group.append(text.extracting(tag.whole))
        }
        return group
    }

    // MARK: Time

    /// Windows are numbered from the epoch, and those before it are negative.
    @inline(always) static func windowNumber(of time: Int64, length: Int64) -> Int64 {
        let (number, rest) = time.quotientAndRemainder(dividingBy: length)
        return rest < 0 ? number &- 1 : number
    }

    /// The outermost windows are clamped to the times that InfluxDB can store.
    func range(ofWindow number: Int64) -> Range<Int64> {
        let start = Int128(number) * Int128(windowNanoseconds)
        let end = Int64(clamping: start + Int128(windowNanoseconds))
        return min(max(Int64(clamping: start), LineLimits.timestamps.lowerBound), end)..<end
    }

    /// When a row is due that changed at `arrival`, and was last written at `writtenAt`, if ever.
    func dueTime(windowEnd: Int64, arrival: Int64, writtenAt: Int64?) -> Int64 {
        guard let writtenAt else { return max(windowEnd, arrival).saturatingAdd(graceNanoseconds) }
        return max(
            earliestDueTime(windowEnd: windowEnd, arrival: arrival),
            writtenAt.saturatingAdd(reviseEveryNanoseconds))
    }

    /// A lower bound on `dueTime`, whether or not the row was written before. A correction also waits,
    /// because late points come in bursts.
    func earliestDueTime(windowEnd: Int64, arrival: Int64) -> Int64 {
        max(
            windowEnd.saturatingAdd(graceNanoseconds),
            arrival.saturatingAdd(min(graceNanoseconds, reviseEveryNanoseconds)))
    }

    func forgetTime(windowEnd: Int64, firstRowAt: Int64) -> Int64 {
        max(windowEnd, firstRowAt).saturatingAdd(rule.reviseFor.nanosecondCount)
    }
}

/// The bucket and measurement that rows are written to.
struct Destination: Hashable {
    let bucket: Bucket
    /// With line protocol's escapes.
    let name: [UInt8]
}

extension Destination {
    func encode(to writer: inout ByteWriter) {
        writer.string(bucket.name)
        writer.blob(name.span)
    }

    init(from reader: inout ByteReader) throws {
        try self.init(bucket: Bucket(reader.string()), name: reader.blob())
    }
}

/// InfluxDB reads a few characters the same with or without a backslash. If the two spellings had
/// separate rows, those would overwrite each other in InfluxDB.
private func withoutEscapes(of characters: String, in name: [UInt8]) -> [UInt8] {
    let backslash = UInt8(ascii: "\\")
    guard name.contains(backslash) else { return name }
    return name.indices.filter { index in
        let isEscape =
            name[index] == backslash && index + 1 < name.count && characters.utf8.contains(name[index + 1])
        return !isEscape || (index > 0 && name[index - 1] == backslash)
    }.map { name[$0] }
}
