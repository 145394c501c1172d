import WeirConfig
import WeirLineProtocol
import WeirPlatform
import WeirRollup
import WeirSpool

/// The simulated gateway's configuration. A reload changes some of it.
struct Settings: GatewaySettings {
    static let buckets = ["a", "b", "c"].map(Bucket.init)

    let tokenCount = 2
    let limits: SpoolLimits
    let rollupLimits: RollupLimits
    let seriesRule: SeriesRule
    private let whenFull: Upstream.WhenFull
    private let reviseFor: Duration

    /// The name of the second upstream, if there is one. No name is used twice.
    var second: String?
    var windowSeconds = 10
    var hasExtraRule = false
    private var edition: RuleEdition
    private var batchBytes: Int
    private var createsBuckets: Bool
    private var secondUpstreamCount = 0

    init(_ scenario: Scenario, using random: inout SeededRandom) {
        let isSmall = scenario.has(.smallSpool) || scenario.has(.dropOldest)
        limits = SpoolLimits(
            maxBytes: isSmall ? random.pick([6000, 12_000, 30_000]) : 64 << 20, minFreeBytes: 0,
            deadLetterBytes: 1 << 20, idempotencyKeys: 1000)
        var rollup = RollupLimits()
        if scenario.has(.smallRollup) {
            rollup = RollupLimits(
                memoryBytes: random.pick([1, 2000, 1 << 20]), stateBytes: random.pick([1, 600, 1 << 20]))
            (rollup.chunkBytes, rollup.stepBytes) = (random.pick([1, 200]), random.pick([100, 5000]))
            rollup.forgottenRanges = random.pick([2, 1000])
            rollup.sideLaneBytes = random.pick([1, 6000, 8 << 20])
        }
        rollup.rowBatchBytes = random.pick([100, 1000])
        rollup.blockSamples = random.pick([1, 2, 128])
        rollupLimits = rollup
        seriesRule = SeriesRule(using: &random)
        whenFull = scenario.has(.dropOldest) ? .dropOldest : .reject
        reviseFor = .seconds(random.pick([5, 30, 3600]))
        batchBytes = random.pick([100, 1000, 100_000])
        createsBuckets = random.chance(0.3)
        edition = random.pick(RuleEdition.allCases)
        if random.chance(0.4) { addSecond() }
    }

    /// False if every window is remembered for longer than a run lasts.
    var mayForgetWindows: Bool { reviseFor < .seconds(3600) || rollupLimits.stateBytes < 1 << 20 }

    mutating func change(using random: inout SeededRandom) {
        edition = random.pick(RuleEdition.allCases)
        switch random.number(0...5) {
        case 0: windowSeconds = 30 - windowSeconds
        case 1: break
        case 2: hasExtraRule.toggle()
        case 3: (batchBytes, createsBuckets) = (random.pick([100, 1000, 100_000]), random.chance(0.3))
        default: if second == nil { addSecond() } else { second = nil }
        }
    }

    private mutating func addSecond() {
        secondUpstreamCount += 1
        second = "second\(secondUpstreamCount)"
    }

    /// The first gets everything. The second gets raw points only, with two buckets mapped into one.
    var upstreams: [Upstream] {
        let first = Upstream(
            name: "first", url: "", api: .v1, createBuckets: createsBuckets, compression: .none,
            batchPoints: 8,
            batchBytes: batchBytes,
            maxBackoff: .seconds(5), whenFull: whenFull)
        guard let second else { return [first] }
        var other = first
        (other.name, other.send, other.bucketMap) = (second, [.raw], [Bucket("c"): Bucket("a")])
        return [first, other]
    }

    var rules: RuleSet {
        var rules = [Point.Kind.both, .rolledUp].map { kind in
            RollupRule(
                measurement: Glob(kind.rawValue), window: .seconds(windowSeconds), by: ["k"], fields: ["v"],
                name: "\(kind.rawValue)_rows",
                keepRaw: kind == .both, grace: .seconds(1), reviseEvery: .seconds(3), reviseFor: reviseFor)
        }.map(edition.applied)
        rules.append(seriesRule.rule(isEdited: edition != .plain))
        if hasExtraRule {
            rules.append(
                RollupRule(
                    measurement: Glob(Point.Kind.both.rawValue), window: .seconds(20), by: [], fields: ["v"],
                    stats: [.count, .sum], name: "extra_rows", reviseFor: reviseFor))
        }
        return RuleSet(rules: rules)
    }
}
