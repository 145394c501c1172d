import WeirConfig

/// The InfluxQL that answers a question from a rule's rows, however many windows, groups, replicas and
/// supplements go into each value.
public struct RollupQuery {
    public internal(set) var text: String
    /// What a reader must know in order to trust the answer.
    public internal(set) var notes: [String]
    /// For a percentile from a histogram, its last bound. A larger percentile comes out as this.
    public internal(set) var ceiling: Double?

    init(_ text: String, notes: [String] = [], ceiling: Double? = nil) {
        self.text = text
        self.notes = notes
        self.ceiling = ceiling
    }

    public init(_ question: Question, source: RowSource) throws(Refusal) {
        self = try Planner(question: question, rule: source.rule, scope: Scope(question, source: source))
            .query()
    }
}
