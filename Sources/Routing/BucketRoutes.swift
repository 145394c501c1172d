import WeirLineProtocol

/// The part of the routing table that concerns one bucket. Measurements are given without escapes.
public final class BucketRoutes: Sendable {
    /// What becomes of a point.
    public struct Fate: Equatable, Sendable {
        /// The point is delivered to `rawUpstreams`.
        public var goesRaw: Bool
        /// At least one rollup rule takes the point.
        public var isRolledUp: Bool
        /// False if the point would reach no upstream, raw or rolled up. Such a line is refused.
        public var hasDestination: Bool
        /// A rule for the measurement has a `where` or an `unless`, and is not yet accounted for.
        public var dependsOnTags = false
    }

    public let bucket: Bucket
    public let rawUpstreams: [String]
    /// False if no upstream takes any of the bucket's points, raw or rolled up.
    public let isRoutable: Bool
    /// False if the bucket has no schema, and all its points have the same fate.
    public let dependsOnMeasurement: Bool
    /// An alert watches some of the bucket's points.
    public let isWatched: Bool
    /// By position in `configuration.transforms`, whatever tokens they name.
    public let transforms: RuleMatcher.BucketRules

    private let rules: RuleMatcher.BucketRules
    private let effects: [RollupRouting.Effect]
    private let schemas: RuleMatcher.BucketRules
    private let templatesTaken: [Bool]

    init(
        bucket: Bucket, upstreams: [UpstreamRoute], rawOnlyTo names: [String]?, rollups: RollupRouting,
        schemas: RuleMatcher, transforms: RuleMatcher, alerts: RuleMatcher
    ) {
        self.bucket = bucket
        self.transforms = transforms.rules(for: bucket)
        self.schemas = schemas.rules(for: bucket)
        rules = rollups.matcher.rules(for: bucket)
        effects = rollups.effects
        isWatched = !alerts.rules(for: bucket).isEmpty
        dependsOnMeasurement =
            rules.dependsOnMeasurement || !self.schemas.isEmpty
            || rules.matches(Span()).contains(where: rules.dependsOnTags)
        rawUpstreams = upstreams.names(taking: .raw, of: bucket).filter { names?.contains($0) ?? true }
        templatesTaken = rollups.templatesTaken(for: bucket, by: upstreams)
        isRoutable = !rawUpstreams.isEmpty || rollups.deliversRows(of: bucket, templatesTaken: templatesTaken)
    }

    /// If the result depends on tags, ask `fate(of:tags:in:)` for each point.
    public func fate(of measurement: Span<UInt8>) -> Fate {
        var dependsOnTags = false
        var fate = fate(of: measurement) { rule in
            if rules.dependsOnTags(rule) { dependsOnTags = true }
            return !rules.dependsOnTags(rule)
        }
        fate.dependsOnTags = dependsOnTags
        return fate
    }

    /// `tags` are those that the point is stored with, as positions in `text`.
    public func fate(of measurement: Span<UInt8>, tags: Span<Tag>, in text: Span<UInt8>) -> Fate {
        fate(of: measurement) { rules.rule($0, accepts: tags, in: text) }
    }

    private func fate(of measurement: Span<UInt8>, ruleTakesPoint: (Int) -> Bool) -> Fate {
        var fate = Fate(goesRaw: !rawUpstreams.isEmpty, isRolledUp: false, hasDestination: false)
        rules.forEachMatch(measurement) { rule in
            guard ruleTakesPoint(rule) else { return }
            fate.isRolledUp = true
            if !effects[rule].keepsRaw { fate.goesRaw = false }
            if effects[rule].rows.areDelivered(templatesTaken: templatesTaken) { fate.hasDestination = true }
        }
        if fate.goesRaw { fate.hasDestination = true }
        return fate
    }

    /// The positions in `configuration.rollups` of the rules that take a point. `tags` are positions in `text`.
    public func rollupIndices(for measurement: Span<UInt8>, tags: Span<Tag>, in text: Span<UInt8>) -> [Int] {
        rules.matches(measurement, tags: tags, in: text)
    }

    /// The position in `configuration.schemas` of the first schema that applies.
    public func schemaIndex(for measurement: Span<UInt8>) -> Int? { schemas.firstMatch(measurement) }
}
