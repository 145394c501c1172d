import WeirCompression
import WeirLineProtocol
import WeirPlatform

/// Gathers the lines of many requests into few sections, keeping each bucket's order.
struct SectionBuilder {
    /// Lines that go on raw and lines that do not are never of one measurement, so the two kinds
    /// need no order between them.
    private struct Lane: Hashable {
        let bucket: Bucket
        let goesRaw: Bool
    }

    /// An upstream's batch is made of whole sections, so they are kept well under its usual size.
    static let sectionBytes = 1 << 20

    private var sections: [Lines] = []
    private var newest: [Lane: Int] = [:]
    /// The text that is yet to be added.
    private var expectedBytes: Int

    /// The points that the rollup will take from these sections.
    private(set) var rollupPoints = 0

    init(expectedBytes: Int) { self.expectedBytes = expectedBytes }

    mutating func add(_ lines: Lines) {
        guard lines.points > 0 else { return }
        rollupPoints += lines.rollupPoints
        guard lines.textBytes > Self.sectionBytes else { return place(lines) }
        var (start, end, points) = (0, 0, 0)
        while end < lines.text.count {
            end = endOfFinishedLine(in: lines.text.span, from: end)
            points += 1
            guard end - start >= Self.sectionBytes || end == lines.text.count else { continue }
            // Of a section's share of the rollup's points, it matters only whether there may be any.
            place(
                Lines(
                    route: lines.route, text: Array(lines.text[start..<end]), points: points,
                    rollupPoints: min(lines.rollupPoints, points), hasUnsigned: lines.hasUnsigned))
            (start, points) = (end, 0)
        }
    }

    private mutating func place(_ lines: Lines) {
        defer { expectedBytes -= lines.textBytes }
        let lane = Lane(bucket: lines.route.bucket, goesRaw: !lines.route.upstreams.isEmpty)
        // Most requests follow one for the same route, which spares hashing the bucket's name.
        let index = sections.last?.route == lines.route ? sections.count - 1 : newest[lane]
        guard let index, sections[index].route == lines.route,
            max(sections[index].textBytes, lines.textBytes) < Lines.selfSufficientBytes
        else {
            newest[lane] = sections.count
            return sections.append(lines)
        }
        let room = newest.count == 1 ? sections[index].textBytes + expectedBytes : 0
        sections[index].join(lines, growingTo: min(room, 2 * Lines.selfSufficientBytes))
    }

    func finish(acceptedAt: Int64, with deflater: Deflater) -> [Section] {
        sections.map { $0.section(acceptedAt: acceptedAt, with: deflater) }
    }
}
