/// An `[[alert]]`: which points to watch, what counts as trouble, and whom to tell.
public struct AlertRule: Hashable, Sendable {
    public enum Threshold: Hashable, Sendable {
        case below(Double)
        case above(Double)

        public func isCrossed(by value: Double) -> Bool {
            switch self {
            case .below(let limit): value < limit
            case .above(let limit): value > limit
            }
        }
    }

    public var name: String
    public var selector = PointSelector()
    public var field: String
    public var stat: RollupRule.Stat
    /// The tags that make a group. With none, all points are one group.
    public var by: [String] = []
    public var over: Duration
    public var every: Duration
    public var threshold: Threshold?
    /// The fewest values on which a group is judged.
    public var minCount = 1
    /// `for`: how long the threshold must stay crossed before a group fires.
    public var pendingFor = Duration.zero
    public var keepFiringFor = Duration.zero
    public var absentFor: Duration?
    public var forgetAfter = Duration.seconds(86_400)
    public var grace = Duration.seconds(30)
    public var maxGroups = 1000
    public var labels: [String: String] = [:]
    /// The names of notifiers.
    public var notify: [String] = []

    public init(name: String, field: String, stat: RollupRule.Stat, over: Duration) {
        (self.name, self.field, self.stat, self.over) = (name, field, stat, over)
        every = max(over / 10, .seconds(1))
    }

    /// A tag's key as the name of a label. Alertmanager takes letters, digits and `_`, and no digit first.
    public static func labelName(_ key: String) -> String {
        let plain = key.unicodeScalars.map { $0.isASCII && UInt8($0.value).isLetterOrDigit ? "\($0)" : "_" }
        return (plain.first?.first?.isNumber == true ? "_" : "") + plain.joined()
    }
}

/// A `[[notifier]]`: where alerts are sent.
public struct Notifier: Hashable, Sendable {
    public enum Kind: String, CaseIterable, Sendable { case slack, alertmanager, webhook }

    public var name: String
    public var kind: Kind
    public var url: Secret
    public var repeatEvery = Duration.seconds(4 * 3600)

    public init(name: String, kind: Kind, url: Secret) {
        (self.name, self.kind, self.url) = (name, kind, url)
    }
}
