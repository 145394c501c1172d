/// What the alerts need to know of the rest of the gateway.
public struct Surroundings: Sendable {
    /// One token's totals since the process started.
    public struct Traffic: Equatable, Sendable {
        /// Points.
        public var accepted: Int
        /// Requests and lines.
        public var refused: Int

        public init(accepted: Int, refused: Int) { (self.accepted, self.refused) = (accepted, refused) }
    }

    public var refusesAllWrites = false
    /// The tokens that the spool is turning away.
    public var refusedTokens: Set<String> = []
    public var traffic: [String: Traffic] = [:]
    public var problems: [HealthProblem] = []

    public init() {}
}
