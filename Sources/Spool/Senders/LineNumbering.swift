import WeirLineProtocol
import WeirPlatform

/// What a hub knows a line by. It is stored with the line, so no move, restart or copy changes it.
public struct LineID: Equatable, Sendable {
    /// Stands for the lines that one process appends to one log, for one bucket and the same upstreams.
    public var sender: UInt64
    public var number: Int
}

/// Numbers the lines of a main log.
///
/// Senders are random and last no longer than the process. So a folder that was copied or restored never gives
/// a new line the id of an old one. And an upstream gets all of a sender's lines or none, so a hub can
/// remember them as a single range.
struct LineNumbering {
    private struct Key: Hashable {
        let bucket: Bucket
        let upstreams: ArraySlice<Consumer>

        init(_ section: Section) {
            bucket = section.bucket
            upstreams = section.consumers.prefix(while: \.isUpstream)
        }
    }

    /// Beyond this, every bucket starts again with a new sender.
    private static let maxSenders = 32_768

    private var next: [Key: LineID] = [:]
    private var random: SeededRandom

    init(seed: UInt64) { random = SeededRandom(seed: seed) }

    mutating func number(_ record: inout Record) {
        if next.count > Self.maxSenders { next = [:] }
        for index in record.sections.indices {
            let key = Key(record.sections[index])
            guard !key.upstreams.isEmpty else { continue }
            let slot = next.index(forKey: key)
            let first = slot.map { next.values[$0] } ?? LineID(sender: random.next(), number: 0)
            let following = LineID(sender: first.sender, number: first.number + record.sections[index].points)
            if let slot { next.values[slot] = following } else { next[key] = following }
            record.sections[index].firstLine = first
        }
    }

    /// Undoes the last `number`, for a record that was not written. After a failed write the numbers stay
    /// used, since a copy of the folder may hold that record.
    mutating func takeBack(_ record: Record) {
        for section in record.sections.reversed() { next[Key(section)] = section.firstLine }
    }
}
