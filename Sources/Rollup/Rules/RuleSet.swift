import WeirConfig
import WeirLineProtocol
import WeirPlatform

/// The rules in force, and the instance whose name their rows carry.
///
/// The spool keeps `encoded()` beside the points, so that they are rolled up by the rules under which
/// they were accepted. Equal sets give equal bytes.
public struct RuleSet: Hashable, Sendable {
    private static let formatVersion: UInt8 = 1

    public var rules: [RollupRule]
    public var instance: String?

    public init(rules: [RollupRule] = [], instance: String? = nil) {
        self.rules = rules
        self.instance = instance
    }

    public init(_ configuration: Configuration) {
        self.init(rules: configuration.rollups, instance: configuration.server.instance)
    }

    public func encoded() -> [UInt8] {
        var writer = ByteWriter()
        writer.fixed(Self.formatVersion)
        writer.optional(instance) { $0.string($1) }
        writer.list(rules) { $1.encode(to: &$0) }
        return writer.bytes
    }

    public init(decoding bytes: [UInt8]) throws(MalformedBytes) {
        var reader = ByteReader(bytes)
        guard try reader.fixed(UInt8.self) == Self.formatVersion else { throw MalformedBytes() }
        instance = try reader.optional { try $0.string() }
        rules = try reader.list(RollupRule.init(from:))
        guard reader.isAtEnd else { throw MalformedBytes() }
    }

    var plans: [RulePlan] { rules.map { RulePlan($0, instance: instance) } }
}

extension RollupRule {
    fileprivate func encode(to writer: inout ByteWriter) {
        writer.string(bucket.pattern)
        writer.string(measurement.pattern)
        writer.signed(window.nanosecondCount)
        writer.string(windowText)
        writer.optional(by) { $0.list($1) { $0.string($1) } }
        writer.list(fields) { $0.string($1.pattern) }
        writer.list(stats) { $0.string($1.name) }
        writer.list(histogram) { $0.double($1) }
        writer.string(name)
        writer.optional(toBucket) { $0.string($1.name) }
        writer.bool(keepRaw)
        for span in [grace, reviseEvery, reviseFor] { writer.signed(span.nanosecondCount) }
    }

    fileprivate init(from reader: inout ByteReader) throws {
        func stat(_ reader: inout ByteReader) throws -> Stat {
            guard let stat = Stat(name: try reader.string()) else { throw MalformedBytes() }
            return stat
        }
        try self.init(
            bucket: Glob(reader.string()),
            measurement: Glob(reader.string()),
            window: .nanoseconds(reader.signed()),
            windowText: reader.string(),
            by: reader.optional { try $0.list { try $0.string() } },
            fields: reader.list { Glob(try $0.string()) },
            stats: reader.list(stat),
            histogram: reader.list { try $0.double() },
            name: reader.string(),
            toBucket: reader.optional { Bucket(try $0.string()) },
            keepRaw: reader.bool(),
            grace: .nanoseconds(reader.signed()),
            reviseEvery: .nanoseconds(reader.signed()),
            reviseFor: .nanoseconds(reader.signed()))
    }
}
