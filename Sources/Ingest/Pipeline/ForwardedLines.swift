import WeirHub
import WeirLineProtocol
import WeirSpool

/// The fate of each line of a write from an edge: what the hub remembers of the repeated ones, and what the
/// pipeline makes of the new ones.
///
/// A line is judged only once. Rules such as `max_age` and `max_series` may say otherwise the second time, and
/// the line would end up both stored here and a dead letter at the edge, or neither.
final class ForwardedLines {
    /// Consecutive new lines of one sender.
    private struct Piece {
        let span: LineSpan
        let numbers: Range<Int>
        let bytes: Range<Int>
        /// That of its first line, in the request.
        let index: Int
        var refused: [Receipt.Run] = []
    }

    /// The edge makes a dead letter for each reason, so lines beyond this many share one for their cause.
    private static let maxMessages = 16

    /// Lines that the hub had stored or refused before.
    private(set) var repeatedLines = 0
    /// New lines that it may have had before without remembering them.
    private(set) var uncertainLines = 0
    private var pieces: [Piece] = []
    private var linesByReason: [String: [Int]] = [:]
    private var refusedLines = 0
    /// The first line that a refusal can still be about.
    private var cursor = (piece: 0, line: 0, offset: 0)

    /// The manifest's lines are in `body` from `start` on.
    init(_ manifest: Manifest, in body: Span<UInt8>, from start: Int, recall: (LineSpan) -> Recollection) {
        var (index, offset) = (0, start)
        var newSenders: Set<UInt64> = []
        for span in manifest.spans {
            let known = recall(span)
            let repeated = known.runs.reduce(0) { $0 + $1.numbers.count }
            if span.numbers.lowerBound == 0, !known.isUncertain { newSenders.insert(span.sender) }
            if known.isUncertain, !newSenders.contains(span.sender) {
                uncertainLines += span.numbers.count - repeated
            }
            repeatedLines += repeated
            add(
                span, at: index, known: known.runs, in: body.extracting(first: offset + span.bytes),
                from: offset)
            (index, offset) = (index + span.numbers.count, offset + span.bytes)
        }
    }

    var newLines: Int { pieces.reduce(0) { $0 + $1.numbers.count } }

    /// Where the new lines are in the body.
    var newParts: [Range<Int>] {
        pieces.reduce(into: []) { parts, piece in
            if let last = parts.last, last.upperBound == piece.bytes.lowerBound {
                parts[parts.count - 1] = last.lowerBound..<piece.bytes.upperBound
            } else if !piece.bytes.isEmpty {
                parts.append(piece.bytes)
            }
        }
    }

    /// An allowance for the lists here, the receipts and the answer.
    var heldBytes: Int { pieces.count * 256 + refusedLines * 64 }

    var refusals: [HubAnswer.Refusal] {
        linesByReason.sorted { $0.key < $1.key }.map { HubAnswer.Refusal(reason: $0.key, lines: $0.value) }
    }

    /// Notes that the pipeline refused the line at `offset`, which is past any that it refused before.
    func refuse(lineAt offset: Int, in body: Span<UInt8>, cause: LineRejectionCause, message: () -> String) {
        while cursor.piece < pieces.count, pieces[cursor.piece].bytes.upperBound <= offset {
            cursor = (cursor.piece + 1, 0, 0)
        }
        guard cursor.piece < pieces.count else { return }
        let (numbers, start) = (pieces[cursor.piece].numbers, pieces[cursor.piece].bytes.lowerBound)
        cursor.offset = max(cursor.offset, start)
        guard cursor.offset <= offset else { return }
        while cursor.offset <= offset {
            (cursor.line, cursor.offset) = (cursor.line + 1, endOfFinishedLine(in: body, from: cursor.offset))
        }
        guard cursor.line <= numbers.count else { return }

        let number = numbers.lowerBound + cursor.line - 1
        pieces[cursor.piece].refused.append(Receipt.Run(number..<number + 1, refusal: cause.code))
        let reason = linesByReason.count < Self.maxMessages ? message() : cause.summary
        linesByReason[reason, default: []].append(pieces[cursor.piece].index + cursor.line - 1)
        refusedLines += 1
    }

    /// For a sealed write, whose answer must not quote it.
    func removeContent() {
        guard refusedLines > 0 else { return }
        linesByReason = [
            "the write is sealed, so only `weir tap` shows why": linesByReason.values.joined().sorted()
        ]
    }

    /// One for each piece, with every line of it.
    func receipts(token: String) -> [Receipt] {
        pieces.map { piece in
            var runs: [Receipt.Run] = []
            var next = piece.numbers.lowerBound
            for run in piece.refused {
                if next < run.numbers.lowerBound { runs.append(Receipt.Run(next..<run.numbers.lowerBound)) }
                next = run.numbers.upperBound
                if let last = runs.last, last.refusal == run.refusal {
                    runs[runs.count - 1].numbers = last.numbers.lowerBound..<next
                } else {
                    runs.append(run)
                }
            }
            if next < piece.numbers.upperBound { runs.append(Receipt.Run(next..<piece.numbers.upperBound)) }
            return Receipt(
                token: token, sender: piece.span.sender, acceptedAtSeconds: piece.span.acceptedAtSeconds,
                runs: runs)
        }
    }

    /// The span's lines are in `text` from `start` to its end, and the first has `index` in the request.
    private func add(
        _ span: LineSpan, at index: Int, known: [Receipt.Run], in text: Span<UInt8>, from start: Int
    ) {
        var (number, offset) = (span.numbers.lowerBound, start)
        let shift = index - number
        func pass(upTo end: Int, areNew: Bool) {
            let (numbers, first) = (number..<end, offset)
            // The usual span is all new or all known, and then no line has to be found.
            if end == span.numbers.upperBound { offset = text.count }
            for _ in numbers {
                guard offset < text.count else { break }
                offset = endOfFinishedLine(in: text, from: offset)
            }
            if areNew, !numbers.isEmpty {
                pieces.append(
                    Piece(span: span, numbers: numbers, bytes: first..<offset, index: number + shift))
            }
            number = end
        }
        for run in known {
            pass(upTo: run.numbers.lowerBound, areNew: true)
            pass(upTo: run.numbers.upperBound, areNew: false)
            guard run.refusal != 0 else { continue }
            let reason = LineRejectionCause(code: run.refusal)?.summary ?? "the hub refused this line earlier"
            linesByReason[reason, default: []] +=
                run.numbers.lowerBound + shift..<run.numbers.upperBound + shift
            refusedLines += run.numbers.count
        }
        pass(upTo: span.numbers.upperBound, areNew: true)
    }
}

extension LineRejectionCause {
    /// What a receipt stores.
    fileprivate var code: UInt8 { UInt8(rawValue + 1) }

    fileprivate init?(code: UInt8) { self.init(rawValue: Int(code) - 1) }

    /// A reason that is true of every line that a hub refuses for this cause.
    fileprivate var summary: String {
        switch self {
        case .syntax, .encoding: "the line is not valid line protocol"
        case .tooLong: "the line, or a name or a string in it, is too long"
        case .reservedName: "a tag or a field has a reserved name"
        case .timestampRange: "the timestamp is out of range"
        case .tooOld: "the timestamp is older than this token's max_age allows"
        case .tooNew: "the timestamp is further ahead than this token's max_future, or a rollup, allows"
        case .measurement: "this token may not write the measurement"
        case .schema: "a field does not fit the schema"
        case .maxSeries: "this would be a new series, and the token is at its max_series"
        case .noDestination: "no upstream takes the measurement in this bucket, raw or rolled up"
        case .bucket: "a transform routes this line to a bucket that it may not go to"
        }
    }
}
