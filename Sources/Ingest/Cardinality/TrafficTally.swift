import WeirLineProtocol
import WeirPlatform

/// Counts one token's points and distinct values: in all, and for each bucket, measurement and tag.
struct TrafficTally {
    final class Entry {
        /// The bucket, the measurement and the tag's key, as far as they apply. Long names are cut short.
        let path: [String]
        var points = 0
        /// A tag's values, or the series of anything else.
        var distinct = DistinctCounter()
        /// By the values that each brought to a tag, or by its points for anything else.
        var clients = TopClients()

        fileprivate init(path: [String]) { self.path = path }
    }

    /// What bounds a tally's memory. An entry takes up to about 1 KiB, and each register a byte.
    struct Size {
        let entries: Int
        /// How many of the entries may get registers.
        let estimates: Int
        let registers: Int
    }

    private static let maxNameBytes = 128

    /// By a hash of the path.
    private(set) var entries: [UInt64: Entry] = [:]
    /// The tag with the most distinct values.
    private(set) var largestTag: Entry?
    /// Whether something went uncounted for lack of room.
    private(set) var isTruncated = false
    private var estimates = 0
    private let size: Size
    private let seed = UInt64.random(in: .min ... .max)

    init(_ size: Size) { self.size = size }

    /// The entry for the whole token.
    var total: Entry? { entries[seed] }

    /// `text` holds finished lines.
    mutating func add(_ text: Span<UInt8>, bucket: Bucket, from client: IPAddress) {
        var bucketName = bucket.name
        let bucketKey = bucketName.withUTF8 { hash64($0.span, seed: seed) }
        let token = entry(seed) { [] }
        let ofBucket = entry(bucketKey) { [bucket.name] }
        var line = FinishedLine()
        while line.read(text, from: line.end) {
            let measurement = line.measurement(in: text)
            let measurementKey = hash64(text.extracting(measurement), seed: bucketKey)
            let ofMeasurement = entry(measurementKey) {
                [bucket.name, Self.name(at: measurement, as: .measurement, in: text)]
            }
            // A sum, so that the order of the tags does not make another series.
            var series = measurementKey
            for tag in line.tags(in: text) {
                let value = hash64(text.extracting(tag.whole), seed: measurementKey)
                series &+= value
                guard let parent = ofMeasurement?.path,
                    let ofTag = entry(
                        hash64(text.extracting(tag.key), seed: measurementKey),
                        path: { parent + [Self.name(at: tag.key, as: .tag, in: text)] })
                else { continue }
                ofTag.points += 1
                let growth = insert(value, into: ofTag)
                ofTag.clients.add(growth, to: client)
                if ofTag.distinct.estimate > largestTag?.distinct.estimate ?? 0 { largestTag = ofTag }
            }
            count(series, from: client, in: token)
            count(series, from: client, in: ofBucket)
            count(series, from: client, in: ofMeasurement)
        }
    }

    private mutating func count(_ series: UInt64, from client: IPAddress, in entry: Entry?) {
        guard let entry else { return }
        entry.points += 1
        entry.clients.add(1, to: client)
        _ = insert(series, into: entry)
    }

    private mutating func insert(_ hash: UInt64, into entry: Entry) -> Double {
        if entry.distinct.isFull {
            if estimates < size.estimates {
                estimates += 1
                entry.distinct.addRegisters(size.registers)
            } else {
                isTruncated = true
            }
        }
        return entry.distinct.insert(hash)
    }

    private mutating func entry(_ key: UInt64, path: () -> [String]) -> Entry? {
        if let known = entries[key] { return known }
        guard entries.count < size.entries else {
            isTruncated = true
            return nil
        }
        let entry = Entry(path: path())
        entries[key] = entry
        return entry
    }

    private static func name(at range: Range<Int>, as kind: TextKind, in text: Span<UInt8>) -> String {
        withUnescaped(text.extracting(range.prefix(maxNameBytes)), as: kind) { String(lossy: $0) }
    }
}

/// The clients with the largest amounts, by the space-saving algorithm: a new client takes over the place
/// and the amount of the smallest. One that has over a sixteenth of the total is never lost.
struct TopClients {
    private static let capacity = 16

    private var clients: [(address: IPAddress, amount: Double, inherited: Double)] = []

    /// The largest first, each with the amount that is certainly its own.
    var ranked: [(address: IPAddress, amount: Double)] {
        clients.map { ($0.address, $0.amount - $0.inherited) }.sorted { $0.amount > $1.amount }
    }

    mutating func add(_ amount: Double, to address: IPAddress) {
        guard amount > 0 else { return }
        if let index = clients.firstIndex(where: { $0.address == address }) {
            clients[index].amount += amount
        } else if clients.count < Self.capacity {
            clients.append((address, amount, 0))
        } else if let smallest = clients.indices.min(by: { clients[$0].amount < clients[$1].amount }) {
            clients[smallest] = (address, clients[smallest].amount + amount, clients[smallest].amount)
        }
    }
}
