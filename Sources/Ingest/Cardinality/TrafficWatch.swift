import Synchronization
import WeirLineProtocol
import WeirPlatform

/// Counts all tokens' traffic for as long as this is kept.
public final class TrafficWatch: Sendable {
    /// A token, or one of its buckets, measurements or tags.
    public struct Row: Codable, Sendable {
        public struct Client: Codable, Sendable {
            public let address: String
            /// For a tag, the values that it was the first to send. Otherwise its points.
            public let count: Int
        }

        public let token: String
        public let bucket: String?
        public let measurement: String?
        public let tag: String?
        public let points: Int
        /// An estimate of a tag's values, or of the series of anything else.
        public let distinct: Int
        /// The largest few.
        public let clients: [Client]
    }

    public enum Ranking: String, CaseIterable, Sendable { case points, distinct }

    /// The first rows of each kind.
    public struct Report: Codable, Sendable {
        public let tokens: [Row]
        public let buckets: [Row]
        public let measurements: [Row]
        public let tags: [Row]
        /// The tokens that had more names than could be counted.
        public let truncated: [String]
    }

    private static let maxRows = 50

    private let watchers: TrafficWatchers
    private let tallies = TokenTallies()

    /// Nil if too many are open already.
    init?(among watchers: TrafficWatchers) {
        self.watchers = watchers
        guard watchers.add(tallies) else { return nil }
    }

    deinit { watchers.remove(tallies) }

    /// With no `ranking`, tags are ranked by their distinct values, and the rest by points.
    public func report(by ranking: Ranking?) -> Report {
        var (rows, truncated) = ([[Row]](repeating: [], count: 4), [String]())
        for (token, tally) in tallies.byToken.withLock({ $0 }) {
            tally.withLock { tally in
                if tally.isTruncated { truncated.append(token) }
                for entry in tally.entries.values { rows[entry.path.count].append(Row(entry, token: token)) }
            }
        }
        func ranked(_ rows: [Row], by usual: Ranking) -> [Row] {
            let isByPoints = (ranking ?? usual) == .points
            func rank(_ row: Row) -> (Int, Int) {
                isByPoints ? (row.points, row.distinct) : (row.distinct, row.points)
            }
            return Array(rows.sorted { rank($0) > rank($1) }.prefix(Self.maxRows))
        }
        return Report(
            tokens: ranked(rows[0], by: .points), buckets: ranked(rows[1], by: .points),
            measurements: ranked(rows[2], by: .points), tags: ranked(rows[3], by: .distinct),
            truncated: truncated.sorted())
    }
}

extension TrafficWatch.Row {
    fileprivate init(_ entry: TrafficTally.Entry, token: String) {
        let path = entry.path
        self.init(
            token: token, bucket: path.first, measurement: path.dropFirst().first,
            tag: path.dropFirst(2).first,
            points: entry.points, distinct: min(Int(entry.distinct.estimate.rounded()), entry.points),
            clients: entry.clients.ranked.prefix(3).map {
                Client(address: "\($0.address)", count: min(Int($0.amount.rounded()), entry.points))
            })
    }
}

/// One watch's counts. Each token has a tally and a lock of its own, so that none can crowd out another.
private final class TokenTallies: Sendable {
    /// Room for the metrics of a Prometheus server, with a standard error of 1.3%.
    private static let size = TrafficTally.Size(entries: 20_000, estimates: 4000, registers: 4096)

    let byToken = Locked<[String: Locked<TrafficTally>]>([:])

    func tally(of token: String) -> Locked<TrafficTally> {
        byToken.withLock { tallies in
            let tally = tallies[token] ?? Locked(TrafficTally(Self.size))
            tallies[token] = tally
            return tally
        }
    }
}

/// The open watches.
final class TrafficWatchers: Sendable {
    private static let maxWatches = 2

    private let watches = Locked<[TokenTallies]>([])
    /// While it is false, writes take no lock.
    private let hasWatches = Atomic(false)

    var isWatched: Bool { hasWatches.load(ordering: .relaxed) }

    /// `text` holds finished lines.
    func observe(_ text: Span<UInt8>, token: String, bucket: Bucket, from client: IPAddress) {
        for watch in watches.withLock({ $0 }) {
            watch.tally(of: token).withLock { $0.add(text, bucket: bucket, from: client) }
        }
    }

    fileprivate func add(_ watch: TokenTallies) -> Bool {
        watches.withLock { watches in
            guard watches.count < Self.maxWatches else { return false }
            watches.append(watch)
            hasWatches.store(true, ordering: .relaxed)
            return true
        }
    }

    fileprivate func remove(_ watch: TokenTallies) {
        watches.withLock { watches in
            watches.removeAll { $0 === watch }
            hasWatches.store(!watches.isEmpty, ordering: .relaxed)
        }
    }
}
