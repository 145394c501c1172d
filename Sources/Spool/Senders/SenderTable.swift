/// The lines that a hub has had from one token's senders.
///
/// It holds exact ranges and not just the highest number, so a line that never arrived is never taken for a
/// repeat, whatever an edge has dropped or the hub has lost. Forgetting can therefore only cause a duplicate.
public struct SenderTable: Sendable {
    /// At least this many are remembered: those that wrote most recently.
    public static let maxSenders = 100_000
    /// A sender needs one run, and two more for each place at which lines were refused.
    public static let maxRuns = 1_000_000
    /// A run that belongs further back than this is not remembered, as inserting it would move all the others.
    private static let maxInsertionDepth = 256

    private struct Sender {
        /// In order.
        var runs: [Receipt.Run] = []
        var acceptedAtSeconds: UInt32 = 0
        var lastUse = 0

        /// The index of the first run that ends after `number`.
        func index(after number: Int) -> Int {
            var (low, high) = (0, runs.count)
            while low < high {
                let middle = (low + high) / 2
                if runs[middle].numbers.upperBound > number { high = middle } else { low = middle + 1 }
            }
            return low
        }

        /// A line that is already known keeps its fate, so a receipt can be added twice. Returns how many more
        /// runs there are.
        mutating func add(_ receipt: Receipt, use: Int) -> Int {
            let before = runs.count
            (acceptedAtSeconds, lastUse) = (max(acceptedAtSeconds, receipt.acceptedAtSeconds), use)
            for run in receipt.runs {
                var start = run.numbers.lowerBound
                while start < run.numbers.upperBound {
                    let index = index(after: start)
                    let next = index < runs.count ? runs[index].numbers : Int.max..<Int.max
                    let end = min(next.lowerBound, run.numbers.upperBound)
                    if start < end, runs.count - index <= SenderTable.maxInsertionDepth {
                        insert(Receipt.Run(start..<end, refusal: run.refusal), at: index)
                    }
                    start = next.upperBound
                }
            }
            return runs.count - before
        }

        private mutating func insert(_ run: Receipt.Run, at index: Int) {
            runs.insert(run, at: index)
            for right in [index + 1, index] where right > 0 && right < runs.count {
                let (earlier, later) = (runs[right - 1], runs[right])
                guard earlier.refusal == later.refusal, earlier.numbers.upperBound == later.numbers.lowerBound
                else { continue }
                runs[right - 1].numbers = earlier.numbers.lowerBound..<later.numbers.upperBound
                runs.remove(at: right)
            }
        }
    }

    private let limits: (senders: Int, runs: Int)
    private var senders: [UInt64: Sender] = [:]
    private var uses = 0
    /// No forgotten sender began later than this, by its own clock.
    private var forgottenUpToSeconds: UInt32?
    private(set) var runCount = 0

    init(maxSenders: Int = Self.maxSenders, maxRuns: Int = Self.maxRuns) { limits = (maxSenders, maxRuns) }

    var senderCount: Int { senders.count }

    func recall(_ numbers: Range<Int>, of id: UInt64, acceptedAtSeconds: UInt32) -> Recollection {
        guard let sender = senders[id], let last = sender.runs.last else {
            let mayBeForgotten = forgottenUpToSeconds.map { acceptedAtSeconds <= $0 } ?? false
            return Recollection(isUncertain: numbers.lowerBound > 0 || mayBeForgotten)
        }
        let runs = sender.runs[sender.index(after: numbers.lowerBound)...]
            .prefix { $0.numbers.lowerBound < numbers.upperBound }
            .map { Receipt.Run($0.numbers.clamped(to: numbers), refusal: $0.refusal) }
        let passed = numbers.clamped(to: 0..<last.numbers.upperBound)
        return Recollection(runs: runs, isUncertain: runs.reduce(0) { $0 + $1.numbers.count } < passed.count)
    }

    /// Whether the fate of any of the receipt's lines is known already.
    func overlaps(_ receipt: Receipt) -> Bool {
        guard let sender = senders[receipt.sender], let first = receipt.runs.first,
            let last = receipt.runs.last
        else { return false }
        let index = sender.index(after: first.numbers.lowerBound)
        return index < sender.runs.count && sender.runs[index].numbers.lowerBound < last.numbers.upperBound
    }

    mutating func add(_ receipt: Receipt) {
        guard !receipt.runs.isEmpty else { return noteForgotten(upTo: receipt.acceptedAtSeconds) }
        uses += 1
        runCount += senders[receipt.sender, default: Sender()].add(receipt, use: uses)
        // Both are done in bulk, since each looks at every sender.
        if senders.count > limits.senders + limits.senders / 8 { forgetIdleSenders() }
        if runCount > limits.runs + limits.runs / 8 { forgetOldRuns() }
    }

    /// Receipts that make the same table again.
    func receipts(token: String) -> [Receipt] {
        let horizon = forgottenUpToSeconds.map {
            Receipt(token: token, sender: 0, acceptedAtSeconds: $0, runs: [])
        }
        return (horizon.map { [$0] } ?? [])
            + idlestFirst.map {
                Receipt(token: token, sender: $0, acceptedAtSeconds: $1.acceptedAtSeconds, runs: $1.runs)
            }
    }

    private var idlestFirst: [(key: UInt64, value: Sender)] {
        senders.sorted { $0.value.lastUse < $1.value.lastUse }
    }

    private mutating func noteForgotten(upTo seconds: UInt32) {
        forgottenUpToSeconds = max(forgottenUpToSeconds ?? 0, seconds)
    }

    private mutating func forgetIdleSenders() {
        for (id, sender) in idlestFirst.dropLast(limits.senders) {
            senders[id] = nil
            runCount -= sender.runs.count
            noteForgotten(upTo: sender.acceptedAtSeconds)
        }
    }

    /// The senders with the most runs lose their oldest, down to an equal share.
    private mutating func forgetOldRuns() {
        var (room, others) = (limits.runs, senders.count)
        for count in senders.values.map(\.runs.count).sorted() where count * others <= room {
            (room, others) = (room - count, others - 1)
        }
        let share = max(room / max(others, 1), 1)
        for (id, sender) in senders.filter({ $0.value.runs.count > share }) {
            senders[id]?.runs = Array(sender.runs.suffix(share))
            runCount -= sender.runs.count - share
        }
    }
}
