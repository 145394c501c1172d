/// Counts durations in fixed buckets, as Prometheus histograms do.
public struct LatencyHistogram: Equatable, Sendable {
    private static let boundsInMicroseconds: [Int64] = [
        250, 500, 1000, 2500, 5000, 10_000, 25_000, 50_000, 100_000, 250_000, 500_000, 1_000_000,
        2_500_000, 10_000_000, 30_000_000,
    ]

    private var counts = [Int](repeating: 0, count: boundsInMicroseconds.count)
    public private(set) var count = 0
    public private(set) var sumSeconds = 0.0

    public init() {}

    public mutating func record(_ duration: Duration) { record(nanoseconds: duration.nanosecondCount) }

    public mutating func record(nanoseconds: Int64) {
        count += 1
        sumSeconds += Double(nanoseconds) / 1e9
        if let index = Self.boundsInMicroseconds.firstIndex(where: { nanoseconds <= $0 * 1000 }) {
            counts[index] += 1
        }
    }

    /// Also the way to copy one for another thread, since an assignment would share its storage.
    public mutating func merge(_ other: LatencyHistogram) {
        count += other.count
        sumSeconds += other.sumSeconds
        for index in counts.indices { counts[index] += other.counts[index] }
    }

    /// Cumulative counts. The bucket without a bound is left out: it equals `count`.
    public var buckets: [(upToSeconds: Double, count: Int)] {
        var total = 0
        return zip(Self.boundsInMicroseconds, counts).map { bound, count in
            total += count
            return (Double(bound) / 1e6, total)
        }
    }
}
