/// Which points a rule applies to: its `bucket`, `measurement`, `where` and `unless`. Names are not escaped.
public struct PointSelector: Hashable, Sendable {
    /// Patterns for the value of one tag. A point that lacks the tag has the value "".
    public struct TagCondition: Hashable, Sendable {
        public var key: String
        public var values: [Glob]

        public init(key: String, values: [Glob]) {
            self.key = key
            self.values = values
        }
    }

    public var buckets: [Glob]
    public var measurements: [Glob]
    /// `where`: every one must match.
    public var required: [TagCondition]
    /// `unless`: none may match.
    public var excluded: [TagCondition]

    public init(
        buckets: [Glob] = ["*"], measurements: [Glob] = ["*"], required: [TagCondition] = [],
        excluded: [TagCondition] = []
    ) {
        self.buckets = buckets
        self.measurements = measurements
        self.required = required
        self.excluded = excluded
    }

    public var dependsOnTags: Bool { !required.isEmpty || !excluded.isEmpty }
}
