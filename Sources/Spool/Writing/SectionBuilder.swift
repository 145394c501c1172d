import LineProtocol
import Platform

/// Gathers the lines of many requests into few sections, keeping each bucket's order.
struct SectionBuilder {
    private struct Open {
        var route: Route
        var text: [UInt8]
        var points: Int
        var isRolledUp: Bool
        var hasUnsigned: Bool
    }

    /// Lines that go on raw and lines that do not are never of one measurement, so the two kinds
    /// need no order between them.
    private struct Lane: Hashable {
        let bucket: Bucket
        let goesRaw: Bool
    }

    /// An upstream's batch is made of whole sections, so they are kept well under its usual size.
    static let sectionBytes = 1 << 20
    /// Requests are joined up to this size. Beyond it they compress no better, and leave the CPU's cache.
    private static let joinedBytes = 256 << 10

    private var sections: [Open] = []
    private var newest: [Lane: Int] = [:]
    /// The text that is yet to be added.
    private var expectedBytes: Int

    /// The points that the rollup will take from these sections.
    private(set) var rollupPoints = 0

    init(expectedBytes: Int) { self.expectedBytes = expectedBytes }

    mutating func add(_ lines: Lines) {
        guard lines.points > 0 else { return }
        rollupPoints += lines.rollupPoints
        guard lines.text.count > Self.sectionBytes else {
            return add(lines.text, points: lines.points, of: lines)
        }
        var (start, end, points) = (0, 0, 0)
        while end < lines.text.count {
            end = endOfFinishedLine(in: lines.text.span, from: end)
            points += 1
            if end - start >= Self.sectionBytes || end == lines.text.count {
                add(Array(lines.text[start..<end]), points: points, of: lines)
                (start, points) = (end, 0)
            }
        }
    }

    private mutating func add(_ text: [UInt8], points: Int, of lines: Lines) {
        defer { expectedBytes -= text.count }
        let lane = Lane(bucket: lines.route.bucket, goesRaw: !lines.route.upstreams.isEmpty)
        // Most requests follow one for the same route, which spares hashing the bucket's name.
        let index = sections.last?.route == lines.route ? sections.count - 1 : newest[lane]
        guard let index, sections[index].route == lines.route,
            sections[index].text.count + text.count <= Self.joinedBytes
        else {
            newest[lane] = sections.count
            sections.append(
                Open(
                    route: lines.route, text: text, points: points, isRolledUp: lines.rollupPoints > 0,
                    hasUnsigned: lines.hasUnsigned))
            return
        }
        if index == sections.count - 1, newest.count == 1 {
            sections[index].text.reserveCapacity(
                min(sections[index].text.count + expectedBytes, Self.joinedBytes))
        }
        sections[index].text += text
        sections[index].points += points
        if lines.rollupPoints > 0 { sections[index].isRolledUp = true }
        if lines.hasUnsigned { sections[index].hasUnsigned = true }
    }

    func finish(acceptedAt: Int64, with deflater: Deflater) -> [Section] {
        sections.map { open in
            Section(
                bucket: open.route.bucket,
                consumers: open.route.upstreams.map(Consumer.upstream) + (open.isRolledUp ? [.rollup] : []),
                rules: open.route.rules, points: open.points, hasUnsigned: open.hasUnsigned,
                acceptedAt: acceptedAt,
                run: deflater.compress(open.text.span, isForSending: !open.route.upstreams.isEmpty),
                recentText: open.isRolledUp ? open.text : nil)
        }
    }
}
