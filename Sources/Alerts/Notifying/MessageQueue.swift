import WeirPlatform

/// The messages that wait for one notifier, oldest first.
struct MessageQueue {
    /// What one evaluation had to say.
    struct Message {
        /// It rises from each message to the next, also across restarts.
        let number: Int
        /// The name of its `AlertSource`.
        let source: String
        var alerts: [Alert]
    }

    static let maxMessages = 100
    static let maxAlerts = 10_000

    private(set) var messages: [Message] = []
    /// The number of the last message that left the queue.
    private(set) var settledNumber = 0
    /// By source, when its firing alerts were last all told.
    var remindedAt: [String: Int64] = [:]

    init() {}

    /// Returns how many alerts it dropped to make room.
    mutating func append(_ alerts: [Alert], from source: String) -> Int {
        messages.append(
            Message(number: (messages.last?.number ?? settledNumber) + 1, source: source, alerts: alerts))
        guard messages.count > Self.maxMessages || alertCount > Self.maxAlerts else { return 0 }
        // The first message may be on its way, so it stays as it is. Of the rest, the largest source pays.
        let sizes = Dictionary(
            messages.dropFirst().map { ($0.source, messages.count > Self.maxMessages ? 1 : $0.alerts.count) },
            uniquingKeysWith: +)
        guard let largest = sizes.max(by: { ($0.value, $0.key) < ($1.value, $1.key) })?.key else { return 0 }
        return condense(largest)
    }

    /// Removes the messages up to this one, which were delivered or set aside.
    mutating func settle(through number: Int) {
        messages.removeAll { $0.number <= number }
        settledNumber = max(settledNumber, number)
    }

    private var alertCount: Int { messages.reduce(0) { $0 + $1.alerts.count } }

    /// Replaces a source's messages with one that has each alert's latest state. Those that fire are bounded by
    /// `max_groups`. Groups that come and go could resolve without end, so only a fair choice of those is kept.
    private mutating func condense(_ source: String) -> Int {
        let own = messages.dropFirst().filter { $0.source == source }
        guard var last = own.last else { return 0 }
        var seen: Set<UInt64> = []
        let newestFirst = own.flatMap(\.alerts).reversed().filter { seen.insert($0.fingerprint).inserted }
        let resolved = newestFirst.filter { $0.endsAt != nil }.inTurns(of: \.token)
        let kept = resolved.prefix(Self.maxAlerts / 2)
        last.alerts = newestFirst.filter { $0.endsAt == nil } + kept
        messages =
            [messages[0]]
            + messages.dropFirst().compactMap {
                $0.source != source ? $0 : $0.number == last.number ? last : nil
            }
        return resolved.count - kept.count
    }

    func encode(to writer: inout ByteWriter) {
        writer.count(settledNumber)
        writer.list(messages) { writer, message in
            writer.count(message.number)
            writer.string(message.source)
            writer.list(message.alerts) { $1.encode(to: &$0) }
        }
        writer.list(remindedAt.sorted { $0.key < $1.key }) { writer, entry in
            writer.string(entry.key)
            writer.signed(entry.value)
        }
    }

    init(from reader: inout ByteReader) throws(MalformedBytes) {
        settledNumber = try reader.count()
        messages = try reader.list {
            Message(
                number: try $0.count(), source: try $0.string(), alerts: try $0.list { try Alert(from: &$0) })
        }
        remindedAt = Dictionary(try reader.list { (try $0.string(), try $0.signed()) }) { $1 }
    }
}
