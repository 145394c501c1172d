import WeirPlatform
import WeirSpool

/// Reads one lane's points from the log into a memtable, a little at a time, and keeps the bookmark of what it has added.
struct PointsReader {
    enum Pause {
        case budgetSpent
        case caughtUp
        case memoryFull
        /// The memtable again holds what it held when a crash interrupted its merge.
        case replayed
        /// This token causes too much work to stay in the main lane.
        case heavyToken(String)
        /// The next points are under other rules than the memtable's samples. A merge goes rule by rule, so it
        /// could not tell which of two values with the same time came later.
        case otherRules
        /// The next points are under rules that must first be put in force.
        case newRules(RuleGeneration, RulePlans)
    }

    private(set) var bookmark: Bookmark
    /// Points that could not be read, and so are in no window. The engine takes them at a commit.
    var lostPoints = 0
    /// By token, when its last point was accepted.
    private(set) var lastSeen: [String: Int64] = [:]
    /// When the points last read were accepted.
    private(set) var acceptedUpTo = Int64.min

    private let spool: RollupHandle
    private let reader: LogReader
    private var sections: [Section]?
    private var text: [UInt8]?
    private var lastDecoded: (generation: RuleGeneration, linkedTo: RuleGeneration, plans: RulePlans)?
    private var replayEnd: Bookmark?
    /// That of the points last added.
    private var generation: RuleGeneration?
    /// By token, the work that its points in the memtable will cause.
    private var mergeCosts: [String: Int] = [:]
    /// By token, the text read since the reader was last at the end of the log.
    private var readBytes: [String: Int] = [:]

    init(_ spool: RollupHandle, from progress: LaneProgress) {
        self.spool = spool
        (bookmark, replayEnd) = (progress.bookmark, progress.partialMerge?.end)
        reader = spool.reader(from: bookmark.cursor)
    }

    var isReplaying: Bool { replayEnd != nil }

    mutating func didMerge() { (replayEnd, mergeCosts) = (nil, [:]) }

    /// `token` is that of a side lane. `canSplit` says whether a heavy token could be given one.
    mutating func read(
        into memtable: inout Memtable, token: String?, canSplit: Bool, windows: WindowStore, memoryBytes: Int,
        now: Int64
    ) throws -> Pause {
        let limits = windows.limits
        let memoryBytes = isReplaying ? .max : memoryBytes
        let stride = max(min(limits.memoryBytes / 256, 8 << 10), 1)
        var budget = max(limits.stepBytes, 1)
        while budget > 0 {
            if let replayEnd, !bookmark.precedes(replayEnd) { return .replayed }
            guard let sections, var inside = bookmark.inside else {
                // Fetched before reading: once the log is read to its end, no point of an earlier generation is left.
                let newest = spool.ruleGeneration
                if try openEntry(countingDamage: token == nil) { continue }
                readBytes = [:]
                if let replayEnd { return bookmark.precedes(replayEnd) ? .caughtUp : .replayed }
                if newest > windows.header.generation,
                    let plans = try plans(of: newest, header: windows.header)
                {
                    return .newRules(newest, plans)
                }
                return .caughtUp
            }
            guard inside.section < sections.count else {
                closeEntry(at: inside.entryEnd)
                budget -= 64
                continue
            }
            let section = sections[inside.section]
            lastSeen[section.token] = section.acceptedAt
            guard token.map({ $0 == section.token }) ?? (windows.header.sideLanes[section.token] == nil)
            else {
                bookmark.inside = Bookmark.Inside(entryEnd: inside.entryEnd, section: inside.section + 1)
                (text, acceptedUpTo) = (nil, section.acceptedAt)
                budget -= 64 + section.run.bytes.count / 16
                continue
            }
            let isCurrent = section.rules == windows.header.generation
            let plans =
                try isCurrent ? windows.header.rules : plans(of: section.rules, header: windows.header)
            if let plans, section.rules > windows.header.generation, !isReplaying {
                return .newRules(section.rules, plans)
            }
            if section.rules != generation, !memtable.samples.isEmpty, !isReplaying { return .otherRules }
            generation = section.rules

            let text = self.text ?? (plans == nil ? nil : try? section.text()) ?? []
            if text.isEmpty { lostPoints += section.points }
            var stop = text.count
            if let end = replayEnd?.inside, end.entryEnd == inside.entryEnd, end.section == inside.section {
                stop = min(stop, end.offset)
            }
            var allowance = Int.max
            if canSplit, !isReplaying {
                allowance = limits.sideLaneBytes - windows.standingLoad(of: section.token)
                allowance -= mergeCosts[section.token, default: 0] + readBytes[section.token, default: 0]
            }

            let (startOffset, startCost) = (inside.offset, memtable.mergeCost)
            let bucket = section.bucket.withoutExplicitAutogen
            let source = memtable.index.source(
                bucket: bucket, generation: section.rules.number, plans: plans ?? RulePlans())
            memtable.begin(linesOf: Source(bucket: bucket, token: section.token))
            var (isFull, isHeavy) = (false, false)
            while inside.offset < stop, budget > 0, !isFull, !isHeavy {
                let (end, points) = memtable.addLines(
                    of: text.span, beginningIn: inside.offset..<min(inside.offset + stride, stop),
                    source: source,
                    arrival: min(section.acceptedAt, now))
                budget -= end - inside.offset
                inside.offset = end
                bookmark.points += points
                isFull = memtable.usedBytes >= memoryBytes
                isHeavy = canSplit && memtable.mergeCost - startCost + end - startOffset > allowance
            }
            if canSplit {
                mergeCosts[section.token, default: 0] += memtable.mergeCost - startCost
                readBytes[section.token, default: 0] += inside.offset - startOffset
            }
            acceptedUpTo = section.acceptedAt
            self.text = inside.offset < text.count ? text : nil
            if self.text == nil { (inside.section, inside.offset) = (inside.section + 1, 0) }
            bookmark.inside = inside
            if inside.section == sections.count { closeEntry(at: inside.entryEnd) }
            if isHeavy { return .heavyToken(section.token) }
            if isFull { return .memoryFull }
        }
        return .budgetSpent
    }

    /// False at the end of the log.
    private mutating func openEntry(countingDamage: Bool) throws(FileError) -> Bool {
        guard let entry = try reader.next() else {
            // If the disk cannot sync at startup, the spool hides its last record until it can. The bookmark
            // may point into that record, and must then stay as it is.
            let isHidden = bookmark.inside.map { reader.cursor.position < $0.entryEnd.position } ?? false
            if !isHidden { closeEntry(at: reader.cursor) }
            return false
        }
        sections = entry.sections
        // Unless this is the entry that a commit fell inside, it is read from its start.
        if bookmark.inside?.entryEnd != reader.cursor {
            if countingDamage { lostPoints += max(entry.lostPoints - bookmark.points, 0) }
            bookmark.inside = Bookmark.Inside(entryEnd: reader.cursor)
        }
        return true
    }

    private mutating func closeEntry(at end: Cursor) {
        bookmark = Bookmark(cursor: end)
        sections = nil
    }

    /// Nil if the rules are missing or damaged. Rules from a newer weir throw, so that their points are kept.
    private mutating func plans(of generation: RuleGeneration, header: StateHeader) throws(StoreError)
        -> RulePlans?
    {
        if let lastDecoded, lastDecoded.generation == generation, lastDecoded.linkedTo == header.generation {
            return lastDecoded.plans
        }
        guard let bytes = spool.rules(of: generation) else { return nil }
        if let version = RuleSet.newerVersion(of: bytes) {
            throw .newerRules(place: "the spool's checkpoint", version: version)
        }
        guard let plans = try? header.rules.linking(RulePlans(RuleSet.plans(decoding: bytes))) else {
            return nil
        }
        lastDecoded = (generation, header.generation, plans)
        return plans
    }
}
