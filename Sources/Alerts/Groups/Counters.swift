import WeirPlatform
import WeirRollup

/// The samples of each series in a group, for `increase` and `rate`.
struct Counters {
    private struct Series {
        /// A hash of its bucket, measurement and tags.
        let identity: UInt64
        let token: String
        /// In the order of arrival, until `keep` sorts them.
        var samples: [Sample] = []
        var isSorted = true

        /// Of two samples with the same time, the later arrival stays.
        mutating func sort() {
            guard !isSorted else { return }
            var sorted: [Sample] = []
            for sample in samples.sorted(by: { $0.time < $1.time }) {
                if sorted.last?.time == sample.time { sorted.removeLast() }
                sorted.append(sample)
            }
            (samples, isSorted) = (sorted, true)
        }
    }

    /// The memory that a series takes besides its samples, counted in samples.
    static var seriesCost: Int { 8 }

    private var series: [Series] = []
    private var positions: [UInt64: Int] = [:]

    init() {}

    var isEmpty: Bool { series.isEmpty }

    /// Returns the memory that it took, in samples.
    mutating func add(_ sample: Sample, to identity: UInt64, token: String) -> Int {
        guard let index = positions[identity] else {
            positions[identity] = series.count
            series.append(Series(identity: identity, token: token, samples: [sample]))
            return 1 + Self.seriesCost
        }
        if let last = series[index].samples.last, last.time >= sample.time { series[index].isSorted = false }
        series[index].samples.append(sample)
        return 1
    }

    /// The rises of the samples in the scope's range, and how many samples those are.
    ///
    /// A rise from a sample before `blindUntil` also holds the rises of the samples that weir missed. Only the
    /// range's part of it counts, or every outage would end in a spike.
    mutating func stats(in scope: SeriesStats.Scope, blindUntil: Int64?) -> (stats: SeriesStats, count: Int) {
        var (stats, count) = (SeriesStats(), 0)
        for index in series.indices {
            series[index].sort()
            let samples = series[index].samples
            let inside = samples.drop { $0.time < scope.range.lowerBound }.prefix {
                $0.time < scope.range.upperBound
            }
            var previous = samples[..<inside.startIndex].last
            if let last = previous, let next = inside.first, let blindUntil, last.time < blindUntil {
                let base = next.value < last.value ? min(next.value, 0) : last.value
                let share = Double(next.time - scope.range.lowerBound) / Double(next.time - last.time)
                previous = Sample(
                    time: last.time, value: min(base * share + next.value * (1 - share), next.value))
            }
            stats.add(inside, after: previous, in: scope)
            count += inside.count
        }
        return (stats, count)
    }

    /// Keeps the samples in `range`, and each series' last one before it, if that is within `maxGap`.
    mutating func keep(_ range: Range<Int64>, maxGap: Int64) {
        for index in series.indices {
            series[index].sort()
            let earlier = series[index].samples.prefix { $0.time < range.lowerBound }.count
            series[index].samples.removeFirst(max(earlier - 1, 0))
            series[index].samples.removeAll {
                $0.time < range.lowerBound - maxGap || $0.time >= range.upperBound
            }
        }
        guard series.contains(where: \.samples.isEmpty) else { return }
        series.removeAll(where: \.samples.isEmpty)
        index()
    }

    /// Adds each token's memory, in samples.
    func addUsage(to usage: inout [String: Int]) {
        for series in series { usage[series.token, default: 0] += series.samples.count + Self.seriesCost }
    }

    private mutating func index() { positions = Dictionary(zip(series.map(\.identity), 0...)) { $1 } }

    func encode(to writer: inout ByteWriter) {
        writer.list(series) { writer, series in
            writer.fixed(series.identity)
            writer.string(series.token)
            writer.list(series.samples) { writer, sample in
                writer.fixed(sample.time)
                writer.double(sample.value)
            }
        }
    }

    init(from reader: inout ByteReader) throws(MalformedBytes) {
        series = try reader.list { reader in
            Series(
                identity: try reader.fixed(), token: try reader.string(),
                samples: try reader.list { Sample(time: try $0.fixed(), value: try $0.double()) },
                isSorted: false)
        }
        index()
    }
}
