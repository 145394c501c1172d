import WeirPlatform

/// Steps through a log's synced records, whoever they are for.
struct LogWalker {
    enum Step {
        case record(Record, at: Position)
        /// Bytes that are not records.
        case damage(Range<Position>)
        /// Positions that no file covers: they were freed, or the file is lost.
        case missing(Range<Position>)
    }

    let log: Log
    var position: Position
    private var scanner: SegmentScanner?

    init(_ log: Log, from position: Position) {
        self.log = log
        self.position = position
    }

    /// Nil at the end of what is synced. After an error, the same step can be tried again.
    mutating func next() throws(FileError) -> Step? {
        let start = position
        switch log.source(at: start) {
        case .end:
            // An open file would keep its space after it is freed.
            scanner = nil
            return nil
        case .memory(let record, let end):
            (position, scanner) = (end, nil)
            return .record(record, at: start)
        case .missing(let end):
            position = end
            return .missing(start..<end)
        case .segment(let segment):
            switch try find(in: segment) {
            case .record(let record, let end):
                position = end
                return .record(record, at: start)
            case .damage(let end):
                position = end
                return .damage(start..<end)
            case nil:
                position = segment.end
                return .missing(start..<position)
            }
        }
    }

    /// Nil if the segment's file is gone.
    private mutating func find(in segment: Segment) throws(FileError) -> SegmentScanner.Finding? {
        if scanner?.start != segment.start { scanner = try open(segment) }
        let finding = try scanner?.find(at: position, in: segment)
        // A file that was freed while it was open here may since have been filled with other records.
        if case .damage = finding, try open(segment) == nil { return nil }
        return finding
    }

    private func open(_ segment: Segment) throws(FileError) -> SegmentScanner? {
        do { return try SegmentScanner(segment, in: log.folder, on: log.disk) } catch {
            guard error.cause == .noSuchFile else { throw error }
            return nil
        }
    }
}
