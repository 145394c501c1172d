extension WeirClient {
    /// Something that happened to some points. It never holds the token.
    public struct Diagnostic: Sendable, Equatable, CustomStringConvertible {
        /// Later versions may add kinds.
        public struct Kind: Sendable, Hashable, CustomStringConvertible {
            public let description: String

            /// The points cannot be written as line protocol, and were dropped.
            public static let invalidPoint = Kind(description: "invalidPoint")
            /// The points were dropped to keep the queue within its size.
            public static let queueFull = Kind(description: "queueFull")
            /// The points waited longer than `maxQueueAge`, and were dropped.
            public static let expired = Kind(description: "expired")
            /// The points were lost to a damaged or missing file.
            public static let damaged = Kind(description: "damaged")
            /// The gateway permanently refused some or all of a batch of this many points.
            public static let refused = Kind(description: "refused")
            /// An upload failed. The points are kept.
            public static let sendFailed = Kind(description: "sendFailed")
            /// The queue's folder could not be read or written. The points are kept.
            public static let storageFailed = Kind(description: "storageFailed")
            /// The gateway's policy has changed, or an earlier launch stored one. The message is the policy.
            public static let remotePolicy = Kind(description: "remotePolicy")
            /// In debug mode: the message is a line as the gateway would store it.
            public static let wouldStore = Kind(description: "wouldStore")
            /// In debug mode: the message is why the gateway would refuse a line, and the line.
            public static let wouldRefuse = Kind(description: "wouldRefuse")
        }

        public let kind: Kind
        /// How many points it concerns.
        public let points: Int
        public let message: String

        public var description: String {
            "\(kind) (\(points) \(points == 1 ? "point" : "points")): \(message)"
        }

        init(_ kind: Kind, points: Int, _ message: String) {
            self.kind = kind
            self.points = points
            self.message = message
        }
    }
}

typealias Diagnostic = WeirClient.Diagnostic
