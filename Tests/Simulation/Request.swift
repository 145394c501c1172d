import WeirLineProtocol
import WeirPlatform
import WeirSpool

struct Point {
    enum Kind: String {
        case raw, both
        case rolledUp = "rolled"
        /// Raw, and rolled up by the `SeriesRule`.
        case metered
        /// Every upstream refuses these: one with a type conflict, the other with an error message that names no line.
        case conflict, poison
    }

    let id: Int
    let kind: Kind
    let series: Int
    let value: Int
    let seconds: Int

    var isRaw: Bool { kind != .rolledUp }
    var isRolledUp: Bool { kind == .both || kind == .rolledUp }
    var isRefused: Bool { kind == .conflict || kind == .poison }

    var seriesKey: String { "\(kind == .conflict ? "raw" : kind.rawValue),k=\(series)" }
    var line: String {
        "\(seriesKey) v=\(value)\(kind == .conflict ? "i" : ""),id=\(id) \(seconds)000000000\n"
    }
}

/// A client's request, and what the client has learnt of it.
final class Request {
    /// One sending of it that may have been stored.
    struct Attempt {
        /// Counts all attempts of all requests.
        let order: Int
        let upstreams: [String]
        let hasExtraRule: Bool
    }

    let bucket: Bucket
    /// Two tokens share each bucket, whose order must hold across them.
    let token: String
    let points: [Point]
    let hasKey: Bool
    var attempts: [Attempt] = []
    /// How many attempts had been made, by anybody, when it was first acknowledged.
    var acknowledgedAt: Int?
    var isWaiting = false

    var isAcknowledged: Bool { acknowledgedAt != nil }

    /// Its first point is always raw and good, so the database shows whether the request was stored.
    init(firstID: Int, nowSeconds: Int, scenario: Scenario, using random: inout SeededRandom) {
        bucket = random.pick(Settings.buckets)
        token = random.pick(["app", "app", "agent"])
        hasKey = random.chance(0.6)
        let kinds: [Point.Kind] =
            [.raw, .both, .both, .rolledUp, .metered, .metered, .metered]
            + (scenario.has(.refusedLines) ? [.conflict, .poison] : [])
        // Tokens in different lanes have no order, so they share the metered groups but not the series.
        let firstMetered = token == "app" ? 0 : 2
        points = (0..<random.number(1...6)).map { index in
            let kind = index == 0 ? .raw : random.pick(kinds)
            // Raw points share few timestamps, so that many overwrite each other and order shows.
            let seconds =
                kind == .raw
                ? 1_800_000_000 + random.number(0...1)
                : nowSeconds - random.number(0...random.pick([2, 15, kind == .metered ? 50 : 120]))
            return Point(
                id: firstID + index, kind: kind,
                series: random.number(0...1) + (kind == .metered ? firstMetered : 0),
                value: kind == .metered
                    ? SeriesRule.value(at: seconds, using: &random) : random.number(1...1 << 30),
                seconds: seconds)
        }
    }

    func submission(upstreams: [String], rules: RuleGeneration) -> Submission {
        let parts = [true, false].map { isRaw in
            let some = points.filter { $0.isRaw == isRaw }
            return Lines(
                route: Route(bucket: bucket, token: token, upstreams: isRaw ? upstreams : [], rules: rules),
                text: Array(some.map(\.line).joined().utf8), points: some.count,
                rollupPoints: some.count { $0.isRolledUp || $0.kind == .metered },
                hasUnsigned: false)
        }
        let name = Array("\(points[0].id)".utf8)
        let key = hasKey ? IdempotencyKey(token: token, key: name.span, fingerprint: 7, status: 204) : nil
        return Submission(parts: parts.filter { $0.points > 0 }, key: key)
    }
}
