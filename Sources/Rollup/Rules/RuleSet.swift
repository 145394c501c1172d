import WeirConfig
import WeirLineProtocol
import WeirPlatform

// An encoded set of rules:
//
//     version    one byte
//     instance   an optional string
//     rules      a count, then each rule's keys in the order of `RollupRule.encode`
//
// A rule's definition is the encoding of a set that holds only that rule, and its identity is the hash of
// its definition. Stored windows are filed under that identity, so the definition of an existing rule must
// never change. A new key therefore needs a new version, and is encoded only when it is set: a rule that
// sets no new key keeps its version 1 definition, even in a set with rules that do.

/// The rules in force, and the instance whose name their rows carry.
///
/// The spool keeps `encoded()` beside the points, so that they are rolled up by the rules under which
/// they were accepted. Equal sets give equal bytes.
public struct RuleSet: Hashable, Sendable {
    fileprivate enum Version: UInt8, CaseIterable {
        case v1 = 1
    }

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
        writer.fixed(Version.v1.rawValue)
        writer.optional(instance) { $0.string($1) }
        writer.list(rules) { $1.encode(to: &$0) }
        return writer.bytes
    }

    /// The version of encoded rules, if it is newer than any that this weir can read.
    static func newerVersion(of bytes: [UInt8]) -> Int? {
        guard let version = bytes.first, Version.allCases.allSatisfy({ $0.rawValue < version }) else {
            return nil
        }
        return Int(version)
    }

    /// Each definition is copied from `bytes`, so a stored rule's identity does not depend on the encoder.
    static func plans(decoding bytes: [UInt8]) throws(MalformedBytes) -> [RulePlan] {
        var reader = ByteReader(bytes)
        guard let version = Version(rawValue: try reader.fixed()) else { throw MalformedBytes() }
        let instance = try reader.optional { try $0.string() }
        var preamble = ByteWriter()
        preamble.bytes += bytes[..<reader.offset]
        preamble.count(1)
        let plans = try reader.list { reader in
            let start = reader.offset
            let rule = try RollupRule(from: &reader, version: version)
            return RulePlan(
                rule, instance: instance, definition: preamble.bytes + bytes[start..<reader.offset])
        }
        guard reader.isAtEnd else { throw MalformedBytes() }
        return plans
    }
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

    fileprivate init(from reader: inout ByteReader, version: RuleSet.Version) throws {
        switch version {
        case .v1: try self.init(version1: &reader)
        }
    }

    private init(version1 reader: inout ByteReader) throws {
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
