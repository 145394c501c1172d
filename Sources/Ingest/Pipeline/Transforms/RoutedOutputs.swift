import WeirLineProtocol
import WeirSpool

/// Finds the output of a write for each destination of its transformed points.
struct RoutedOutputs {
    /// Each bucket costs the spool a section and the upstream a request, so a tag must not make any number.
    static let maxBuckets = 1000

    private struct Key: Hashable {
        let destination: UInt64
        let goesRaw: Bool
    }

    private var indices: [Key: Int] = [:]
    private var last: (key: Key, index: Int)?
    private var outputsByBucket: [Bucket: [Int]] = [:]

    /// Adds the output to `results` if it is new.
    @inline(always) mutating func index(
        for destination: Transformer.Target, goesRaw: Bool, in results: inout WriteResults
    ) throws(LineRejection) -> Int {
        let key = Key(destination: destination.key, goesRaw: goesRaw)
        if let last, last.key == key { return last.index }
        let index =
            if let known = indices[key] { known } else { try add(key, for: destination, to: &results) }
        last = (key, index)
        return index
    }

    private mutating func add(
        _ key: Key, for destination: Transformer.Target, to results: inout WriteResults
    )
        throws(LineRejection) -> Int
    {
        var route = results.outputs[0].route
        route.bucket = destination.routes.bucket
        route.isWatched = destination.routes.isWatched
        route.upstreams = key.goesRaw ? destination.routes.rawUpstreams : []
        let siblings = outputsByBucket[route.bucket]
        guard siblings != nil || outputsByBucket.count < Self.maxBuckets else {
            throw .tooManyBuckets(limit: Self.maxBuckets)
        }
        let index: Int
        if route.bucket == results.outputs[0].route.bucket {
            // Lines that no transform selects have outputs for this bucket too.
            index = results.indexOfOutput(for: route)
        } else if let known = siblings?.first(where: { results.outputs[$0].route == route }) {
            index = known
        } else {
            index = results.addOutput(for: route)
        }
        outputsByBucket[route.bucket, default: []].append(index)
        indices[key] = index
        return index
    }
}
