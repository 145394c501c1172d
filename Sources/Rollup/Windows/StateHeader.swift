import WeirPlatform
import WeirSpool

/// How far into the points log the stored windows have counted.
///
/// A commit can fall inside an entry, since one entry may hold more series than memory does, or
/// points from both sides of a reload.
struct Bookmark: Equatable {
    struct Inside: Equatable {
        /// Just past the entry, which identifies the entry after a restart.
        let entryEnd: Cursor
        var section = 0
        var offset = 0
    }

    /// Every entry before this is counted in full.
    var cursor: Cursor
    var inside: Inside?
    /// The points past `cursor` that are counted.
    var points = 0

    /// `cursor`, with a total that includes the points that are counted past it.
    var counted: Cursor {
        var counted = cursor
        counted.total += points
        return counted
    }

    /// No point from here on is counted.
    var firstUnread: Cursor { points > 0 ? inside?.entryEnd ?? cursor : cursor }
}

/// The one record that every commit rewrites.
struct StateHeader {
    /// Seeds the hash that orders a window's rows, so that clients cannot force rows into one chunk.
    let salt: UInt64
    var bookmark: Bookmark
    var generation = RuleGeneration.unruled
    var rules = RulePlans()
    /// Rules that are no longer in force but still have windows.
    var retiredRules: [RulePlan] = []
    var nextSequence: UInt64
    var waitingRowBytes = 0
    var windowCount = 0
    var windowBytes = 0
    var forgotten = ForgottenRangeStore.Summary()
    /// The wall clock at the commit, to notice when it has been set back.
    var wallTime: Int64

    func encoded() -> [UInt8] {
        var writer = ByteWriter(capacity: 256)
        writer.fixed(salt)
        writer.cursor(bookmark.cursor)
        writer.optional(bookmark.inside) { writer, inside in
            writer.cursor(inside.entryEnd)
            writer.count(inside.section)
            writer.count(inside.offset)
        }
        writer.count(bookmark.points)
        writer.count(generation.number)
        for plans in [rules.all, retiredRules] { writer.list(plans.map(\.definition)) { $0.blob($1.span) } }
        writer.varint(nextSequence)
        for count in [waitingRowBytes, windowCount, windowBytes, forgotten.storedBytes] {
            writer.count(count)
        }
        writer.optional(forgotten.everywhere) { writer, range in
            writer.fixed(range.lowerBound)
            writer.fixed(range.upperBound)
        }
        writer.fixed(wallTime)
        return writer.bytes
    }
}

extension StateHeader {
    /// Opens the store and reads its header, if it has one.
    static func open(_ store: CheckedStore) throws(StoreError) -> StateHeader? {
        let version = try store.store.open()
        return try store.read(StateKey.header.prefix) { reader in
            switch version {
            case .v1: try StateHeader(version1: &reader)
            }
        }
    }

    private init(version1 reader: inout ByteReader) throws {
        func plans(_ reader: inout ByteReader) throws -> [RulePlan] {
            try reader.list { try $0.blob() }.flatMap { definition in
                if let version = RuleSet.newerVersion(of: definition) {
                    throw StoreError.newerRules(place: "rollup.db", version: version)
                }
                return try RuleSet.plans(decoding: definition)
            }
        }
        salt = try reader.fixed()
        bookmark = try Bookmark(
            cursor: reader.cursor(),
            inside: reader.optional {
                try Bookmark.Inside(entryEnd: $0.cursor(), section: $0.count(), offset: $0.count())
            },
            points: reader.count())
        generation = RuleGeneration(number: try reader.count())
        rules = RulePlans(try plans(&reader))
        retiredRules = try plans(&reader)
        nextSequence = try reader.varint()
        waitingRowBytes = try reader.count()
        windowCount = try reader.count()
        windowBytes = try reader.count()
        forgotten.storedBytes = try reader.count()
        forgotten.everywhere = try reader.optional { reader in
            let (start, end): (Int64, Int64) = try (reader.fixed(), reader.fixed())
            return start..<max(start, end)
        }
        wallTime = try reader.fixed()
    }
}
