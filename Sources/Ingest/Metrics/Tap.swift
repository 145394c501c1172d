import Synchronization
import WeirLineProtocol
import WeirPlatform
import WeirSpool

/// A live sample of one token's lines, for as long as this is kept. Between two calls of `take` it keeps
/// only the first few, so a busy token costs no more to watch than a quiet one.
public final class Tap: Sendable {
    public struct Sample: Equatable, Sendable {
        private static let maxLineBytes = 2 << 10

        public let wallNanoseconds: Int64
        /// The start of the line, as it was stored or, if refused, as it came. Nil for a whole request.
        public let line: String?
        /// Why it was refused, or nil if it was stored.
        public let refusal: String?
        /// Where a stored line went, if transforms had a say in that.
        public private(set) var route: Route?
        /// The transform that dropped the line.
        public private(set) var filteredBy: String?

        init(wallNanoseconds: Int64, line: String?, refusal: String?) {
            self.wallNanoseconds = wallNanoseconds
            self.line = line.map { String(decoding: $0.utf8.prefix(Self.maxLineBytes), as: UTF8.self) }
            self.refusal = refusal
        }

        /// The first stored and dropped lines of a write, with a share for each of its destinations.
        static func of(_ results: WriteResults, limit: Int, at wall: Int64) -> [Sample] {
            let share = max(1, limit / max(1, results.outputs.count + (results.filtered > 0 ? 1 : 0)))
            let stored = results.outputs.prefix(limit).flatMap { output in
                finishedLines(in: output.text, limit: share).map { line in
                    var sample = Sample(wallNanoseconds: wall, line: line, refusal: nil)
                    if results.transformed != nil { sample.route = output.route }
                    return sample
                }
            }
            let dropped = (results.transformed?.droppedLines ?? []).map { dropped in
                var sample = Sample(wallNanoseconds: wall, line: dropped.excerpt, refusal: nil)
                sample.filteredBy = dropped.transform
                return sample
            }
            return Array((stored + dropped).prefix(limit))
        }
    }

    private let list: TapList
    private let number: Int

    init(on list: TapList) {
        self.list = list
        number = list.open()
    }

    deinit { list.close(number) }

    /// The samples since the last call.
    public func take() -> [Sample] { list.take(number) }
}

/// The open taps of one token.
final class TapList: Sendable {
    private static let maxSamples = 20

    private let samplesByTap = Locked<[Int: [Tap.Sample]]>([:])
    private let tapsOpened = Atomic(0)
    /// How many more samples the emptiest tap wants. While it is 0, writes take no lock.
    private let room = Atomic(0)

    var isWatched: Bool { room.load(ordering: .relaxed) > 0 }

    /// `makeSamples` is called only if some tap wants any, and is told how many.
    func offer(_ makeSamples: (_ room: Int) -> [Tap.Sample]) {
        let wanted = room.load(ordering: .relaxed)
        guard wanted > 0 else { return }
        let samples = makeSamples(wanted)
        change { $0 = $0.mapValues { Array(($0 + samples).prefix(Self.maxSamples)) } }
    }

    fileprivate func open() -> Int {
        let number = tapsOpened.add(1, ordering: .relaxed).newValue
        change { $0[number] = [] }
        return number
    }

    fileprivate func take(_ number: Int) -> [Tap.Sample] {
        var taken: [Tap.Sample]?
        change { taken = $0.updateValue([], forKey: number) }
        return taken ?? []
    }

    fileprivate func close(_ number: Int) { change { $0[number] = nil } }

    private func change(_ body: (inout [Int: [Tap.Sample]]) -> Void) {
        samplesByTap.withLock { taps in
            body(&taps)
            room.store(taps.values.map { Self.maxSamples - $0.count }.max() ?? 0, ordering: .relaxed)
        }
    }
}
