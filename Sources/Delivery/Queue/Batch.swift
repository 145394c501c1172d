import WeirCompression
import WeirHub
import WeirPlatform
import WeirSpool

/// Sections on their way to one bucket. They are counted all at once, when the last line is settled.
final class Batch {
    enum Origin {
        /// The queue's oldest loaded sections.
        case mainLog
        case sideLogs(SideLogs.Prefix)
    }

    /// How much one request may hold.
    struct Limit {
        var textBytes: Int
        var points = Int.max
    }

    /// Says of one section after another whether it still fits. The first always does.
    ///
    /// (As a closure that holds the sums, Swift 6.3 optimises this to "always".)
    struct Room {
        private let limit: Limit
        private var bytes = 0
        private var points = 0

        init(within limit: Limit) { self.limit = limit }

        mutating func takes(_ section: Section) -> Bool {
            let isFirst = points == 0
            bytes += section.run.textBytes
            points += section.points
            return isFirst || (bytes <= limit.textBytes && points <= limit.points)
        }
    }

    private enum Stage {
        /// It goes in one request, in the compressed form that the spool has.
        case whole
        case storedWhole
        case lineByLine(RejectedLineSearch)
    }

    private static let maxLetterBytes = 256 << 10

    let origin: Origin
    let sections: [Section]
    private let signsUnsigned: Bool
    private var stage = Stage.whole

    init(_ sections: [Section], from origin: Origin, signsUnsigned: Bool) {
        (self.sections, self.origin) = (sections, origin)
        self.signsUnsigned = signsUnsigned && sections.contains(where: \.hasUnsigned)
    }

    /// Nil unless the batch has been taken apart.
    var search: RejectedLineSearch? { if case .lineByLine(let search) = stage { search } else { nil } }

    var isFinished: Bool {
        switch stage {
        case .whole: sections.isEmpty
        case .storedWhole: true
        case .lineByLine(let search): search.isFinished
        }
    }

    /// The lines of the next request, or of the one in flight.
    var currentPoints: Int { search?.currentPoints ?? sections.points }
    var currentBytes: Int { search?.currentBytes ?? sections.reduce(0) { $0 + $1.run.textBytes } }
    var deliveredPoints: Int { search.map { $0.lines.count - $0.rejected.count } ?? sections.points }

    var currentManifest: Manifest {
        var manifest = Manifest()
        func add(_ lines: Range<Int>, bytes: Int, of section: Section) {
            guard let first = section.firstLine else { return }
            manifest.append(
                LineSpan(
                    sender: first.sender,
                    numbers: first.number + lines.lowerBound..<first.number + lines.upperBound,
                    bytes: bytes, acceptedAtSeconds: UInt32(clamping: section.acceptedAt / 1_000_000_000)))
        }
        guard let search else {
            for section in sections { add(0..<section.points, bytes: section.run.textBytes, of: section) }
            return manifest
        }
        let lines = search.lines
        for line in search.currentLines {
            let index = lines.indexInSection(of: line)
            add(index..<index + 1, bytes: lines.bytes(of: line), of: sections[lines.section(of: line)])
        }
        return manifest
    }

    /// The memory that its queue's loaded sections do not already account for.
    var ownMemoryBytes: Int {
        if case .mainLog = origin { 0 } else { sections.reduce(0) { $0 + $1.memoryBytes } }
    }

    func exceeds(_ limit: Limit) -> Bool {
        currentPoints > 1 && (currentBytes > limit.textBytes || currentPoints > limit.points)
    }

    func nextPayload(within limit: Limit) -> Payload {
        while exceeds(limit) { takenApart().halve() }
        if let search { return .text(search.currentText) }
        guard signsUnsigned else { return .compressed(sections.map(\.run)) }
        let lines = BatchLines(sections, signsUnsigned: true)
        // Only a search keeps count of a section that could not be decompressed.
        return .text(
            lines.count == sections.points ? lines.asSent(0..<lines.count) : takenApart().currentText)
    }

    func stored() { if let search { search.stored() } else { stage = .storedWhole } }

    func stored(except reasons: [Int: String]) {
        let isWhole = search == nil
        let search = takenApart()
        // With a section that cannot be decompressed, the indices are not those of these lines.
        if !isWhole || search.lines.count == sections.points { search.stored(except: reasons) }
    }

    @discardableResult
    func takenApart() -> RejectedLineSearch {
        let search = search ?? RejectedLineSearch(BatchLines(sections, signsUnsigned: signsUnsigned))
        stage = .lineByLine(search)
        return search
    }

    /// The rejected lines, as a letter for each token, bucket and reason.
    func deadLetters(at now: Int64) -> [(section: Section, reason: String)] {
        guard let search, !search.rejected.isEmpty else { return [] }
        struct Heading: Hashable {
            let source: Source
            let reason: String
        }
        var letters: [(heading: Heading, lines: [Int], bytes: Int)] = []
        var open: [Heading: Int] = [:]
        for (line, reason) in search.rejected.sorted(by: { $0.key < $1.key }) {
            let heading = Heading(source: sections[search.lines.section(of: line)].source, reason: reason)
            if open[heading].map({ letters[$0].bytes >= Self.maxLetterBytes }) ?? true {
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
                source: heading.source, points: lines.count, acceptedAt: now,
                run: deflater.compress(text.span))
            section.hasUnsigned = sections.contains(where: \.hasUnsigned)
            return (section, heading.reason)
        }
    }
}

extension Sequence<Section> {
    var points: Int { reduce(0) { $0 + $1.points } }
}
