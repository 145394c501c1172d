import WeirLineProtocol
import WeirPlatform

/// The buckets that each token has most recently created or written to, since the process started.
final class UsedBuckets: Sendable {
    /// Two generations: when the newer is full, the older is forgotten.
    private struct Recent {
        private static let generationSize = 1000

        private var newer = Set<Bucket>()
        private var older = Set<Bucket>()

        var all: Set<Bucket> { newer.union(older) }
        var count: Int { newer.count + older.count }

        /// Returns whether the bucket is new.
        mutating func insert(_ bucket: Bucket) -> Bool {
            guard newer.insert(bucket).inserted else { return false }
            defer { if newer.count >= Self.generationSize { (older, newer) = (newer, []) } }
            return !older.contains(bucket)
        }
    }

    private struct State {
        var created: [String: Recent] = [:]
        var written: [String: Recent] = [:]
        var writtenVersion = 0
    }

    private let state = Locked(State())

    /// Rises whenever `written` gains a bucket.
    var writtenVersion: Int { state.withLock { $0.writtenVersion } }

    /// By any token.
    var written: Set<Bucket> {
        state.withLock { Set($0.written.values.flatMap(\.all)) }
    }

    func noteCreated(_ bucket: Bucket, by token: String) {
        state.withLock { _ = $0.created[token, default: Recent()].insert(bucket) }
    }

    func noteWritten(_ bucket: Bucket, by token: String) {
        state.withLock { if $0.written[token, default: Recent()].insert(bucket) { $0.writtenVersion += 1 } }
    }

    /// At least the number of distinct buckets in `all`.
    func count(of token: String) -> Int {
        state.withLock { ($0.created[token]?.count ?? 0) + ($0.written[token]?.count ?? 0) }
    }

    func all(of token: String) -> [Bucket] {
        state.withLock { [$0.created[token], $0.written[token]].flatMap { $0?.all ?? [] } }
    }
}
