import WeirConfig
import WeirPlatform

/// A rule's state as it outlives a reload or a restart. It holds enough to resolve the rule's alerts without
/// the rule, which may have left the configuration by then.
struct SavedRule: AlertSource {
    let name: String
    let identity: UInt64
    let notify: [String]
    var firing: [Alert]
    /// What `RuleState` made of itself.
    let state: [UInt8]

    var isFiring: Bool { !firing.isEmpty }

    func encode(to writer: inout ByteWriter) {
        writer.string(name)
        writer.fixed(identity)
        writer.list(notify) { $0.string($1) }
        writer.list(firing) { $1.encode(to: &$0) }
        writer.blob(state.span)
    }
}

extension SavedRule {
    init(from reader: inout ByteReader) throws {
        self.init(
            name: try reader.string(), identity: try reader.fixed(),
            notify: try reader.list { try $0.string() },
            firing: try reader.list { try Alert(from: &$0) }, state: try reader.blob())
    }
}

extension AlertRule {
    /// A hash of all but the thresholds, limits and notifiers, which can be edited without losing the rule's state.
    var identity: UInt64 {
        var writer = ByteWriter()
        func write(_ texts: [String]) { writer.list(texts) { $0.string($1) } }
        for patterns in [selector.buckets, selector.measurements] { write(patterns.map(\.pattern).sorted()) }
        for conditions in [selector.required, selector.excluded] {
            write(conditions.map(\.key))
            for condition in conditions { write(condition.values.map(\.pattern).sorted()) }
        }
        write([field, stat.name] + [over, every, grace].map { "\($0.nanosecondCount)" })
        write(by)
        write(labels.sorted { $0.key < $1.key }.flatMap { [$0.key, $0.value] })
        let bytes = writer.bytes
        return hash64(bytes.span, seed: 0)
    }
}
