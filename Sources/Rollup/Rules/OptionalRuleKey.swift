import WeirConfig
import WeirLineProtocol
import WeirPlatform

/// A key that version 1 of the rules' encoding lacks. It is stored, as its name and a value, only where it is set.
struct OptionalRuleKey {
    let name: String
    let isSet: (RollupRule) -> Bool
    let write: (RollupRule, inout ByteWriter) -> Void
    let read: (inout ByteReader, inout RollupRule) throws -> Void

    /// In the order in which they are stored. A released key never changes its place or its encoding.
    static var all: [OptionalRuleKey] {
        [selector, calendar, without, keepNames, toBucket, emitEvery, seriesOrder]
    }

    /// The whole selector, if it is more than the one bucket and one measurement of version 1.
    private static var selector: OptionalRuleKey {
        OptionalRuleKey(name: "selector") { rule in
            rule.selector.dependsOnTags || rule.selector.buckets.count != 1
                || rule.selector.measurements.count != 1
        } write: { rule, writer in
            writer.globs(rule.selector.buckets)
            writer.globs(rule.selector.measurements)
            for conditions in [rule.selector.required, rule.selector.excluded] {
                writer.list(conditions) { writer, condition in
                    writer.string(condition.key)
                    writer.globs(condition.values)
                }
            }
        } read: { reader, rule in
            func condition(_ reader: inout ByteReader) throws -> PointSelector.TagCondition {
                try PointSelector.TagCondition(key: reader.string(), values: reader.globs())
            }
            rule.selector = try PointSelector(
                buckets: reader.globs(), measurements: reader.globs(), required: reader.list(condition),
                excluded: reader.list(condition))
        }
    }

    /// The window, the zone's name, and each period's offset and its start after the start of the one before.
    private static var calendar: OptionalRuleKey {
        OptionalRuleKey(name: "calendar") {
            $0.calendar != nil
        } write: { rule, writer in
            guard let calendar = rule.calendar else { return }
            writer.string(calendar.text)
            writer.string(calendar.zone.name)
            var start: Int64 = 0
            writer.list(calendar.zone.periods) { writer, period in
                writer.signed(period.start - start)
                writer.signed(period.offset)
                start = period.start
            }
        } read: { reader, rule in
            let (text, name) = try (reader.string(), reader.string())
            var start: Int64 = 0
            let periods = try reader.list { reader in
                start = start.saturatingAdd(try reader.signed())
                return Zone.Period(start: start, offset: try reader.signed())
            }
            rule.calendar = Zone(name: name, periods: periods).flatMap { CalendarWindow(text, in: $0) }
            guard rule.calendar != nil else { throw MalformedBytes() }
        }
    }

    private static var without: OptionalRuleKey {
        OptionalRuleKey(name: "without") {
            !$0.without.isEmpty
        } write: { rule, writer in
            writer.list(rule.without) { $0.string($1) }
        } read: { reader, rule in
            rule.without = try reader.list { try $0.string() }
        }
    }

    private static var keepNames: OptionalRuleKey {
        OptionalRuleKey(name: "keep_names") {
            !$0.keepNames.isEmpty
        } write: { rule, writer in
            writer.list(rule.keepNames) { writer, kept in
                writer.string(kept.fields.pattern)
                writer.string(kept.stat.name)
            }
        } read: { reader, rule in
            rule.keepNames = try reader.list {
                try RollupRule.KeptName(fields: Glob($0.string()), stat: $0.stat())
            }
        }
    }

    /// A template. In version 1, braces are part of the bucket's name.
    private static var toBucket: OptionalRuleKey {
        OptionalRuleKey(name: "to_bucket") {
            $0.toBucket != nil && $0.toBucket?.fixed == nil
        } write: { rule, writer in
            writer.string(rule.rowBucket.text)
        } read: { reader, rule in
            rule.toBucket = RowBucket(template: try reader.string())
        }
    }

    private static var seriesOrder: OptionalRuleKey {
        OptionalRuleKey(name: "series_order") {
            $0.worksInSeriesOrder || $0.maxGap != RollupRule.defaultMaxGap
        } write: { rule, writer in
            writer.signed(rule.maxGap.nanosecondCount)
            writer.bool(rule.duplicates == .replace)
        } read: { reader, rule in
            rule.maxGap = .nanoseconds(try reader.signed())
            rule.duplicates = try reader.bool() ? .replace : .count
        }
    }

    private static var emitEvery: OptionalRuleKey {
        OptionalRuleKey(name: "emit_every") {
            $0.emitEvery != nil
        } write: { rule, writer in
            writer.signed(rule.emitEvery?.nanosecondCount ?? 0)
        } read: { reader, rule in
            rule.emitEvery = .nanoseconds(try reader.signed())
        }
    }
}

extension ByteWriter {
    mutating func globs(_ globs: [Glob]) { list(globs) { $0.string($1.pattern) } }
}

extension ByteReader {
    mutating func globs() throws -> [Glob] { try list { Glob(try $0.string()) } }

    mutating func stat() throws -> RollupRule.Stat {
        guard let stat = RollupRule.Stat(name: try string()) else { throw MalformedBytes() }
        return stat
    }
}
