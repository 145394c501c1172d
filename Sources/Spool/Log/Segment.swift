import WeirPlatform

/// One file of a log: a header, then the records from `start` to `end`. It is named for `start`.
///
/// A segment ends where the next one starts, whatever its file holds beyond that. So a write that
/// failed is left behind simply by going on in a new file.
struct Segment: Sendable {
    let start: Position
    var end: Position

    var fileBytes: Int { FileHeader.size + (end - start) }

    var name: String {
        let digits = String(start.offset, radix: 16)
        return String(repeating: "0", count: 16 - digits.utf8.count) + digits + ".log"
    }

    func fileOffset(of position: Position) -> Int { FileHeader.size + (position - start) }

    /// The segments in a folder, oldest first. Nothing is changed.
    static func all(in folder: String, on disk: any Disk) throws(SpoolError) -> [Segment] {
        var segments: [Segment] = []
        for name in try SpoolError.wrap({ () throws(FileError) in try disk.list(folder) }) {
            guard var segment = Segment(named: name) else { continue }
            let path = "\(folder)/\(name)"
            let header: [UInt8]
            do {
                let file = try disk.open(path, .read)
                header = (try? file.read(at: 0, count: FileHeader.size)) ?? []
                segment.end = segment.start + max(try file.size() - FileHeader.size, 0)
            } catch {
                // A running gateway may free a segment while `weir spool` looks.
                if error.cause == .noSuchFile { continue }
                throw .file(error)
            }
            try FileHeader.segment.refuseNewer(header, at: path)
            if let last = segments.indices.last {
                segments[last].end = min(segments[last].end, segment.start)
            }
            segments.append(segment)
        }
        return segments
    }
}

extension Segment {
    /// An empty segment, if the name is that of one.
    init?(named name: String) {
        guard let offset = Int(name.prefix(16), radix: 16), (0..<1 << 56).contains(offset) else { return nil }
        self.init(start: Position(offset), end: Position(offset))
        guard self.name == name else { return nil }
    }
}

/// A log's segments, oldest first.
typealias SegmentList = [Segment]

extension SegmentList {
    func segment(endingAfter position: Position) -> Segment? { first { position < $0.end } }

    /// Where the segment that holds `position` ends: a log is freed no more finely than that.
    func endOfSegment(at position: Position) -> Position? { segment(endingAfter: position)?.end }

    /// What the files take that are still needed by a reader at `position`.
    func bytes(from position: Position) -> Int { reduce(0) { $0 + ($1.end > position ? $1.fileBytes : 0) } }
}
