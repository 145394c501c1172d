import WeirDelivery
import WeirPlatform

/// The dead letters of one upstream, token and bucket that have the same cause.
public struct DeadLetterGroup: Codable, Sendable {
    public var upstream: String
    public var token: String
    public var bucket: String
    /// The reason, id and time of the newest.
    public var reason: String
    public var id: String
    public var time: String
    public var count = 1
    public var points: Int
}

extension DeadLetterGroup {
    init(_ letter: DeadLetter) {
        self.init(
            upstream: letter.upstream, token: letter.token, bucket: letter.bucket.name, reason: letter.reason,
            id: letter.id, time: formatTimestamp(letter.time), points: letter.points)
    }
}

/// Sorts dead letters into groups, in bounded memory. It takes each upstream's letters oldest first.
struct DeadLetterGroups {
    /// A token's further causes share one more group, so that they cannot hide another token's.
    private static let maxGroupsPerToken = 50

    private struct Owner: Hashable {
        let upstream: String
        let token: String
    }

    private struct Cause: Hashable {
        let bucket: String
        let pattern: [UInt8]
    }

    private var groups: [Owner: [Cause?: DeadLetterGroup]] = [:]

    mutating func add(_ letter: DeadLetterGroup) {
        var newest = letter
        let owner = Owner(upstream: letter.upstream, token: letter.token)
        var cause: Cause? = Cause(bucket: letter.bucket, pattern: Self.pattern(of: letter.reason))
        if let known = groups[owner], known.count >= Self.maxGroupsPerToken, known[cause] == nil {
            (cause, newest.bucket, newest.reason) = (
                nil, "*", "other causes and buckets, such as: \(letter.reason)"
            )
        }
        if let earlier = groups[owner]?[cause] {
            newest.count += earlier.count
            newest.points += earlier.points
        }
        groups[owner, default: [:]][cause] = newest
    }

    var largestFirst: [DeadLetterGroup] {
        groups.values.flatMap(\.values).sorted { ($1.points, $0.id) < ($0.points, $1.id) }
    }

    /// A reason without what differs from batch to batch: numbers, echoed lines and values. Upstreams put the
    /// names at fault, such as a field and its measurement, in the first two double quotes, so those stay.
    private static func pattern(of reason: String) -> [UInt8] {
        var (pattern, rest, names) = ([UInt8](), Array(reason.utf8)[...], 0)
        while let byte = rest.popFirst() {
            let startsWord = pattern.last.map { " =:(".utf8.contains($0) } ?? true
            if startsWord, #""'"#.utf8.contains(byte), let end = rest.firstIndex(of: byte) {
                if byte == UInt8(ascii: "\""), names < 2 {
                    pattern += rest[..<end]
                    names += 1
                }
                rest = rest[(end + 1)...]
            } else if !(UInt8(ascii: "0")...UInt8(ascii: "9")).contains(byte) {
                pattern.append(byte)
            }
        }
        return pattern
    }
}
