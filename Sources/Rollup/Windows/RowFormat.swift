import WeirConfig
import WeirLineProtocol
import WeirPlatform

/// Turns a rule's summaries into the tags and fields of its rows.
struct RowFormat {
    private typealias Column = (stat: RollupRule.Stat, suffix: [UInt8])

    private let columns: [Column]
    /// A supplement carries only what a query can add to the row before it.
    private let supplementColumns: [Column]
    private let histogramSuffixes: [[UInt8]]
    private let instanceTag: [UInt8]
    private let keepNames: [RollupRule.KeptName]

    init(_ rule: RollupRule, instance: String?) {
        columns = rule.stats.map { ($0, Self.suffix($0.name)) }
        keepNames = rule.keepNames
        supplementColumns = ([.count, .sum] + rule.stats.filter { $0 == .min || $0 == .max })
            .map { ($0, Self.suffix(rule.supplementName(of: $0))) }
        histogramSuffixes = rule.histogram.map { Self.suffix(histogramStatName($0)) }
        let value = escape((instance ?? "").utf8, as: .tag)
        instanceTag = value.isEmpty ? [] : ",weir_instance=".utf8 + value
    }

    func appendOwnTags(isSupplement: Bool, to line: inout [UInt8]) {
        line += instanceTag
        if isSupplement { line += ",weir_late=true".utf8 }
    }

    /// Appends `name_stat=value,` for each stat that applies to the field.
    func append(_ field: FieldSummary, isSupplement: Bool, over nanoseconds: Int64, to line: inout [UInt8]) {
        // Another lane can write a row whose samples are merged, and whose other stats are not yet.
        guard field.totals.count + field.textCount > 0 else { return }
        if !keepNames.isEmpty, !isSupplement { appendUnderOwnName(field, over: nanoseconds, to: &line) }
        for (stat, suffix) in isSupplement ? supplementColumns : columns {
            if stat == .count {
                appendKey(field.name, suffix, to: &line)
                appendCount(field.totals.count + field.textCount, to: &line)
            } else if let number = Self.number(stat, of: field, over: nanoseconds) {
                appendKey(field.name, suffix, to: &line)
                line.appendFloat(number)
                line.append(UInt8(ascii: ","))
            }
            if let firstLast = field.textFirstLast, stat == .first || stat == .last {
                appendKey(field.name, suffix + "_text".utf8, to: &line)
                line.append(UInt8(ascii: "\""))
                line += stat == .first ? firstLast.first : firstLast.last
                line += "\",".utf8
            }
        }
        var within = 0
        for (suffix, count) in zip(histogramSuffixes, field.histogram) {
            within += count
            appendKey(field.name, suffix, to: &line)
            appendCount(within, to: &line)
        }
    }

    private func appendUnderOwnName(_ field: FieldSummary, over nanoseconds: Int64, to line: inout [UInt8]) {
        let name = unescape(field.name.span, as: .fieldKey)
        guard let stat = keepNames.stat(for: name.span) else { return }
        if field.totals.count == 0, let text = field.textFirstLast?.last {
            appendKey(field.name, [], to: &line)
            line.append(UInt8(ascii: "\""))
            line += text
            line += "\",".utf8
        } else if field.isBoolean, let last = field.firstLast?.last {
            appendKey(field.name, [], to: &line)
            line += (last == 0 ? "false," : "true,").utf8
        } else if let number = stat == .count
            ? Double(field.totals.count) : Self.number(stat, of: field, over: nanoseconds)
        {
            appendKey(field.name, [], to: &line)
            line.appendFloat(number)
            line.append(UInt8(ascii: ","))
        }
    }

    private static func number(_ stat: RollupRule.Stat, of field: FieldSummary, over nanoseconds: Int64)
        -> Double?
    {
        let totals = field.totals
        guard totals.count > 0 else { return nil }
        return switch stat {
        case .count: nil
        case .sum: totals.sum
        case .min: totals.min
        case .max: totals.max
        case .mean: totals.mean
        case .stddev: field.variance?.standardDeviation(count: totals.count)
        case .first: field.firstLast?.first
        case .last: field.firstLast?.last
        case .increase: field.series?.stats(for: .increase)?.increase
        case .rate: field.series?.stats(for: .increase)?.rate(overNanoseconds: nanoseconds)
        case .timeMean: field.series?.stats(for: .timeMean)?.timeMean
        case .percentile(let millionths): field.sketch.percentile(millionths: millionths, of: totals)
        }
    }

    private func appendKey(_ name: [UInt8], _ suffix: [UInt8], to line: inout [UInt8]) {
        line.append(name.span)
        line.append(suffix.span)
        line.append(UInt8(ascii: "="))
    }

    private func appendCount(_ count: Int, to line: inout [UInt8]) {
        line.appendDecimal(Int64(count))
        line.append(UInt8(ascii: "i"))
        line.append(UInt8(ascii: ","))
    }

    private static func suffix(_ stat: String) -> [UInt8] { Array(rowFieldSuffix(stat).utf8) }
}
