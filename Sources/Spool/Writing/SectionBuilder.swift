import WeirCompression
import WeirLineProtocol

/// Orders the lines of many requests into the sections of one record, keeping each bucket's order.
struct SectionBuilder {
    /// Lines that must stay in order. Those that are delivered raw and those that are only rolled up share no
    /// consumer that needs their order (see ingest's `LineOrder`), and different tokens' requests in one sync are simultaneous, so neither has an order.
    private struct Stream: Hashable {
        let bucket: Bucket
        let token: String
        let goesRaw: Bool
    }

    private var sections: [PendingSection] = []
    /// The index of each stream's last section, the only one that later lines may join.
    private var lastSection: [Stream: Int] = [:]
    /// The size of the text that is yet to be added.
    private var expectedBytes: Int

    /// The points that the rollup will take from these sections.
    private(set) var rollupPoints = 0

    init(expectedBytes: Int) { self.expectedBytes = expectedBytes }

    mutating func add(_ lines: PendingSection) {
        guard lines.points > 0 else { return }
        rollupPoints += lines.rollupPoints
        lines.split { place($0) }
    }

    func finish(acceptedAt: Int64, with deflater: Deflater) -> [Section] {
        sections.map { $0.section(acceptedAt: acceptedAt, with: deflater) }
    }

    private mutating func place(_ lines: PendingSection) {
        defer { expectedBytes -= lines.textBytes }
        let stream = Stream(
            bucket: lines.route.bucket, token: lines.route.token, goesRaw: !lines.route.upstreams.isEmpty)
        // Most requests follow one for the same route, which saves hashing the bucket's name.
        let index = sections.last?.route == lines.route ? sections.count - 1 : lastSection[stream]
        let expected = lastSection.count == 1 ? expectedBytes : 0
        if let index, sections[index].join(lines, expectedBytes: expected) { return }
        lastSection[stream] = sections.count
        sections.append(lines)
    }
}
