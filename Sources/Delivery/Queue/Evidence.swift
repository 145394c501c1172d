/// Decides whether lines that were rejected with an unknown message are to blame, or the server is in trouble.
///
/// Such a line is only a suspect. It is blamed when it is rejected again after another line of its bucket has
/// been stored. That other line is the witness.
struct Evidence {
    /// Bisecting any batch reaches a single line in fewer requests than this.
    private static let maxRejectionsInARow = 24

    /// In order. They wait for a witness.
    private(set) var suspects: [Int] = []
    /// Suspects to send again now that there is a witness. The next is last.
    private var rechecks: [Int] = []
    /// Lines to try as a witness. The next is last. Nil until some are needed and given.
    private var candidates: [[UInt8]]?
    /// The line that was stored last. Sending it again overwrites nothing newer.
    private(set) var lastStored: [UInt8]?
    private var rejectionsInARow = 0

    var isSettled: Bool { suspects.isEmpty && rechecks.isEmpty }
    var recheck: Int? { rechecks.last }
    var candidate: [UInt8]? { candidates?.last }
    var hasRunOutOfCandidates: Bool { candidates?.isEmpty == true }

    /// A stored piece is a witness that costs no request, so bisecting goes on for a while without one.
    func needsCandidates(isOutOfLines: Bool) -> Bool {
        candidates == nil && !suspects.isEmpty
            && (isOutOfLines || rejectionsInARow >= Self.maxRejectionsInARow)
    }

    /// In the order in which to try them.
    mutating func offer(_ lines: [[UInt8]]) { candidates = lines.reversed() }

    mutating func noteRejection(ofSuspect line: Int?) {
        rejectionsInARow += 1
        if let line { suspects.append(line) }
    }

    mutating func candidateWasRejected() { _ = candidates?.popLast() }

    mutating func noteStored(_ line: [UInt8]) {
        rechecks = (rechecks + suspects).sorted(by: >)
        (suspects, candidates, lastStored, rejectionsInARow) = ([], nil, line, 0)
    }

    mutating func recheckWasRejected() { rechecks.removeLast() }

    /// After a failure, the server may have started to reject everything.
    mutating func expire() {
        (suspects, rechecks, candidates) = ((suspects + rechecks).sorted(), [], nil)
    }
}
