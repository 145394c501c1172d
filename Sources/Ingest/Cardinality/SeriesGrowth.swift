import WeirConfig
import WeirLineProtocol
import WeirPlatform

/// Finds the tag that is making a token's new series.
///
/// It sees only the lines of new series, stored or refused, for the last five to ten minutes. So a tag with
/// many values that are all known, such as a large fleet's `host`, is not blamed.
final class SeriesGrowth: Sendable {
    private struct Periods {
        var number: Int64 = 0
        var current = TrafficTally(size)
        var previous = TrafficTally(size)
    }

    private static let size = TrafficTally.Size(entries: 2000, estimates: 2000, registers: 1024)
    private static let periodNanoseconds: Int64 = 300_000_000_000

    private let periods = Locked(Periods())

    /// `line` is finished, and its series is new.
    func note(_ line: Span<UInt8>, bucket: Bucket, from client: IPAddress, at now: Instant) {
        periods.withLock { periods in
            advance(&periods, to: now)
            periods.current.add(line, bucket: bucket, from: client)
        }
    }

    /// Nil unless some tag has had several values, or new names abound.
    func cause(at now: Instant) -> GrowthCause? {
        periods.withLock { periods in
            advance(&periods, to: now)
            // The periods are not added up, since a refused series stays new and would count in both.
            let tallies = [periods.current, periods.previous]
            let tag = tallies.compactMap(\.largestTag).max { $0.distinct.estimate < $1.distinct.estimate }
            let values = Int(tag?.distinct.estimate.rounded() ?? 0)
            if values < DistinctCounter.exactLimit, let flooded = tallies.first(where: \.isTruncated) {
                return GrowthCause(
                    description:
                        "its new series had over \(Self.size.entries) names of buckets, measurements and tags "
                        + "in the last few minutes",
                    client: flooded.total?.clients.ranked.first?.address)
            }
            guard let tag, values >= 2 else { return nil }
            return GrowthCause(
                description:
                    "the tag \(tag.path[2].quoted) of the measurement \(tag.path[1].quoted) grew most, "
                    + "by about \(values) values in the last few minutes",
                client: tag.clients.ranked.first?.address)
        }
    }

    private func advance(_ periods: inout Periods, to now: Instant) {
        let number = now.nanoseconds / Self.periodNanoseconds
        guard number > periods.number else { return }
        var next = Periods(number: number)
        if number == periods.number + 1 { next.previous = periods.current }
        periods = next
    }
}

/// What has made most of a token's recent new series.
public struct GrowthCause: Equatable, Sendable, CustomStringConvertible {
    public let description: String
    /// The one that brought most of them. It is for the operator, and not for the token's other clients.
    public let client: IPAddress?
}

/// How much of its `max_series` a token uses.
public struct SeriesUsage: Equatable, Sendable {
    public let count: Int
    public let limit: Int
    public let cause: GrowthCause?
}
