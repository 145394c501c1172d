import WeirPlatform

/// Everything about a spool that its logs do not say. `encoded()` gives the order on disk.
struct Checkpoint: Equatable, Sendable {
    struct Rules: Equatable, Sendable {
        var generation: RuleGeneration
        /// The end of the points log when these came into force.
        var since: Position
        var encoded: [UInt8]
    }

    struct Damage: Hashable, Sendable {
        /// Its folder.
        var log: String
        var position: Position
    }

    /// Startup looks for further records from these tips on.
    var points = Tip(totals: [.rollup: 0])
    var rows = Tip()
    var keys: Range<Position> = Position(0)..<Position(0)
    /// Keys in the points log from here on are not yet in the keys log.
    var keysSavedBefore = Position(0)
    var rollupCursor = Cursor()
    /// Oldest first; the last is in force.
    var rules: [Rules] = []
    /// Includes removed upstreams that still have dead letters. The tips keep no totals for those.
    var upstreams: [String: Progress] = [:]
    var corruptRecords = 0
    /// The latest damage, so that each reader that meets it does not count it again.
    var knownDamage: [Damage] = []

    func tip(of stream: Stream) -> Tip { stream == .points ? points : rows }

    func isActive(_ upstream: String) -> Bool { points.totals[.upstream(upstream)] != nil }

    /// The oldest position of a main log that anybody needs.
    func oldestNeeded(in stream: Stream) -> Position {
        let tip = tip(of: stream)
        var needs = upstreams.filter { isActive($0.key) }.map { name, progress in
            progress[stream].oldestUnsettled ?? tip.neededFrom(progress[stream].cursor, by: .upstream(name))
        }
        if stream == .points { needs += [tip.neededFrom(rollupCursor, by: .rollup), keysSavedBefore] }
        return needs.min() ?? tip.end
    }

    func encoded() -> [UInt8] {
        var writer = ByteWriter(capacity: 512)
        for tip in [points, rows] { writer.tip(tip) }
        for position in [keys.lowerBound, keys.upperBound, keysSavedBefore] { writer.count(position.offset) }
        writer.cursor(rollupCursor)
        writer.list(rules) { writer, rules in
            writer.count(rules.generation.number)
            writer.count(rules.since.offset)
            writer.blob(rules.encoded.span)
        }
        writer.list(upstreams.sorted { $0.key < $1.key }) { writer, upstream in
            writer.string(upstream.key)
            writer.progress(upstream.value)
        }
        writer.count(corruptRecords)
        writer.list(knownDamage) { writer, damage in
            writer.string(damage.log)
            writer.count(damage.position.offset)
        }
        return writer.bytes
    }

    static func decode(_ reader: inout ByteReader, format: FormatVersion) throws -> Checkpoint {
        var checkpoint = Checkpoint(points: try reader.tip(), rows: try reader.tip())
        let keysStart = try reader.position()
        checkpoint.keys = keysStart..<max(try reader.position(), keysStart)
        checkpoint.keysSavedBefore = try reader.position()
        checkpoint.rollupCursor = try reader.cursor()
        checkpoint.rules = try reader.list {
            Rules(
                generation: RuleGeneration(number: try $0.count()), since: try $0.position(),
                encoded: try $0.blob())
        }
        for (name, progress) in try reader.list({ (try $0.string(), try $0.progress(format)) }) {
            checkpoint.upstreams[name] = progress
        }
        checkpoint.corruptRecords = try reader.count()
        checkpoint.knownDamage = try reader.list { Damage(log: try $0.string(), position: try $0.position()) }
        return checkpoint
    }
}

extension ByteWriter {
    fileprivate mutating func tip(_ tip: Tip) {
        count(tip.end.offset)
        list(tip.totals.sorted { $0.key.name < $1.key.name }) { writer, total in
            writer.string(total.key.name)
            writer.count(total.value)
        }
        varint(tip.sequence)
        cursor(tip.rollupCursor)
    }
}

extension ByteReader {
    fileprivate mutating func position() throws -> Position { Position(try count()) }

    fileprivate mutating func tip() throws -> Tip {
        let end = try position()
        let totals = try list { (Consumer(name: try $0.string()), try $0.count()) }
        return Tip(
            end: end, totals: Dictionary(totals) { $1 }, sequence: try varint(), rollupCursor: try cursor())
    }
}
