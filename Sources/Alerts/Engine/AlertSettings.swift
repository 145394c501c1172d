import WeirConfig

/// The part of the configuration that concerns alerts.
public struct AlertSettings: Equatable, Sendable {
    public var rules: [AlertRule]
    public var notifiers: [Notifier]
    /// The notifiers of weir's own health checks.
    public var healthNotify: [String]
    public var tokens: Set<String>

    public init(rules: [AlertRule], notifiers: [Notifier], healthNotify: [String] = [], tokens: Set<String>) {
        (self.rules, self.notifiers, self.healthNotify, self.tokens) = (
            rules, notifiers, healthNotify, tokens
        )
    }

    public init(_ configuration: Configuration) {
        self.init(
            rules: configuration.alerts, notifiers: configuration.notifiers,
            healthNotify: configuration.server.notify,
            tokens: Set(configuration.tokens.map(\.name)))
    }

    var isIdle: Bool { rules.isEmpty && healthNotify.isEmpty }
}

/// The pace of the engine. Simulations change it, to cover a day in few steps.
public struct AlertPace: Sendable {
    /// The longest wait between two steps.
    public var tick = Duration.milliseconds(500)
    /// The shortest time between two saves that announce nothing. A large state is saved less often.
    public var saveInterval = Duration.seconds(10)
    /// The work of one step, in bytes of lines.
    public var stepBytes = 4 << 20
    /// After this long and this much work without catching up, the token that causes the most is skipped.
    public var maxLag = (time: Duration.seconds(10), bytes: 64 << 20)

    public init() {}

    /// A longer gap between two steps means that the process was not running.
    var maxGap: Int64 { (tick * 4).nanosecondCount }
}
