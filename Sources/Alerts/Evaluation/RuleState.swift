import WeirConfig
import WeirPlatform
import WeirRollup

/// One rule's groups, and when it is next evaluated.
struct RuleState: AlertSource {
    /// What a point needs of the rule, as plain values.
    private struct Intake {
        let grid: Panes.Grid
        let keepsBins: Bool
        let keepsSamples: Bool
        let countsStrings: Bool
        /// The timestamps that a coming evaluation can use.
        var useful: Range<Int64> = 0..<0
        /// Also older ones, which can still show that a group is not silent.
        var noticed: Range<Int64> = 0..<0
    }

    /// The samples that a rule with `increase` or `rate` may hold. A token can always have an equal share.
    static let maxSamples = 2_000_000
    /// A point from further ahead than this, and than `over`, is ignored.
    private static let clockSkew = Duration.seconds(600)
    /// A percentile's panes are large, so of those within `clockSkew` it keeps only this many.
    private static let maxBinPanesAhead = 20

    let rule: AlertRule
    private(set) var table = GroupTable()
    /// The end of the next evaluation's range.
    private(set) var nextTime: Int64 = 0
    private(set) var lastTime: Int64?
    private(set) var status: AlertsStatus.Rule
    private let since: Int64
    private let tokenCount: Int
    private var intake: Intake
    private var samplesByToken: [String: Int] = [:]
    private var sampleCount = 0
    /// The alerts of groups that have lost their places, to be announced at the next evaluation.
    private var displaced: [Alert] = []

    init(_ rule: AlertRule, tokenCount: Int, since: Int64) {
        (self.rule, self.tokenCount, self.since) = (rule, max(tokenCount, 1), since)
        status = AlertsStatus.Rule(name: rule.name, maxGroups: rule.maxGroups)
        let isPercentile = if case .percentile = rule.stat { true } else { false }
        intake = Intake(
            grid: Panes.Grid(every: rule.every.nanosecondCount, over: rule.over.nanosecondCount),
            keepsBins: isPercentile, keepsSamples: rule.stat.needsPreviousSample,
            countsStrings: rule.stat == .count)
        schedule(after: since - rule.grace.nanosecondCount)
    }

    var name: String { rule.name }
    var notify: [String] { rule.notify }
    var isFiring: Bool { table.groups.contains(where: \.isFiring) }
    var firing: [Alert] { table.groups.flatMap(rule.firingAlerts) }
    var dueAt: Int64 { nextTime + rule.grace.nanosecondCount }

    // MARK: Adding points

    /// A string's `value` is NaN.
    @inline(always) func notices(_ value: Double, at time: Int64) -> Bool {
        intake.noticed.contains(time) && (intake.countsStrings || !value.isNaN)
    }

    enum Placement {
        case group(Int)
        /// Another group has made way for it, so what was known of that position is out of date.
        case replacement(Int)
        /// Only a newer point can start the group.
        case tooOld
        case noRoom
    }

    /// Finds a point's group, or starts it.
    mutating func place(tags: [String], at time: Int64, from token: String) -> Placement {
        if let known = table.position(of: tags) { return .group(known) }
        guard intake.useful.contains(time) else { return .tooOld }
        let every = intake.grid.every
        let admission = table.admit(
            Group(tags: tags, owner: token, at: time), maxGroups: rule.maxGroups, tokenCount: tokenCount
        ) { $0.isKnown && $0.newest - $0.oldest >= every }
        guard case .admitted(let position, let replaced) = admission else { return .noRoom }
        status.groups = table.groups.count
        guard let replaced else { return .group(position) }
        displaced += rule.firingAlerts(of: replaced)
        return .replacement(position)
    }

    /// `series` identifies the point's series, if the stat needs that.
    @inline(always) mutating func add(
        _ value: Double, at time: Int64, to position: Int, series: UInt64, from token: String
    ) {
        table.groups[position].notePoint(at: time, from: token)
        guard intake.useful.contains(time) else { return }
        if intake.keepsSamples {
            return add(Sample(time: time, value: value), to: position, series: series, from: token)
        }
        table.groups[position].panes.add(
            value.isNaN ? 0 : value, at: time, on: intake.grid, keepingBins: intake.keepsBins)
    }

    @inline(never) private mutating func add(
        _ sample: Sample, to position: Int, series: UInt64, from token: String
    ) {
        guard
            sampleCount < Self.maxSamples || samplesByToken[token, default: 0] < Self.maxSamples / tokenCount
        else {
            let earlier = table.groups[position].incompleteUntil
            table.groups[position].incompleteUntil = max(earlier ?? .min, sample.time)
            status.leftOutValues += 1
            status.overflow = .init(limit: .samples, token: token, at: dueAt)
            return
        }
        let cost = table.groups[position].counters.add(sample, to: series, token: token)
        samplesByToken[token, default: 0] += cost
        sampleCount += cost
    }

    mutating func noteNoRoom(for token: String) {
        status.leftOutValues += 1
        status.overflow = .init(limit: .groups, token: token, at: dueAt)
    }

    // MARK: Evaluating

    /// Runs the next evaluation, which must be due by `now`. Returns the alerts that start or end, and whether
    /// groups have changed their positions.
    mutating func evaluate(now: Int64, blindSpots: BlindSpots) -> (changes: [Alert], haveGroupsMoved: Bool) {
        // After a gap, only the evaluations that have something to judge are made up for, and the latest.
        let latest =
            (now - rule.grace.nanosecondCount).flooredQuotient(by: intake.grid.every) * intake.grid.every
        if table.groups.isEmpty {
            nextTime = latest
        } else if let end = blindSpots.end(ofSharedSpanAround: nextTime) {
            schedule(after: min(end, latest) - 1)
        }

        let judge = Judge(rule: rule, time: nextTime, ruleSince: since, blindSpots: blindSpots)
        var changes = displaced.map {
            $0.resolved(at: nextTime, because: "max_groups has no room for the group")
        }
        (lastTime, displaced) = (nextTime, [])
        var gone: Set<Int> = []
        for position in table.groups.indices where !judge.judge(&table.groups[position], changes: &changes) {
            gone.insert(position)
        }
        schedule(after: nextTime)
        // A group that has never been judged, and has no values left, would only take up a place.
        for (position, group) in table.groups.enumerated()
        where !group.isKnown && group.latest.count == 0 && group.panes.isEmpty && group.counters.isEmpty {
            gone.insert(position)
        }
        if !gone.isEmpty { table.remove(at: gone) }
        status.evaluations += 1
        count()
        return (changes, !gone.isEmpty)
    }

    /// Follows a clock that was set back. Otherwise nothing would be judged until it had caught up.
    mutating func rewind(to now: Int64) {
        for position in table.groups.indices { table.groups[position].rewind(to: now) }
        schedule(after: now - rule.grace.nanosecondCount)
    }

    /// Moves to the first multiple of `every` after `time`, and drops the values that no evaluation will use.
    private mutating func schedule(after time: Int64) {
        let (every, over) = (intake.grid.every, intake.grid.over)
        nextTime = (time.flooredQuotient(by: every) + 1) * every
        let skew = intake.keepsBins ? min(Self.clockSkew, rule.every * Self.maxBinPanesAhead) : Self.clockSkew
        let kept = nextTime - over..<dueAt + max(over, skew.nanosecondCount)
        intake.useful = kept.lowerBound - (intake.keepsSamples ? rule.maxGap : 0)..<kept.upperBound
        let oldest = min(intake.useful.lowerBound, nextTime - (rule.absentFor ?? .zero).nanosecondCount)
        intake.noticed = oldest..<dueAt + max(over, Self.clockSkew.nanosecondCount)

        samplesByToken = [:]
        let maxGap = rule.maxGap
        for position in table.groups.indices {
            table.groups[position].panes.keep(kept)
            table.groups[position].counters.keep(kept, maxGap: maxGap)
            table.groups[position].counters.addUsage(to: &samplesByToken)
        }
        sampleCount = samplesByToken.values.reduce(0, +)
    }

    private mutating func count() {
        status.groups = table.groups.count
        status.firing = table.groups.count { $0.threshold.firingSince != nil }
        status.pending = table.groups.count(where: \.threshold.isPending)
        status.absent = table.groups.count { $0.absence != nil }
    }

    // MARK: Saving

    var saved: SavedRule {
        var writer = ByteWriter()
        writer.signed(since)
        writer.signed(nextTime)
        writer.optional(lastTime) { $0.signed($1) }
        writer.count(status.evaluations)
        writer.count(status.leftOutValues)
        writer.list(table.groups) { $1.encode(to: &$0) }
        writer.list(displaced) { $1.encode(to: &$0) }
        return SavedRule(
            name: name, identity: rule.identity, notify: notify, firing: firing + displaced,
            state: writer.bytes)
    }

    /// Nil if the rule has been edited in a way that makes its saved state meaningless.
    init?(_ rule: AlertRule, tokenCount: Int, continuing saved: SavedRule) {
        guard saved.identity == rule.identity else { return nil }
        var reader = ByteReader(saved.state)
        do {
            self.init(rule, tokenCount: tokenCount, since: try reader.signed())
            let next = try reader.signed()
            lastTime = try reader.optional { try $0.signed() }
            (status.evaluations, status.leftOutValues) = (try reader.count(), try reader.count())
            table = GroupTable(try reader.list { try Group(from: &$0) })
            displaced = try reader.list { try Alert(from: &$0) }
            schedule(after: next - 1)
            count()
        } catch {
            return nil
        }
    }
}
