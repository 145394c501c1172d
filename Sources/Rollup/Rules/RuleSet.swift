import WeirConfig
import WeirLineProtocol
import WeirPlatform

// An encoded set of rules:
//
//     version    one byte
//     instance   an optional string
//     rules      a count, then each rule's keys in the order of `RollupRule.encode`. In version 2, each rule
//                ends with a list of the `OptionalRuleKey`s that it sets
//
// A rule's definition is the encoding of a set that holds only that rule, and its identity is the hash of
// its definition. Stored windows are filed under that identity, so the definition of an existing rule must
// never change. A set has the lowest version that can hold its rules, so a rule that sets no optional key
// keeps its version 1 definition, even in a set with rules that do.

/// The rules in force, and the instance whose name their rows carry.
///
/// The spool keeps `encoded()` beside the points, so that they are rolled up by the rules under which
/// they were accepted. Equal sets give equal bytes.
public struct RuleSet: Hashable, Sendable {
    fileprivate enum Version: UInt8, CaseIterable {
        case v1 = 1
        case v2 = 2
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
        let keys = OptionalRuleKey.all
        let version: Version = rules.contains { rule in keys.contains { $0.isSet(rule) } } ? .v2 : .v1
        writer.fixed(version.rawValue)
        writer.optional(instance) { $0.string($1) }
        writer.list(rules) { writer, rule in
            rule.encode(to: &writer)
            guard version == .v2 else { return }
            writer.list(keys.filter { $0.isSet(rule) }) { writer, key in
                writer.string(key.name)
                key.write(rule, &writer)
            }
        }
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
        preamble.bytes += bytes[1..<reader.offset]
        preamble.count(1)
        let plans = try reader.list { reader in
            let start = reader.offset
            var rule = try RollupRule(version1: &reader)
            let end = reader.offset
            let hasOptionalKeys = try version == .v2 && rule.readOptionalKeys(from: &reader)
            let versionByte = [(hasOptionalKeys ? Version.v2 : .v1).rawValue]
            let keys = bytes[start..<(hasOptionalKeys ? reader.offset : end)]
            return RulePlan(rule, instance: instance, definition: versionByte + preamble.bytes + keys)
        }
        guard reader.isAtEnd else { throw MalformedBytes() }
        return plans
    }
}

extension RollupRule {
    fileprivate func encode(to writer: inout ByteWriter) {
        writer.string(selector.buckets.first?.pattern ?? "")
        writer.string(selector.measurements.first?.pattern ?? "")
        writer.signed(window.nanosecondCount)
        writer.string(windowText)
        writer.optional(by) { $0.list($1) { $0.string($1) } }
        writer.globs(fields)
        writer.list(stats) { $0.string($1.name) }
        writer.list(histogram) { $0.double($1) }
        writer.string(name)
        writer.optional(toBucket?.fixed) { $0.string($1.name) }
        writer.bool(keepRaw)
        for span in [grace, reviseEvery, reviseFor] { writer.signed(span.nanosecondCount) }
    }

    /// Returns whether there were any.
    fileprivate mutating func readOptionalKeys(from reader: inout ByteReader) throws -> Bool {
        let count = try reader.count()
        for _ in 0..<count {
            let name = try reader.string()
            guard let key = OptionalRuleKey.all.first(where: { $0.name == name }) else {
                throw MalformedBytes()
            }
            try key.read(&reader, &self)
        }
        return count > 0
    }

    fileprivate init(version1 reader: inout ByteReader) throws {
        try self.init(
            bucket: Glob(reader.string()),
            measurement: Glob(reader.string()),
            window: .nanoseconds(reader.signed()),
            windowText: reader.string(),
            by: reader.optional { try $0.list { try $0.string() } },
            fields: reader.globs(),
            stats: reader.list { try $0.stat() },
            histogram: reader.list { try $0.double() },
            name: reader.string(),
            toBucket: reader.optional { Bucket(try $0.string()) },
            keepRaw: reader.bool(),
            grace: .nanoseconds(reader.signed()),
            reviseEvery: .nanoseconds(reader.signed()),
            reviseFor: .nanoseconds(reader.signed()))
    }
}
