import WeirPlatform
import WeirSpool

/// Reads the points log into a memtable, a little at a time, and keeps the bookmark of what it has added.
struct PointsReader {
    enum Pause {
        case budgetSpent
        case caughtUp
        case memoryFull
        /// The next points are under rules that must first be put in force.
        case newRules(RuleGeneration, RulePlans)
    }

    private(set) var bookmark: Bookmark
    /// Points before the bookmark that could not be read, and so are in no window.
    private(set) var lostPoints = 0
    /// When the points last read were accepted.
    private(set) var acceptedUpTo = Int64.min

    private let spool: RollupHandle
    private let reader: LogReader
    private var sections: [Section]?
    private var text: [UInt8]?
    private var lastDecoded: (generation: RuleGeneration, plans: RulePlans)?

    init(_ spool: RollupHandle, from bookmark: Bookmark) {
        self.spool = spool
        self.bookmark = bookmark
        reader = spool.reader(from: bookmark.cursor)
    }

    mutating func read(
        into memtable: inout Memtable, header: StateHeader, limits: RollupLimits, now: Int64
    ) throws -> Pause {
        // The memtable's offsets are 32 bits wide.
        let memoryBytes = min(limits.memoryBytes, 3 << 30)
        let stride = max(min(memoryBytes / 256, 8 << 10), 1)
        var budget = max(limits.stepBytes, 1)
        while budget > 0 {
            guard let sections, var inside = bookmark.inside else {
                // Fetched before reading: once the log is read to its end, no point of an earlier generation is left.
                let newest = spool.ruleGeneration
                if try openEntry() { continue }
                if newest > header.generation, let plans = try plans(of: newest) {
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
            let plans = try section.rules == header.generation ? header.rules : plans(of: section.rules)
            if let plans, section.rules > header.generation { return .newRules(section.rules, plans) }

            // A section whose rules or text cannot be read adds nothing, and so counts as lost.
            let text = self.text ?? (try? section.text()) ?? []
            let source = memtable.index.source(
                bucket: section.bucket.withoutExplicitAutogen, generation: section.rules.number,
                plans: plans ?? RulePlans())
            var isFull = false
            while inside.offset < text.count, budget > 0, !isFull {
                let (end, points) = memtable.addLines(
                    of: text.span, beginningIn: inside.offset..<min(inside.offset + stride, text.count),
                    source: source,
                    arrival: min(section.acceptedAt, now))
                budget -= end - inside.offset
                inside.offset = end
                bookmark.points += points
                isFull = memtable.usedBytes >= memoryBytes
            }
            acceptedUpTo = section.acceptedAt
            self.text = inside.offset < text.count ? text : nil
            if self.text == nil { (inside.section, inside.offset) = (inside.section + 1, 0) }
            bookmark.inside = inside
            if inside.section == sections.count { closeEntry(at: inside.entryEnd) }
            if isFull { return .memoryFull }
        }
        return .budgetSpent
    }

    /// False at the end of the log.
    private mutating func openEntry() throws(FileError) -> Bool {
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
            bookmark.inside = Bookmark.Inside(entryEnd: reader.cursor)
        }
        return true
    }

    /// The log's running totals say how many points there should have been.
    private mutating func closeEntry(at end: Cursor) {
        lostPoints += max(end.total - bookmark.cursor.total - bookmark.points, 0)
        bookmark = Bookmark(cursor: end)
        sections = nil
    }

    /// Nil if the rules are missing or damaged. Rules from a newer weir throw, so that their points are kept.
    private mutating func plans(of generation: RuleGeneration) throws(StoreError) -> RulePlans? {
        if let lastDecoded, lastDecoded.generation == generation { return lastDecoded.plans }
        guard let bytes = spool.rules(of: generation) else { return nil }
        if let version = RuleSet.newerVersion(of: bytes) {
            throw .newerRules(place: "the spool's checkpoint", version: version)
        }
        guard let plans = try? RulePlans(RuleSet.plans(decoding: bytes)) else { return nil }
        lastDecoded = (generation, plans)
        return plans
    }
}
