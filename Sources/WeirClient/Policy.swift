extension WeirClient {
    /// What may be recorded and sent.
    public struct Policy: Sendable, Equatable {
        public enum Networks: Sendable {
            case any
            case notCellular
            /// Points wait on disk.
            case none
        }

        /// Which networks uploads may use.
        public var networks: Networks
        /// The share of points that is kept, from 0 to 1. Each point is sampled independently.
        public var sampleRate: Double
        /// Tags for every point. A point's own tag of the same name wins.
        public var tags: [String: String]
        /// For users who opt out: when false, nothing is recorded or sent, and the queue is erased.
        public var isEnabled: Bool

        public init(
            networks: Networks = .any, sampleRate: Double = 1, tags: [String: String] = [:],
            isEnabled: Bool = true
        ) {
            self.networks = networks
            self.sampleRate = sampleRate
            self.tags = tags
            self.isEnabled = isEnabled
        }
    }
}
