import WeirConfig
import WeirPlatform
import WeirRollup

/// One evaluation of a rule, applied to a group at a time.
struct Judge {
    /// How many values a group keeps for the status page.
    static let historyLength = 30

    let rule: AlertRule
    /// The end of the range.
    let time: Int64
    /// When the rule came into force.
    let ruleSince: Int64
    let blindSpots: BlindSpots

    private var range: Range<Int64> { time - rule.over.nanosecondCount..<time }

    /// Adds the alerts that start or end to `changes`. Returns false if the group is to be forgotten.
    func judge(_ group: inout Group, changes: inout [Alert]) -> Bool {
        let reading = read(&group)
        if reading.count >= rule.minCount { group.isKnown = true }
        group.latest = reading
        group.history.append(reading.value)
        group.history.removeFirst(max(group.history.count - Self.historyLength, 0))

        // Both limits may pass between two evaluations, and then the silence is announced first.
        let owesAbsence = rule.absentFor != nil && group.isKnown && group.absence == nil
        if !owesAbsence, isSilent(group, for: rule.forgetAfter) {
            let reason = "the group has been silent for \(Units.text(rule.forgetAfter)), and is forgotten"
            changes += rule.firingAlerts(of: group).map { $0.resolved(at: time, because: reason) }
            return false
        }
        judgeThreshold(of: &group, changes: &changes)
        judgeAbsence(of: &group, changes: &changes)
        return true
    }

    private func read(_ group: inout Group) -> Reading {
        let totals = group.panes.totals(in: range)
        var reading = Reading(count: totals.count)
        switch rule.stat {
        case .count: reading.value = Double(totals.count)
        case .sum: reading.value = totals.sum
        case .min: reading.value = totals.min
        case .max: reading.value = totals.max
        case .mean: reading.value = totals.mean
        case .percentile(let millionths):
            reading.value = group.panes.sketch(in: range).percentile(millionths: millionths, of: totals)
        case .increase, .rate:
            let (stats, count) = group.counters.stats(
                in: .init(.increase, over: range, maxGapNanoseconds: rule.maxGap),
                blindUntil: blindSpots.lastMoment(upTo: range.lowerBound, for: group.lastToken))
            let rate = stats.rate(overNanoseconds: rule.over.nanosecondCount)
            reading = Reading(value: rule.stat == .rate ? rate : stats.increase, count: count)
        case .stddev, .first, .last, .timeMean: break  // The configuration refuses these.
        }
        return reading.count > 0 ? reading : Reading(value: rule.addsUp && group.isKnown ? 0 : nil)
    }

    // MARK: The threshold

    private func judgeThreshold(of group: inout Group, changes: inout [Alert]) {
        guard let threshold = rule.threshold else {
            if let alert = rule.thresholdAlert(of: group) {
                changes.append(alert.resolved(at: time, because: "the rule no longer has a threshold"))
            }
            group.threshold = Trigger()
            return
        }
        let reading = group.latest
        guard let value = reading.value else {
            // With nothing left in the range, what comes next does not continue what came before.
            group.threshold.streak = 0
            return
        }
        guard reading.count == 0 || reading.count >= rule.minCount, isConclusive(value, of: group, threshold)
        else { return }
        let isCrossed = threshold.isCrossed(by: value)
        if isCrossed { group.evidence = reading }
        switch group.threshold.note(isCrossed: isCrossed, at: time, under: rule) {
        case .fired: changes += [rule.thresholdAlert(of: group)].compactMap { $0 }
        case .resolved(let since): changes.append(rule.recovery(of: group, firingSince: since, at: time))
        case nil: break
        }
    }

    /// A stat that adds up comes out too low when part of the range was blind. It is believed only if the points
    /// that are missing would not have changed the verdict.
    private func isConclusive(_ value: Double, of group: Group, _ threshold: AlertRule.Threshold) -> Bool {
        let isCrossed = threshold.isCrossed(by: value)
        guard rule.addsUp, isCrossed != threshold.isCrossed(by: .infinity) else { return true }
        if let incomplete = group.incompleteUntil, incomplete >= range.lowerBound { return false }
        let watched = min(max(ruleSince, range.lowerBound), time)..<time
        let seen = time - watched.lowerBound - blindSpots.length(in: watched, for: group.lastToken)
        let share = Double(seen) / Double(rule.over.nanosecondCount)
        return share >= 0.5 && threshold.isCrossed(by: value / share) == isCrossed
    }

    // MARK: Silence

    private func judgeAbsence(of group: inout Group, changes: inout [Alert]) {
        guard let absence = group.absence else {
            guard let limit = rule.absentFor, group.isKnown, isSilent(group, for: limit) else { return }
            group.absence = (time, group.newest)
            changes += [rule.absenceAlert(of: group)].compactMap { $0 }
            return
        }
        // Only a new point ends it. Blind time that comes to light later is no sign of life.
        if let limit = rule.absentFor, group.newest == absence.newest || isSilent(group, for: limit) {
            return
        }
        let reason =
            rule.absentFor == nil
            ? "the rule no longer has absent_for" : "values of \(rule.field) are arriving again"
        changes += [rule.absenceAlert(of: group)?.resolved(at: time, because: reason)].compactMap { $0 }
        group.absence = nil
    }

    private func isSilent(_ group: Group, for duration: Duration) -> Bool {
        let (age, limit) = (time.saturatingSubtract(group.newest), duration.nanosecondCount)
        return age >= limit && age - blindSpots.length(in: group.newest..<time, for: group.lastToken) >= limit
    }
}

extension AlertRule {
    /// Whether the stat grows with the number of points, and so is 0 for none.
    var addsUp: Bool { [.count, .sum, .increase, .rate].contains(stat) }

    /// The longest, in nanoseconds, that a sample counts as the predecessor of the next.
    var maxGap: Int64 { max(RollupRule.defaultMaxGap, over).nanosecondCount }
}
