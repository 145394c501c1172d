import WeirCompression
import WeirLineProtocol
import WeirPlatform
import WeirSpool

/// Sections on their way to one bucket. They are counted all at once, when the last line is settled,
/// so a batch can be given up at any moment and made again.
struct Batch {
    enum Source {
        /// The lane's oldest waiting sections.
        case waiting
        /// Side logs, with where each one's cursor will then stand, and the points lost to damage.
        case sides([Int: Cursor], lostPoints: Int)
    }

    let source: Source
    let sections: [Section]
    private let signsUnsigned: Bool
    /// Nil while the batch goes whole, in the compressed form that the spool has.
    private var search: Search?
    private var wasStoredWhole = false
    /// An empty write has passed since the last failure, so whatever is refused is refused for its lines.
    var isToBlame = false

    init(_ sections: [Section], from source: Source, signsUnsigned: Bool) {
        self.sections = sections
        self.source = source
        self.signsUnsigned = signsUnsigned && sections.contains(where: \.hasUnsigned)
    }

    var isFinished: Bool { search?.isFinished ?? (wasStoredWhole || sections.isEmpty) }
    var isUntouched: Bool { search == nil && !wasStoredWhole }
    var currentLineCount: Int { search?.current.count ?? sections.points }
    var currentBytes: Int { search?.currentBytes ?? sections.reduce(0) { $0 + $1.run.textBytes } }

    mutating func nextPayload(limitBytes: Int) -> Payload {
        if signsUnsigned || currentBytes > limitBytes { searching { $0.fit(within: limitBytes) } }
        guard let search else { return .compressed(sections.map(\.run)) }
        return .text(search.lines.asSent(search.current))
    }

    mutating func stored() {
        if search == nil { wasStoredWhole = true } else { search?.stored() }
    }

    @discardableResult
    mutating func searching<Result>(_ step: (inout Search) -> Result) -> Result {
        var current = search.take() ?? Search(BatchLines(sections, signsUnsigned: signsUnsigned))
        defer { search = current }
        return step(&current)
    }

    var deliveredPoints: Int { search.map { $0.lines.count - $0.refused.count } ?? sections.points }

    /// The refused lines, a letter for each bucket and reason.
    func letters(at now: Int64) -> [(section: Section, reason: String)] {
        guard let search, !search.refused.isEmpty else { return [] }
        struct Heading: Hashable {
            let bucket: Bucket
            let reason: String
        }
        var letters: [(heading: Heading, lines: [Int], bytes: Int)] = []
        var open: [Heading: Int] = [:]
        for (line, reason) in search.refused.sorted(by: { $0.key < $1.key }) {
            let heading = Heading(bucket: sections[search.lines.section(of: line)].bucket, reason: reason)
            if open[heading].map({ letters[$0].bytes >= 256 << 10 }) ?? true {
                open[heading] = letters.count
                letters.append((heading, [], 0))
            }
            let index = open[heading, default: 0]
            letters[index].lines.append(line)
            letters[index].bytes += search.lines.bytes(of: line)
        }
        let deflater = Deflater()
        return letters.map { heading, lines, _ in
            let text = search.lines.original(lines)
            var section = Section(
                bucket: heading.bucket, points: lines.count, acceptedAt: now,
                run: deflater.compress(text.span))
            section.hasUnsigned = sections.contains(where: \.hasUnsigned)
            return (section, heading.reason)
        }
    }
}

extension Sequence<Section> {
    var points: Int { reduce(0) { $0 + $1.points } }
}
