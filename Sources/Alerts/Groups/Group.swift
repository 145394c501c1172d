import WeirPlatform

/// A rule's stat for one group at one evaluation.
struct Reading {
    /// Nil if the range has no value, and the stat has none for an empty range.
    var value: Double?
    var count = 0
}

/// The points of one rule that have the same `by` tags, and whether they are in trouble.
struct Group {
    /// One value for each `by` tag. A missing tag is "".
    let tags: [String]
    /// The token whose share of `max_groups` it uses.
    let owner: String
    /// The timestamp of its first point.
    let oldest: Int64
    private(set) var newest: Int64
    /// The token that sent the newest point.
    private(set) var lastToken: String
    var panes = Panes()
    var counters = Counters()
    /// The latest time of a sample for which there was no room.
    var incompleteUntil: Int64?

    /// It has reached `min_count` at some evaluation.
    var isKnown = false
    var threshold = Trigger()
    /// The last reading that crossed the threshold.
    var evidence = Reading()
    /// Set while it fires for being silent: since when, and what its newest point then was.
    var absence: (since: Int64, newest: Int64)?
    var latest = Reading()
    /// The last values, oldest first.
    var history: [Double?] = []

    init(tags: [String], owner: String, at time: Int64) {
        (self.tags, self.owner, oldest, newest, lastToken) = (tags, owner, time, time, owner)
    }

    var isFiring: Bool { threshold.firingSince != nil || absence != nil }

    @inline(always) mutating func notePoint(at time: Int64, from token: String) {
        guard time > newest else { return }
        newest = time
        if lastToken != token { lastToken = token }
    }

    /// After the clock was set back, a point from what is now the future must not hide a silence.
    mutating func rewind(to time: Int64) {
        newest = min(newest, time)
        absence = absence.map { (min($0.since, time), newest) }
        incompleteUntil = incompleteUntil.map { min($0, time) }
    }

    /// Tags as bytes. As strings, two spellings of one letter would be equal, which for InfluxDB they are not.
    static func key(of tags: [String]) -> [UInt8] {
        var writer = ByteWriter()
        for tag in tags { writer.string(tag) }
        return writer.bytes
    }

    func encode(to writer: inout ByteWriter) {
        writer.list(tags) { $0.string($1) }
        writer.string(owner)
        writer.signed(oldest)
        writer.signed(newest)
        writer.string(lastToken)
        panes.encode(to: &writer)
        counters.encode(to: &writer)
        writer.optional(incompleteUntil) { $0.signed($1) }
        writer.bool(isKnown)
        writer.optional(threshold.firingSince) { $0.signed($1) }
        writer.count(threshold.streak)
        for reading in [evidence, latest] {
            writer.optional(reading.value) { $0.double($1) }
            writer.count(reading.count)
        }
        writer.optional(absence) { writer, absence in
            writer.signed(absence.since)
            writer.signed(absence.newest)
        }
        writer.list(history) { $0.optional($1) { $0.double($1) } }
    }

    init(from reader: inout ByteReader) throws {
        (tags, owner) = (try reader.list { try $0.string() }, try reader.string())
        (oldest, newest, lastToken) = (try reader.signed(), try reader.signed(), try reader.string())
        (panes, counters) = (try Panes(from: &reader), try Counters(from: &reader))
        (incompleteUntil, isKnown) = (try reader.optional { try $0.signed() }, try reader.bool())
        threshold = Trigger(firingSince: try reader.optional { try $0.signed() }, streak: try reader.count())
        evidence = Reading(value: try reader.optional { try $0.double() }, count: try reader.count())
        latest = Reading(value: try reader.optional { try $0.double() }, count: try reader.count())
        absence = try reader.optional { (try $0.signed(), try $0.signed()) }
        history = try reader.list { try $0.optional { try $0.double() } }
    }
}
