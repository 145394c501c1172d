/// Gets a batch's good lines stored, in order, and finds the ones that the upstream will never take.
///
/// The batch is a row of pieces, each sent once the one before is settled. When a piece is refused,
/// the lines that the refusal points to are tried apart from the rest. Those trials may store lines
/// out of order, so what is left of the piece is always sent again afterwards, which puts that right.
struct Search {
    private struct Piece {
        var lines: [Int]
        /// It was refused before, and no line has been found to blame since.
        var wasRefused = false
    }

    private struct Trial {
        var lines: [Int]
        /// If set, one line stands for all of these, when it is refused with the same clue.
        var represents: (lines: [Int], clue: LineRefusal.Clue)?
    }

    let lines: BatchLines
    /// The next is last.
    private var pieces: [Piece]
    private var trials: [Trial] = []
    /// Each refused line's reason.
    private(set) var refused: [Int: String] = [:]

    init(_ lines: BatchLines) {
        self.lines = lines
        pieces = lines.count > 0 ? [Piece(lines: Array(0..<lines.count))] : []
    }

    var isFinished: Bool { pieces.isEmpty }

    /// The lines to send now. The calls below tell what became of them.
    var current: [Int] { trials.last?.lines ?? pieces.last?.lines ?? [] }
    var currentBytes: Int { current.reduce(0) { $0 + lines.bytes(of: $1) } }

    mutating func fit(within bytes: Int) {
        while current.count > 1, currentBytes > bytes { halve() }
    }

    mutating func stored() {
        if trials.popLast() == nil { _ = pieces.popLast() }
        tidy()
    }

    mutating func giveUp(_ words: String) {
        condemn(pieces.flatMap(\.lines).filter { refused[$0] == nil }, words)
        tidy()
    }

    mutating func halve() {
        let sent = current
        guard sent.count > 1 else { return }
        let halves = [Array(sent[(sent.count / 2)...]), Array(sent[..<(sent.count / 2)])]
        if trials.popLast() != nil {
            trials += halves.map { Trial(lines: $0) }
        } else {
            pieces = pieces.dropLast() + halves.map { Piece(lines: $0) }
        }
    }

    mutating func refuse(_ refusal: LineRefusal) {
        defer { tidy() }
        let sent = current
        if let represented = trials.last?.represents, represented.clue == refusal.clue {
            return condemn(represented.lines, refusal.words)
        }
        if condemnNamedLines(of: sent, by: refusal.clue) { return }
        // A count proves nothing unless it is the whole piece.
        if sent.count == 1 || refusal.dropped == sent.count { return condemn(sent, refusal.words) }

        if trials.popLast() != nil {
            trials += splitByTime(sent).map { Trial(lines: $0) }
        } else if let piece = pieces.indices.last, !pieces[piece].wasRefused,
            let first = firstTrials(of: sent, after: refusal)
        {
            pieces[piece].wasRefused = true
            trials = first
        } else {
            halve()
        }
    }

    /// Nil if the refusal gives nothing to go by. No trials means to send the piece again as it is.
    private func firstTrials(of sent: [Int], after refusal: LineRefusal) -> [Trial]? {
        switch refusal.clue {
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
            guard let dropped = refusal.dropped, dropped > 0, dropped < sent.count else {
                return splitByTime(sent).map { Trial(lines: $0) }
            }
            return [Trial(lines: byTime(sent).prefix(dropped).map(\.line).sorted())]
        case .around(let line):
            return (1...sent.count).contains(line) ? [Trial(lines: [sent[line - 1]])] : nil
        case .numbered, .quoted:
            return nil
        case nil:
            // Two types within a shard's first write: 1.6 says no more than this, but does the next time.
            return refusal.words == "field type conflict" ? [] : nil
        }
    }

    private mutating func condemnNamedLines(of sent: [Int], by clue: LineRefusal.Clue?) -> Bool {
        let before = refused.count
        switch clue {
        case .numbered(let errors):
            for error in errors where (1...sent.count).contains(error.lineNumber) {
                let line = sent[error.lineNumber - 1]
                // The excerpt guards against a server that counts lines in another way.
                let excerpt = (error.originalLine ?? "").utf8.prefix { $0 < 0x80 }
                if lines.asSent([line]).starts(with: excerpt) { refused[line] = error.errorMessage }
            }
        case .quoted(let reasons):
            for line in sent { refused[line] = reasons[Array(lines.asSent([line]).dropLast())] }
        default:
            break
        }
        return refused.count > before
    }

    private mutating func condemn(_ condemned: [Int], _ words: String) {
        for line in condemned { refused[line] = words }
    }

    /// Takes the condemned lines out of whatever is to be sent next.
    private mutating func tidy() {
        while var trial = trials.popLast() {
            trial.lines.removeAll { refused[$0] != nil }
            if !trial.lines.isEmpty { return trials.append(trial) }
        }
        while let piece = pieces.popLast() {
            let left = piece.lines.filter { refused[$0] == nil }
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
