import Testing
import WeirPlatform
import WeirSimulated

@testable import WeirSpool

/// A log on a simulated disk, whose records each hold their number.
private final class LogRig {
    let disk = SimulatedDisk()
    let log: Log
    private var count = 0

    init(segmentBytes: Int) {
        let tuning = Log.Tuning(segmentBytes: segmentBytes, keepsFileOpen: true, preallocates: true)
        log = Log(folder: "/l", disk: disk, tuning: tuning, tip: Tip(), synced: Tip())
    }

    func append(_ records: Int, bytes: Int) throws {
        for _ in 0..<records {
            count += 1
            try log.append(
                log.draft([Record(acceptedAt: Int64(count), reason: String(repeating: "x", count: bytes))]))
        }
    }

    /// The records that a start would find.
    func found() throws -> [Int64] {
        let segments = try Segment.all(in: "/l", on: disk)
        let tip = Tip(end: segments.last?.end ?? Position(0))
        let copy = Log(
            folder: "/l", disk: disk, tuning: .init(segmentBytes: 0), segments: segments, tip: tip,
            synced: tip)
        var (walker, numbers) = (LogWalker(copy, from: copy.start), [Int64]())
        while let step = try walker.next() {
            if case .record(let record, _) = step { numbers.append(record.acceptedAt) }
        }
        return numbers
    }
}

@Test func `with preallocation few appends grow their file, and it stays a sixteenth of what is stored`()
    throws
{
    let rig = LogRig(segmentBytes: 4 << 20)
    try rig.append(250, bytes: 4000)
    #expect(rig.disk.usedBytes == rig.log.bytes)
    var sizes: Set<Int> = []
    for _ in 0..<100 {
        try rig.append(1, bytes: 4000)
        sizes.insert(rig.disk.usedBytes)
        #expect(rig.disk.usedBytes <= rig.log.bytes * 17 / 16)
    }
    #expect(sizes.count < 20)
    #expect(try rig.found() == Array(1...350))
}

@Test func `a disk with no room for preallocation still takes the record`() throws {
    let rig = LogRig(segmentBytes: 4 << 20)
    try rig.append(1, bytes: 2 << 20)
    rig.disk.capacityBytes = rig.disk.usedBytes + 1000
    try rig.append(3, bytes: 100)
    #expect(try rig.found() == [1, 2, 3, 4])
}

@Test func `a freed segment becomes the next, and none of its old records comes back`() throws {
    let rig = LogRig(segmentBytes: 1100)
    try rig.append(8, bytes: 250)
    try rig.log.release(
        before: rig.log.segments[0].end, includingLast: false, keepingSpares: true)
    let before = rig.disk.usedBytes
    try rig.append(1, bytes: 250)
    #expect(rig.disk.usedBytes == before && rig.disk.paths.count == 2)
    #expect(try rig.found() == Array(5...9))
}

@Test func `an outsize segment is not kept, since its length would go uncounted`() throws {
    let rig = LogRig(segmentBytes: 1000)
    try rig.append(2, bytes: 1050)
    try rig.log.release(
        before: rig.log.segments[0].end, includingLast: false, keepingSpares: true)
    #expect(rig.disk.usedBytes == rig.log.bytes)
}

@Test func `a reader inside a segment that is reused finds it gone, not damaged`() throws {
    let rig = LogRig(segmentBytes: 400_000)
    try rig.append(4, bytes: 200_000)
    var walker = LogWalker(rig.log, from: Position(0))
    _ = try walker.next()
    // Between the reader's look at the log and its read of the file.
    rig.disk.fault = { operation, _ in
        guard operation == .read else { return nil }
        rig.disk.fault = { _, _ in nil }
        try? rig.log.release(
            before: rig.log.segments[0].end, includingLast: false, keepingSpares: true)
        try? rig.append(2, bytes: 200_000)
        return nil
    }
    let step = try walker.next()
    #expect({ if case .missing = step { true } else { false } }())
}

@Test func `spares go when the spool falls quiet, and at a start`() throws {
    for isRestarted in [false, true] {
        let rig = try Rig(limits: SpoolLimits(maxBytes: 32_000, minFreeBytes: 0))
        for _ in 0..<60 { rig.write(rig.submission("m v=1 1\n", upstreams: [])) }
        rig.time.advance(by: .seconds(1))
        rig.spool.checkpointer.checkpointIfDue()
        #expect(rig.disk.paths.contains { $0.hasSuffix(".spare") })
        if isRestarted {
            try rig.restart()
        } else {
            rig.time.advance(by: .seconds(3))
            rig.spool.checkpointer.checkpointIfDue()
        }
        #expect(!rig.disk.paths.contains { $0.hasSuffix(".spare") })
    }
}

@Test func `a spare that could not be removed is tried again`() throws {
    let rig = LogRig(segmentBytes: 1000)
    try rig.append(2, bytes: 1000)
    try rig.log.release(
        before: rig.log.segments[0].end, includingLast: false, keepingSpares: true)
    rig.disk.fault = { operation, _ in operation == .remove ? .inputOutput : nil }
    #expect(throws: FileError.self) { try rig.log.spares.removeAll() }
    rig.disk.fault = { _, _ in nil }
    try rig.log.spares.removeAll()
    #expect(rig.disk.usedBytes == rig.log.bytes)
}

@Test func `segments that a gateway frees while they are verified are not damage`() throws {
    let rig = try Rig(limits: SpoolLimits(maxBytes: 32_000, minFreeBytes: 0))
    for _ in 0..<60 { rig.write(rig.submission("m v=1 1\n")) }
    let segments = rig.disk.paths.filter { $0.hasPrefix("/s/points/") }
    let inspector = try SpoolInspector(directory: "/s", disk: rig.disk)
    try rig.disk.remove(segments[1])
    #expect(try !inspector.verify().isSound)
    try rig.disk.remove(segments[0])
    #expect(try inspector.verify().isSound)
}
