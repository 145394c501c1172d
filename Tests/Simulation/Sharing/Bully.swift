import WeirLineProtocol
import WeirPlatform
import WeirSpool

/// A token with no limits, and what the upstream does with its buckets.
struct Bully: CustomStringConvertible {
    enum Habit: CaseIterable {
        case manyBuckets, rejectedLines, longNames, wideRows, scatteredTimes, futureTimes
    }

    enum Treatment: CaseIterable { case healthy, slow, missing, failing, forbidden, throttled, hanging }

    static let token = "bully"

    let habits: [Habit]
    private let treatments: [Treatment]
    private let requestsPerTick: Int
    private let paddingBytes: Int
    private var requestCount = 0

    init(using random: inout SeededRandom) {
        habits = Habit.allCases.filter { _ in random.chance(0.3) }
        treatments = (0..<random.number(1...2)).map { _ in random.pick(Treatment.allCases) }
        (requestsPerTick, paddingBytes) = random.pick([(1, 600), (1, 2000), (3, 10), (2, 300)])
    }

    var description: String { (habits.map { "\($0)" } + treatments.map { "\($0)" }).joined(separator: " ") }

    /// Its buckets are named `x` and a number.
    func treatment(ofBucket name: Substring) -> Treatment {
        treatments[(Int(name.dropFirst()) ?? 0) % treatments.count]
    }

    mutating func requests(nowSeconds: Int, rules: RuleGeneration, using random: inout SeededRandom)
        -> [Submission]
    {
        (0..<requestsPerTick).map { _ in
            requestCount += 1
            let bucket = Bucket("x\(requestCount % (habits.contains(.manyBuckets) ? 10_000 : 2))")
            let padding = random.letters(paddingBytes)
            var raw = ["pad v=\"\(padding)\" \(requestCount)"]
            if habits.contains(.rejectedLines) {
                raw += [
                    "\(random.pick(["unparsable", "poison"])) v=\"\(random.letters(200))\" 1", "pad v=1 1",
                ]
            }
            let rolledUp = habits.compactMap { line(for: $0, nowSeconds: nowSeconds, using: &random) }
            let route = Route(bucket: bucket, token: Self.token, upstreams: ["first"], rules: rules)
            let text = Array((raw + rolledUp).map { $0 + "\n" }.joined().utf8)
            return Submission(parts: [
                Lines(
                    route: route, text: text, points: raw.count + rolledUp.count,
                    rollupPoints: rolledUp.count,
                    hasUnsigned: false)
            ])
        }
    }

    /// A line that uses up something of the rollup's.
    private func line(for habit: Habit, nowSeconds: Int, using random: inout SeededRandom) -> String? {
        switch habit {
        case .rejectedLines:
            nil
        case .manyBuckets:
            "m,k=0 v=1 \(nowSeconds)000000000"
        case .longNames:
            "m\(random.letters(500)),k=0 v=1 \(random.pick([1, nowSeconds + 80_000]))000000000"
        case .wideRows:
            "m,k=0 " + (0..<20).map { _ in "\(random.letters(6))=1" }.joined(separator: ",")
                + " \(nowSeconds)000000000"
        case .scatteredTimes:
            "m,k=0 v=1 \(random.number(1...nowSeconds))000000000"
        case .futureTimes:
            "m,k=0 v=1 \(nowSeconds + random.number(1...80_000))000000000"
        }
    }
}

extension SeededRandom {
    /// Text that compresses poorly.
    mutating func letters(_ count: Int) -> String {
        String(decoding: (0..<count).map { _ in UInt8(ascii: "a") + UInt8(next() % 26) }, as: UTF8.self)
    }
}
