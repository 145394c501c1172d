import WeirLineProtocol
import WeirSpool

/// The order in which a request's lines went into its outputs.
///
/// `to_upstreams` can divide one bucket's lines among outputs that share a consumer, such as `[main]` and
/// `[main, archive]`. Stored one after the other, they would reach `main` out of order, and of two points
/// with the same series and time the wrong one would win. Such outputs are regrouped by consumer.
struct LineOrder {
    /// Consecutive lines of one output.
    struct Run {
        let output: Int
        let bytes: Int
        let points: Int
    }

    /// Consumers that take the lines of the same outputs.
    private struct Group {
        var upstreams: [String] = []
        var isRolledUp = false
        var isWatched = false
    }

    var runs: [Run] = []

    /// The memory for the runs, and for the copies that `regroup` would make.
    func heldBytes(for outputs: [Lines]) -> Int {
        let copies = Self.groups(of: outputs).flatMap(\.sources).reduce(0) { $0 + outputs[$1].text.count }
        return runs.capacity * MemoryLayout<Run>.stride + copies
    }

    /// Outputs with the same lines for each consumer, in which no consumer has two outputs for one bucket.
    func regroup(_ outputs: [Lines]) -> [Lines] {
        var regrouped: [Lines] = []
        var targets = [[Int]](repeating: [], count: outputs.count)
        for (sources, group) in Self.groups(of: outputs) {
            var lines = outputs[sources[0]]
            (lines.route.upstreams, lines.route.isWatched) = (group.upstreams, group.isWatched)
            lines.points = sources.reduce(0) { $0 + outputs[$1].points }
            lines.rollupPoints = group.isRolledUp ? sources.reduce(0) { $0 + outputs[$1].rollupPoints } : 0
            lines.hasUnsigned = sources.contains { outputs[$0].hasUnsigned }
            lines.text = []
            lines.text.reserveCapacity(sources.reduce(0) { $0 + outputs[$1].text.count })
            for source in sources { targets[source].append(regrouped.count) }
            regrouped.append(lines)
        }
        guard !regrouped.isEmpty else { return outputs }
        var offsets = [Int](repeating: 0, count: outputs.count)
        for run in runs {
            let text = outputs[run.output].text[offsets[run.output]..<offsets[run.output] + run.bytes]
            offsets[run.output] += run.bytes
            for target in targets[run.output] { regrouped[target].text += text }
        }
        return outputs.indices.filter { targets[$0].isEmpty }.map { outputs[$0] } + regrouped
    }

    /// The groups of each bucket in which a consumer has more than one output.
    private static func groups(of outputs: [Lines]) -> [(sources: [Int], group: Group)] {
        let used = outputs.indices.filter { outputs[$0].points > 0 }
        guard used.count > 1 else { return [] }
        var groups: [[Int]: Group] = [:]
        for siblings in Dictionary(grouping: used, by: { outputs[$0].route.bucket }).values
        where siblings.count > 1 {
            var bucketGroups: [[Int]: Group] = [:]
            for upstream in Set(siblings.flatMap { outputs[$0].route.upstreams }).sorted() {
                let sources = siblings.filter { outputs[$0].route.upstreams.contains(upstream) }
                bucketGroups[sources, default: Group()].upstreams.append(upstream)
            }
            let rolledUp = siblings.filter { outputs[$0].rollupPoints > 0 }
            if !rolledUp.isEmpty { bucketGroups[rolledUp, default: Group()].isRolledUp = true }
            guard bucketGroups.keys.contains(where: { $0.count > 1 }) else { continue }
            // Lines are about to be copied to several outputs, and alerts must see each line once.
            if outputs[siblings[0]].route.isWatched {
                bucketGroups[siblings, default: Group()].isWatched = true
            }
            groups.merge(bucketGroups) { $1 }
        }
        return groups.sorted { $0.key.lexicographicallyPrecedes($1.key) }.map { ($0.key, $0.value) }
    }
}
