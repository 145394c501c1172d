import WeirPlatform
import WeirSpool

/// The one record that every commit rewrites.
struct StateHeader {
    /// Seeds the hash that orders a window's rows, so that clients cannot force rows into one chunk.
    let salt: UInt64
    var mainLane: LaneProgress
    /// By token.
    var sideLanes: [String: LaneProgress] = [:]
    var generation = RuleGeneration.unruled
    var rules = RulePlans()
    /// Rules that are neither in force nor superseded. Their windows are being forgotten.
    var retiredRules: [RulePlan] = []
    var nextSequence: UInt64
    var waitingRowBytes = 0
    var windowCount = 0
    /// By token.
    var windowBytes: [String: Int] = [:]
    var forgottenBytes: [String: Int] = [:]
    var deferredRowBytes: [String: Int] = [:]
    /// Forgotten for every destination: all time before a loss of the state.
    var forgottenEverywhere: Range<Int64>?
    /// The patterns of the buckets whose rows some upstream takes.
    var rowBuckets: [String] = []
    /// The wall clock at the commit, to notice when it has been set back.
    var wallTime: Int64

    /// A side lane by its token, or the main lane.
    subscript(lane token: String?) -> LaneProgress {
        get { token.flatMap { sideLanes[$0] } ?? mainLane }
        set { if let token { sideLanes[token] = newValue } else { mainLane = newValue } }
    }

    var lanes: [LaneProgress] { [mainLane] + sideLanes.values }

    /// Whether a lane has merged some points' samples into the window and not yet their rows. It must then be kept.
    func isMergingSamples(into id: WindowID) -> Bool {
        lanes.contains { lane in
            guard let partial = lane.partialMerge, partial.samples != nil else { return false }
            return partial.window.number == id.number && partial.window.destination == id.destination
        }
    }

    /// Every point before this is in a window.
    var oldestCursor: Cursor {
        lanes.map(\.bookmark.cursor).min { $0.position < $1.position } ?? mainLane.bookmark.cursor
    }

    /// No point from here on is in a window.
    var firstUnread: Cursor {
        lanes.map(\.firstUnread).max { $0.position < $1.position } ?? mainLane.firstUnread
    }

    func encoded() -> [UInt8] {
        var writer = ByteWriter(capacity: 256)
        writer.fixed(salt)
        mainLane.bookmark.encode(to: &writer)
        writer.count(generation.number)
        for plans in [rules.all, retiredRules] { writer.list(plans.map(\.definition)) { $0.blob($1.span) } }
        writer.varint(nextSequence)
        writer.count(waitingRowBytes)
        writer.count(windowCount)
        for sizes in [windowBytes, forgottenBytes, deferredRowBytes] {
            writer.dictionary(sizes) { $0.count($1) }
        }
        writer.optional(forgottenEverywhere) { $0.range($1) }
        writer.fixed(wallTime)
        writer.optional(mainLane.partialMerge) { $1.encode(to: &$0) }
        writer.dictionary(sideLanes) { writer, lane in
            lane.bookmark.encode(to: &writer)
            writer.optional(lane.partialMerge) { $1.encode(to: &$0) }
        }
        writer.list(rowBuckets) { $0.string($1) }
        writer.list(rules.superseded.map(\.definition)) { $0.blob($1.span) }
        return writer.bytes
    }
}

extension StateHeader {
    /// Opens the store and reads its header, if it has one.
    static func open(_ store: CheckedStore) throws(StoreError) -> StateHeader? {
        let version = try store.store.open()
        return try store.read(StateKey.header.prefix) { try StateHeader(from: &$0, version: version) }
    }

    private init(from reader: inout ByteReader, version: StoreVersion) throws {
        func plans(_ reader: inout ByteReader) throws -> [RulePlan] {
            try reader.list { try $0.blob() }.flatMap { definition in
                if let version = RuleSet.newerVersion(of: definition) {
                    throw StoreError.newerRules(place: "rollup.db", version: version)
                }
                return try RuleSet.plans(decoding: definition)
            }
        }
        salt = try reader.fixed()
        mainLane = LaneProgress(bookmark: try Bookmark(from: &reader))
        generation = RuleGeneration(number: try reader.count())
        rules = RulePlans(try plans(&reader))
        retiredRules = try plans(&reader)
        nextSequence = try reader.varint()
        waitingRowBytes = try reader.count()
        windowCount = try reader.count()
        switch version {
        case .v1:
            windowBytes = [Source.unknown.token: try reader.count()].filter { $0.value > 0 }
            // The size of the forgotten ranges. Each is counted again when it is next used.
            _ = try reader.count()
        case .v2:
            windowBytes = try reader.dictionary { try $0.count() }
            forgottenBytes = try reader.dictionary { try $0.count() }
            deferredRowBytes = try reader.dictionary { try $0.count() }
        }
        forgottenEverywhere = try reader.optional { try $0.range() }
        wallTime = try reader.fixed()
        guard version != .v1 else { return }
        mainLane.partialMerge = try reader.optional(PartialMerge.init(from:))
        sideLanes = try reader.dictionary {
            try LaneProgress(
                bookmark: Bookmark(from: &$0), partialMerge: $0.optional(PartialMerge.init(from:)))
        }
        rowBuckets = try reader.list { try $0.string() }
        rules = RulePlans(rules.all, superseded: try plans(&reader))
    }
}
