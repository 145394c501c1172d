import WeirPlatform

/// An append-only sequence of records in segment files. One thread at a time appends; any may read.
final class Log: Sendable {
    struct Tuning {
        var segmentBytes: Int
        /// How much of the newest records stays in memory, for readers that keep up.
        var cacheBytes = 0
        /// Off for side logs, of which there may be thousands.
        var keepsFileOpen = false
        /// On for the log whose syncs clients wait for.
        var preallocates = false

        /// The file sizes worth reusing. A reused file's unused tail does not count against `max_size`, so the
        /// file must be close to a segment's size.
        var spareBytes: ClosedRange<Int> { segmentBytes...segmentBytes + segmentBytes / 16 }
    }

    /// Records on their way to the disk.
    struct Draft {
        fileprivate(set) var tip: Tip
        let start: Position
        fileprivate var encoded = ByteWriter()
        fileprivate var records: [RecentRecords.Item] = []

        /// The most that the log will grow by.
        var size: Int { encoded.bytes.count + FileHeader.size }
    }

    /// Where a reader finds what lies at a position.
    enum Source {
        case memory(Record, end: Position)
        case segment(Segment)
        /// No file covers the positions before `end`.
        case missing(end: Position)
        case end
    }

    private struct State {
        var tuning: Tuning
        var segments: SegmentList
        var bytes: Int
        var tip: Tip
        /// The tip that readers see. It trails only while startup has been unable to sync.
        var synced: Tip
        /// The last segment can take more: this process made it, and no write to it has failed.
        var canExtend = false
        var file: (any File)?
        /// Of the last segment, while it can take more.
        var preallocation = Preallocation()
        var isAppending = false
        var recent = RecentRecords()
    }

    let folder: String
    let disk: any Disk
    let spares: Spares
    private let state: Locked<State>

    /// `segments` must not reach past `tip`. Records between `synced` and `tip` wait for `confirm()`.
    init(folder: String, disk: any Disk, tuning: Tuning, segments: [Segment] = [], tip: Tip, synced: Tip) {
        self.folder = folder
        self.disk = disk
        spares = Spares(in: folder, on: disk)
        let bytes = segments.reduce(0) { $0 + $1.fileBytes }
        state = Locked(State(tuning: tuning, segments: segments, bytes: bytes, tip: tip, synced: synced))
    }

    var tip: Tip { state.withLock { $0.tip } }
    var syncedTip: Tip { state.withLock { $0.synced } }
    var bytes: Int { state.withLock { $0.bytes } }
    var segments: SegmentList { state.withLock { $0.segments } }
    var start: Position { state.withLock { $0.segments.first?.start ?? $0.tip.end } }

    /// A copy to read from, which also shows a last record that is not yet confirmed.
    var includingUnsynced: Log {
        state.withLock {
            Log(
                folder: folder, disk: disk, tuning: $0.tuning, segments: $0.segments, tip: $0.tip,
                synced: $0.tip
            )
        }
    }

    /// Starts keeping count for some consumers and stops for the others. Call it between appends.
    func setTotals(_ totals: [Consumer: Int]) {
        state.withLock { state in
            state.tip.totals = totals
            if state.synced.end == state.tip.end { state.synced = state.tip }
        }
    }

    func retune(_ tuning: Tuning) { state.withLock { $0.tuning = tuning } }

    // MARK: Appending

    func draft(_ records: [Record]) -> Draft {
        let tip = tip
        var draft = Draft(tip: tip, start: tip.end)
        for var record in records {
            let position = draft.tip.end
            draft.tip.number(&record)
            record.encode(at: position, into: &draft.encoded)
            draft.tip.advance(past: record, to: draft.start + draft.encoded.bytes.count)
            draft.records.append(RecentRecords.Item(record: record, range: position..<draft.tip.end))
        }
        return draft
    }

    /// Writes and syncs. Readers see the records only then, and never if it fails.
    func append(_ draft: Draft) throws(FileError) {
        try confirm()
        let tuning = state.withLock { $0.tuning }
        let (extended, openFile, earlierPreallocation) = state.withLock {
            state -> (Segment?, (any File)?, Preallocation) in
            precondition(!state.isAppending && state.tip.end == draft.start, "two threads are appending")
            state.isAppending = true
            // Until this write succeeds: after a failure the kernel may have dropped the file's dirty
            // pages, and a later sync of it would prove nothing.
            defer { (state.canExtend, state.file) = (false, nil) }
            guard state.canExtend, let last = state.segments.last, last.fileBytes < tuning.segmentBytes else {
                return (nil, nil, Preallocation())
            }
            return (last, state.file, state.preallocation)
        }
        defer { state.withLock { $0.isAppending = false } }

        var preallocation = earlierPreallocation
        var segment = extended ?? Segment(start: draft.start, end: draft.start)
        let file = if let openFile { openFile } else { try open(segment, isNew: extended == nil) }
        do throws(FileError) {
            try file.write(draft.encoded.bytes.span, at: segment.fileBytes)
            if tuning.preallocates {
                let written = segment.fileBytes..<segment.fileBytes + draft.encoded.bytes.count
                preallocation.extend(in: file, past: written, upTo: tuning.segmentBytes)
            }
            try file.sync()
            if extended == nil { try disk.syncFolder(folder) }
            // Writing to a file that somebody has deleted succeeds, and stores nothing.
            if file.isDeleted { throw FileError("write to the deleted file", path(of: segment), .noSuchFile) }
        } catch {
            try? file.truncate(to: segment.fileBytes)
            throw error
        }

        segment.end = draft.tip.end
        state.withLock { state in
            if extended != nil { state.bytes -= state.segments.removeLast().fileBytes }
            state.segments.append(segment)
            state.bytes += segment.fileBytes
            (state.tip, state.synced) = (draft.tip, draft.tip)
            (state.canExtend, state.file, state.preallocation) = (
                true, tuning.keepsFileOpen ? file : nil, preallocation
            )
            state.recent.add(draft.records, keeping: tuning.cacheBytes)
        }
    }

    /// Makes sure of a record that startup found but cannot know to be synced. It is written again
    /// first, because its pages may be left over from a sync that failed.
    func confirm() throws(FileError) {
        let doubt = state.withLock { state in
            state.synced.end < state.tip.end ? state.segments.last.map { ($0, state.synced.end) } : nil
        }
        guard let (segment, position) = doubt else { return }
        let file = try open(segment, isNew: false)
        let offset = segment.fileOffset(of: max(position, segment.start))
        let bytes = try file.read(at: offset, count: segment.fileBytes - offset)
        try file.write(bytes.span, at: offset)
        try file.sync()
        try disk.syncFolder(folder)
        state.withLock { $0.synced = $0.tip }
    }

    private func open(_ segment: Segment, isNew: Bool) throws(FileError) -> any File {
        guard isNew else { return try disk.open(path(of: segment), .write) }
        if state.withLock({ $0.segments.isEmpty }) { try disk.makeFolder(folder) }
        let isReused = spares.move(to: path(of: segment))
        let file = try disk.open(path(of: segment), isReused ? .write : .replace)
        let header = FileHeader.segment.encoded()
        try file.write(header.span, at: 0)
        return file
    }

    func path(of segment: Segment) -> String { "\(folder)/\(segment.name)" }

    // MARK: Reading

    func noteReader(_ reader: Consumer, at position: Position) {
        state.withLock { $0.recent.readers[reader] = position }
    }

    func source(at position: Position) -> Source {
        state.withLock { state in
            let end = state.synced.end
            guard position < end else { return .end }
            if let item = state.recent.item(at: position) {
                return .memory(item.record, end: item.range.upperBound)
            }
            guard var segment = state.segments.segment(endingAfter: position) else {
                return .missing(end: end)
            }
            guard segment.start <= position else { return .missing(end: min(segment.start, end)) }
            segment.end = min(segment.end, end)
            return .segment(segment)
        }
    }

    /// Whether the folder holds, as of now, a segment that starts before `position`.
    func hasFile(before position: Position) throws(FileError) -> Bool {
        try disk.list(folder).contains { Segment(named: $0).map { $0.start < position } ?? false }
    }

    // MARK: Freeing

    /// What `release(before:)` would give back, the last segment included.
    func bytes(before position: Position) -> Int {
        state.withLock { $0.segments.prefix { $0.end <= position }.reduce(0) { $0 + $1.fileBytes } }
    }

    /// Deletes the segments that end at or before `position`. One that can take more records is
    /// deleted only if `includingLast`. With `keepingSpares`, a file of the usual size may be kept for reuse.
    func release(before position: Position, includingLast: Bool, keepingSpares: Bool = false)
        throws(FileError)
    {
        while true {
            let oldest = state.withLock { state -> Segment? in
                guard let first = state.segments.first, first.end <= position else { return nil }
                guard state.segments.count == 1 else { return first }
                guard !state.isAppending, includingLast || !state.canExtend else { return nil }
                (state.canExtend, state.file, state.recent) = (false, nil, RecentRecords())
                return first
            }
            guard let oldest else { return }
            if keepingSpares, state.withLock({ $0.tuning.spareBytes }).contains(oldest.fileBytes) {
                try spares.keepOrRemove(path(of: oldest))
            } else {
                try disk.remove(path(of: oldest))
            }
            state.withLock { $0.bytes -= $0.segments.removeFirst().fileBytes }
        }
    }

    /// Deletes the whole log.
    func destroy() throws(FileError) {
        for name in try disk.list(folder) { try disk.remove("\(folder)/\(name)") }
        try disk.remove(folder)
    }
}
