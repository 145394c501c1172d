import FoundationEssentials
import Testing
import WeirConfig
import WeirPlatform
import WeirSimulated
import WeirSpool

@testable import WeirRollup

/// A folder that goes when the test ends.
final class Scratch {
    let folder = FileManager.default.temporaryDirectory.appending(path: "weir-\(UUID())")

    init() throws { try FileManager.default.createDirectory(at: folder, withIntermediateDirectories: true) }

    deinit { try? FileManager.default.removeItem(at: folder) }

    var path: String { folder.appending(path: "rollup.db").path }

    func contents() throws -> [String: Data] {
        let names = try FileManager.default.contentsOfDirectory(atPath: folder.path)
        return Dictionary(
            uniqueKeysWithValues: try names.map { ($0, try Data(contentsOf: folder.appending(path: $0))) })
    }
}

enum StoreAction: Sendable {
    case set([UInt8], [UInt8])
    case remove([UInt8])
    case commit, reopen, setAside
}

@Test(
    arguments: [
        ([], []),
        (
            [.set([2], [7]), .set([1, 0], []), .set([255], [9]), .set([1], [0])],
            [[1], [0], [1, 0], [], [2], [7], [255], [9]]
        ),
        ([.set([1], [1]), .set([1], [2, 3])], [[1], [2, 3]]),
        ([.set([1], [1]), .set([2], [2]), .remove([1]), .remove([3])], [[2], [2]]),
        ([.set([1], [1]), .commit, .commit, .reopen], [[1], [1]]),
        ([.set([1], [1]), .commit, .remove([1]), .set([2], [2]), .reopen], [[1], [1]]),
        ([.set([1], [1]), .commit, .setAside, .set([2], [2]), .commit, .setAside], []),
    ] as [([StoreAction], [[UInt8]])], [false, true])
func `both stores keep ordered keys and commit atomically`(table: ([StoreAction], [[UInt8]]), isReal: Bool)
    throws
{
    let scratch = try Scratch()
    let store: any RollupStore = isReal ? SQLiteStore(path: scratch.path) : SimulatedRollupStore()
    try store.open()
    for action in table.0 {
        switch action {
        case .set(let key, let value): try store.set(value, for: key)
        case .remove(let key): try store.remove(key)
        case .commit: try store.commit()
        case .reopen, .setAside:
            store.close()
            if case .setAside = action { try store.setAside() }
            try store.open()
        }
    }
    var (listed, from) = ([[UInt8]](), [UInt8]())
    while let (key, value) = try store.firstEntry(from: from) {
        #expect(try store.value(for: key) == value)
        listed += [key, value]
        from = key + [0]
    }
    #expect(try listed == table.1 && store.value(for: [3]) == nil)
    withExtendedLifetime(scratch) { store.close() }
}

@Test func `a newer format is refused and left untouched`() throws {
    let scratch = try Scratch()
    try SQLiteConnection(path: scratch.path).execute(
        "PRAGMA journal_mode = WAL; PRAGMA user_version = 3; CREATE TABLE t (x)")
    let before = try scratch.contents()
    let rig = try Rig([.minutely()], store: SQLiteStore(path: scratch.path))
    #expect(throws: StoreError.newerFormat(path: scratch.path, version: 3)) { try rig.engine.open() }
    rig.run(seconds: 20)
    #expect(try scratch.contents() == before)
}

/// Damages the file between two points of one window. Returns the rows, and the file as it was damaged.
private func rollUp(in scratch: Scratch, damagingAt offset: Int) throws -> (rows: [Row], file: Data) {
    let rig = try Rig([.minutely()], store: SQLiteStore(path: scratch.path))
    rig.write("t v=1", at: 0)
    rig.run(seconds: 70)
    rig.restart()
    var file = try Data(contentsOf: URL(filePath: scratch.path))
    file.replaceSubrange(offset..<offset + 16, with: [UInt8](repeating: 0xEE, count: 16))
    try file.write(to: URL(filePath: scratch.path))
    rig.write("t v=1", at: 0)
    rig.flush()
    return (try rig.rows, file)
}

/// The offsets are those of the header, the schema, the table and its index.
@Test(arguments: [0, 100, 32_768, 49_152])
func `a damaged file is set aside, and the rollup goes on`(offset: Int) throws {
    let scratch = try Scratch()
    let (rows, file) = try rollUp(in: scratch, damagingAt: offset)
    #expect(rows.map(\.isSupplement) == [false, true])
    #expect(try scratch.contents()["rollup.db.unreadable"] == file)
}

@Test func `damage to SQLite's map of pages, which holds no record, changes no row`() throws {
    let scratch = try Scratch()
    let rows = try rollUp(in: scratch, damagingAt: 16_384).rows
    #expect(rows.map { $0.fields["v_count"] } == ["1i", "2i"])
    #expect(try scratch.contents()["rollup.db.unreadable"] == nil)
}

@Test func `the service starts without its store, fails a flush, recovers, and commits as it stops`() throws {
    let scratch = try Scratch()
    let rig = try Rig([RollupRule(measurement: "t", window: .seconds(60), grace: .seconds(3600))])
    let folder = scratch.folder.appending(path: "later")
    let service = try RollupService(
        spool: rig.spool.rollup, store: SQLiteStore(path: folder.appending(path: "rollup.db").path),
        limits: RollupLimits(), logger: .silent)
    func flushes() -> Bool {
        let (done, result) = (Signal(), Locked(false))
        service.flush { outcome in
            result.withLock { $0 = (try? outcome.get()) != nil }
            done.notify()
        }
        #expect(done.wait(upTo: .seconds(60)))
        return result.withLock { $0 }
    }
    rig.write("t v=1", at: 0)
    #expect(!flushes() && service.status.backlog == 1 && service.status.lastError != nil)

    try FileManager.default.createDirectory(at: folder, withIntermediateDirectories: true)
    #expect(try flushes() && service.status.rows == 1 && rig.rows.count == 1)

    rig.write("t v=1", at: 0)
    for _ in 0..<6000 where service.status.backlog > 0 { Signal().wait(upTo: .milliseconds(10)) }
    service.stop(within: .seconds(60))
    #expect(rig.spool.rollup.rollupCursor.total == 2 && !flushes())
    withExtendedLifetime(scratch) {}
}
