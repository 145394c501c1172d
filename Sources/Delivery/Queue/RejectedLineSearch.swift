import WeirPlatform

/// Gets a batch's good lines stored, in order, and finds the ones that the upstream will never take.
///
/// The batch is a sequence of pieces, each sent once the one before is settled. When a piece is rejected,
/// the lines that the rejection points to are tried apart from the rest, or else the piece is bisected. Trials
/// may store lines out of order, so what is left of the piece is always sent again afterwards.
final class RejectedLineSearch {
    private struct Piece {
        var lines: [Int]
        /// It was rejected before, and no line has been found to blame since.
        var wasRejected = false
    }

    private struct Trial {
        var lines: [Int]
        /// If set, one line stands for all of these, when it is rejected with the same clue.
        var represents: (lines: [Int], clue: UpstreamRejection.Clue)?
    }

    /// What is sent next, in order of precedence.
    private enum Step {
        case recheck(Int)
        case witness([UInt8])
        case lines([Int])
    }

    let lines: BatchLines
    /// Each rejected line's reason.
    private(set) var rejected: [Int: String] = [:]
    /// The next is last.
    private var pieces: [Piece]
    private var trials: [Trial] = []
    private var evidence = Evidence()
    private var lastRejection: (message: String, isForSize: Bool)?

    init(_ lines: BatchLines) {
        self.lines = lines
        pieces = lines.count > 0 ? [Piece(lines: Array(0..<lines.count))] : []
    }

    var isFinished: Bool { pieces.isEmpty && evidence.isSettled }
    var hasMetRejection: Bool { lastRejection != nil }
    /// `seekWitness` must be called before the next request.
    var needsWitness: Bool { evidence.needsCandidates(isOutOfLines: pieces.isEmpty) }
    /// Set when no line can be found that the upstream takes. The search cannot go on.
    var unprovenRejection: String? { evidence.hasRunOutOfCandidates ? lastRejection?.message : nil }

    private var step: Step {
        evidence.recheck.map(Step.recheck) ?? evidence.candidate.map(Step.witness)
            ?? .lines(trials.last?.lines ?? pieces.last?.lines ?? [])
    }

    /// What to send now. `stored` or `reject` then tells what became of it.
    var currentText: [UInt8] {
        switch step {
        case .recheck(let line): lines.asSent([line])
        case .witness(let text): text
        case .lines(let some): lines.asSent(some)
        }
    }

    /// None for a witness.
    var currentLines: [Int] {
        switch step {
        case .recheck(let line): [line]
        case .witness: []
        case .lines(let some): some
        }
    }

    var currentPoints: Int { if case .lines(let some) = step { some.count } else { 1 } }

    var currentBytes: Int {
        if case .lines(let some) = step {
            some.reduce(0) { $0 + lines.bytes(of: $1) }
        } else {
            currentText.count
        }
    }

    func stored() {
        switch step {
        case .recheck(let line):
            // It was taken after all, so the later lines go again, and overwrite it where they should.
            (evidence, trials) = (Evidence(), [])
            evidence.noteStored(lines.asSent([line]))
            pieces = [Piece(lines: Array(line + 1..<lines.count))]
        case .witness(let text):
            evidence.noteStored(text)
        case .lines(let some):
            evidence.noteStored(lines.asSent(some.suffix(1)))
            if trials.popLast() == nil { _ = pieces.popLast() }
        }
        skipRejectedLines()
    }

    /// For an upstream that names every line that it rejects, and stores the others.
    func stored(except reasons: [Int: String]) {
        let sent = currentLines
        for (index, reason) in reasons where sent.indices.contains(index) { rejected[sent[index]] = reason }
        stored()
    }

    func halve() {
        guard case .lines(let sent) = step, sent.count > 1 else { return }
        let halves = [Array(sent[(sent.count / 2)...]), Array(sent[..<(sent.count / 2)])]
        if trials.popLast() != nil {
            trials += halves.map { Trial(lines: $0) }
        } else {
            pieces.removeLast()
            pieces += halves.map { Piece(lines: $0) }
        }
    }

    /// `isForSize` means that one line was too large, though an empty write was not.
    func reject(_ rejection: UpstreamRejection, isForSize: Bool) {
        lastRejection = (rejection.message, isForSize)
        switch step {
        case .recheck(let line):
            evidence.recheckWasRejected()
            markRejected([line], rejection.message)
        case .witness:
            evidence.candidateWasRejected()
        case .lines(let sent) where rejection.isAboutData:
            narrowDown(sent, after: rejection)
        case .lines where !trials.isEmpty:
            // Trials rest on what a known message said, and this one says nothing.
            trials = []
        case .lines(let sent):
            evidence.noteRejection(ofSuspect: sent.count == 1 ? sent.first : nil)
            if sent.count == 1 { pieces.removeLast() } else { halve() }
        }
        skipRejectedLines()
    }

    /// Chooses lines to try as a witness: one that was stored before, or else some from this batch and later ones.
    func seekWitness(alsoAmong later: BatchLines, using random: inout SeededRandom) {
        if let known = evidence.lastStored { return evidence.offer([known]) }
        if lastRejection?.isForSize == true { return evidence.offer([[UInt8(ascii: "\n")]]) }
        func sample(_ some: [Int], of text: BatchLines) -> [[UInt8]] {
            let chosen = Set(some.suffix(1) + (0..<3).compactMap { _ in some.randomElement(using: &random) })
            return chosen.sorted(by: >).map { text.asSent([$0]) }
        }
        let suspects = Set(evidence.suspects.map { lines.asSent([$0]) })
        let untried = pieces.reversed().flatMap(\.lines).filter { rejected[$0] == nil }
        let candidates = sample(untried, of: lines) + sample(Array(0..<later.count), of: later)
        evidence.offer(candidates.filter { !suspects.contains($0) })
    }

    func expireEvidence() { evidence.expire() }

    private func narrowDown(_ sent: [Int], after rejection: UpstreamRejection) {
        if let represented = trials.last?.represents, represented.clue == rejection.clue {
            return markRejected(represented.lines, rejection.message)
        }
        if case .lines(let reasons) = rejection.clue, reasons.keys.contains(where: sent.indices.contains) {
            for (index, reason) in reasons where sent.indices.contains(index) {
                rejected[sent[index]] = reason
            }
            return
        }
        // A count proves nothing unless it is the whole piece.
        if sent.count == 1 || rejection.dropped == sent.count { return markRejected(sent, rejection.message) }

        if trials.popLast() != nil {
            trials += splitByTime(sent).map { Trial(lines: $0) }
        } else if let piece = pieces.indices.last, !pieces[piece].wasRejected,
            let first = firstTrials(of: sent, after: rejection)
        {
            pieces[piece].wasRejected = true
            trials = first
        } else {
            halve()
        }
    }

    /// Nil if the rejection gives nothing to go by. No trials means to send the piece again as it is.
    private func firstTrials(of sent: [Int], after rejection: UpstreamRejection) -> [Trial]? {
        switch rejection.clue {
        case .typeConflict(let measurement, let field, let type):
            guard let suspects = lines.giving(field, type, among: sent)[measurement] else { return nil }
            return (suspects.count < sent.count ? [suspects] : splitByTime(sent)).map { Trial(lines: $0) }
        case .columnConflict(let field, let type):
            return lines.giving(field, type, among: sent).values.sorted { $1.lexicographicallyPrecedes($0) }
                .map {
                    Trial(
                        lines: Array($0.prefix(1)),
                        represents: ($0, .columnConflict(field: field, type: type)))
                }
        case .tooOld:
            guard let dropped = rejection.dropped, dropped > 0, dropped < sent.count else {
                return splitByTime(sent).map { Trial(lines: $0) }
            }
            return [Trial(lines: byTime(sent).prefix(dropped).map(\.line).sorted())]
        case .around(let index):
            return sent.indices.contains(index) ? [Trial(lines: [sent[index]])] : nil
        case .askAgain:
            return []
        case .lines, nil:
            return nil
        }
    }

    private func markRejected(_ some: [Int], _ message: String) {
        for line in some { rejected[line] = message }
    }

    /// Takes the rejected lines out of whatever is to be sent next.
    private func skipRejectedLines() {
        while var trial = trials.popLast() {
            trial.lines.removeAll { rejected[$0] != nil }
            if !trial.lines.isEmpty { return trials.append(trial) }
        }
        while let piece = pieces.popLast() {
            let left = piece.lines.filter { rejected[$0] == nil }
            if !left.isEmpty {
                return pieces.append(left.count < piece.lines.count ? Piece(lines: left) : piece)
            }
        }
    }

    private func byTime(_ some: [Int]) -> [(time: Int64, line: Int)] {
        zip(lines.timestamps(of: some), some).sorted { $0 < $1 }.map { (time: $0, line: $1) }
    }

    /// Two parts, cut where a shard is most likely to end: at a week's start, else a day's or an hour's.
    private func splitByTime(_ some: [Int]) -> [[Int]] {
        let ordered = byTime(some)
        let hour: Int64 = 3_600_000_000_000
        let middle = ordered.count / 2
        // InfluxDB's weeks start on Monday, three days before the epoch's Thursday.
        let cuts = [168, 24, 1].lazy.compactMap { (hours: Int64) in
            func shard(_ index: Int) -> Int64 { (ordered[index].time / hour + 72) / hours }
            return (1..<ordered.count).filter { shard($0 - 1) != shard($0) }.min {
                abs($0 - middle) < abs($1 - middle)
            }
        }
        let cut = cuts.first ?? middle
        return [ordered[cut...], ordered[..<cut]].map { $0.map(\.line).sorted() }
    }
}
