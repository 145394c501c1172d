/// What health and metrics show of the alerts.
public struct AlertsStatus: Sendable {
    public struct Rule: Sendable {
        /// The last time that a value was left out for lack of room.
        public struct Overflow: Sendable {
            public enum Limit: Sendable { case groups, samples }

            public let limit: Limit
            public let token: String
            /// When the evaluation that lacks the value is due.
            public let at: Int64
        }

        public let name: String
        public let maxGroups: Int
        public var groups = 0
        public var pending = 0
        public var firing = 0
        public var absent = 0
        public var evaluations = 0
        public var leftOutValues = 0
        public var overflow: Overflow?
    }

    public struct Notifier: Codable, Sendable {
        public enum State: String, Codable, Sendable {
            case ok
            /// The last request failed, and will be made again.
            case failing
            /// The last request was refused for good.
            case refusing
        }

        public let name: String
        public var kind: String
        public var state = State.ok
        /// Why the state is not `ok`. It holds nothing of the URL.
        public var error: String?
        /// Messages, as are the next two.
        public var waiting = 0
        public var sent = 0
        public var setAside = 0
        /// Requests that failed.
        public var failures = 0
        /// Resolved alerts for which a full queue had no room.
        public var droppedAlerts = 0
        /// The summaries of the last alerts that were set aside.
        public var lastSetAside: [String] = []
    }

    /// Points that no alert has seen, because they came too fast or the spool needed their space.
    public struct Skips: Sendable {
        public var points = 0
        public var lastAt: Int64?
        public var lastToken: String?
    }

    public var rules: [Rule] = []
    public var notifiers: [Notifier] = []
    /// Points that are still to be read.
    public var backlog = 0
    public var skips = Skips()
    public var diskError: String?

    /// Of a gateway without alerts.
    public static let none = AlertsStatus()
}
