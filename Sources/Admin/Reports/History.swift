import WeirPlatform

/// The last minutes of traffic, so that the page has charts from the moment it opens.
struct History {
    static let interval = Duration.seconds(2)
    private static let maxSamples = 300
    /// Rates span this many readings, so that clients which send every few seconds do not make them jump.
    private static let readingsForRates = 5

    /// Running totals at one moment.
    struct Reading {
        var time: Instant
        var accepted: [String: Int] = [:]
        var rejected: [String: Int] = [:]
        var delivered: [String: Int] = [:]
        var dropped: [String: Int] = [:]
        var refusedRequests: [String: Int] = [:]
        /// The largest backlog of any upstream.
        var pending = 0
    }

    /// An element of `GET /history`.
    struct Sample: Encodable, Equatable {
        let secondsAgo: Double
        let accepted: Double
        let rejected: Double
        let delivered: Double
        let pending: Int
        let refusedRequests: Double
    }

    private var readings: [Reading] = []
    private var past: [(time: Instant, rates: Stats.Rates, pending: Int)] = []

    mutating func record(_ reading: Reading) {
        var rates = rates(upTo: reading)
        rates.tokens = [:]
        past = past.suffix(Self.maxSamples - 1) + [(reading.time, rates, reading.pending)]
        readings = readings.suffix(Self.readingsForRates - 1) + [reading]
    }

    func rates(upTo latest: Reading) -> Stats.Rates {
        guard let first = readings.first else { return Stats.Rates() }
        let seconds = max((latest.time - first.time).inSeconds, 1)
        // Name by name, since a reload may add or remove one along with its total.
        func rates(_ totals: KeyPath<Reading, [String: Int]>) -> [String: Double] {
            Dictionary(
                uniqueKeysWithValues: latest[keyPath: totals].map { name, total in
                    let before = readings.lazy.compactMap { $0[keyPath: totals][name] }.first ?? total
                    return (name, Self.hundredths(Double(max(total - before, 0)) / seconds))
                })
        }
        func sum(_ rates: [String: Double]) -> Double { Self.hundredths(rates.values.reduce(0, +)) }
        let tokens = rates(\.accepted)
        return Stats.Rates(
            accepted: sum(tokens), rejected: sum(rates(\.rejected)), delivered: sum(rates(\.delivered)),
            dropped: sum(rates(\.dropped)), refusedRequests: sum(rates(\.refusedRequests)), tokens: tokens)
    }

    /// The oldest first.
    func samples(now: Instant) -> [Sample] {
        past.map { time, rates, pending in
            Sample(
                secondsAgo: Self.hundredths((now - time).inSeconds), accepted: rates.accepted,
                rejected: rates.rejected,
                delivered: rates.delivered, pending: pending, refusedRequests: rates.refusedRequests)
        }
    }

    private static func hundredths(_ value: Double) -> Double { (value * 100).rounded() / 100 }
}

extension History.Reading {
    init(_ snapshot: Snapshot, at time: Instant) {
        self.init(
            time: time, accepted: snapshot.ingest.tokens.mapValues(\.accepted),
            rejected: snapshot.ingest.tokens.mapValues(\.rejected),
            delivered: Dictionary(snapshot.upstreams.map { ($0.name, $0.ledger.delivered) }) { $1 },
            dropped: Dictionary(snapshot.upstreams.map { ($0.name, $0.ledger.dropped) }) { $1 },
            refusedRequests: ["all": snapshot.ingest.refusals.values.reduce(0, +)],
            pending: snapshot.upstreams.map(\.ledger.pending).max() ?? 0)
    }
}
