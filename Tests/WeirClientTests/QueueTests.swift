import Foundation
import Testing

@testable import WeirClient

#if canImport(FoundationNetworking)
    import FoundationNetworking
#endif

struct QueueTests {
    let rig = Rig()

    /// Launches, and returns the numbers that were sent.
    private func drain() async throws -> [Int] {
        await (try rig.client()).flush()
        return rig.uploads.flatMap(\.numbers)
    }

    /// The folder holds a sealed batch, two halves, and an open batch whose last record is torn. It must
    /// never be rewritten: phones keep such files across an update of the app.
    @Test func `a queue written in format 1 is sent, under its keys`() async throws {
        let fixture = URL(fileURLWithPath: #filePath).deletingLastPathComponent()
        try FileManager.default.copyItem(at: fixture.appendingPathComponent("QueueVersion1"), to: rig.folder)
        let keys = rig.files.map { String($0.lastPathComponent.split { $0 == "-" || $0 == "." }[2]) }
        _ = try await drain()
        let expected = [
            "APIHealth,host=api.example.com duration=0.25 1800000000000000000\n"
                + "log text=\"two\nlines, \\\"é\\\"\" 1800000000000000001\n",
            "m n=1i 1800000000000000002\n", "m n=2i 1800000000000000003\n", "m n=3i 1800000000000000004\n",
        ]
        #expect(rig.uploads.map(\.text) == expected && rig.uploads.map(\.key) == keys)
        #expect(rig.files.isEmpty && rig.points(.damaged) == 1)
    }

    @Test func `points that were never flushed are sent by the next launch`() async throws {
        try rig.client().record(0..<3)
        #expect(try await drain() == [0, 1, 2])
    }

    @Test func `past its size the queue drops the oldest, and counts them`() async throws {
        let weir = try rig.client(.init(networks: .none)) { $0.maxQueueBytes = 65536 }
        weir.record(0..<5000)
        await weir.flush()
        let bytes = try rig.files.reduce(0) { try $0 + Data(contentsOf: $1).count }
        #expect((32768...65536).contains(bytes))
        weir.policy.networks = .any
        await weir.flush()
        #expect(rig.uploads.flatMap(\.numbers) == Array(rig.points(.queueFull)..<5000))
    }

    @Test func `past its age a point is dropped and counted, and its younger neighbours are not`()
        async throws
    {
        let weir = try rig.client(.init(networks: .none))
        weir.record(0..<3)
        try await eventually {
            rig.files.contains { (try? BatchFile.decode(Array(Data(contentsOf: $0))).count) == 3 }
        }
        rig.seconds.withLock { $0 += 6 * 86400 }
        weir.record(3..<5)
        await weir.flush()
        rig.seconds.withLock { $0 += 2 * 86400 }
        weir.policy.networks = .any
        await weir.flush()
        #expect(rig.uploads.flatMap(\.numbers) == [3, 4] && rig.points(.expired) == 3)
    }

    @Test func `no flipped bit or cut changes a line`() {
        let lines = EncodedLines(
            ["m n=1i 1\n", "m s=\"a\nb\" 2\n", "m n=3i 3\n"].map { ArraySlice($0.utf8) })
        let file = BatchFile.encode(lines)
        let flipped = (BatchFile.headerBytes * 8..<file.count * 8).map { bit in
            var copy = file
            copy[bit / 8] ^= 1 << (bit % 8)
            return copy
        }
        let cut = file.indices.map { Array(file[..<$0]) }
        let zeroed = cut.map { $0 + [UInt8](repeating: 0, count: 64) }
        let wrong = (flipped + cut + zeroed).map(BatchFile.decode).filter {
            $0.count == 3 || !lines.starts(with: $0)
        }
        #expect(wrong.isEmpty && BatchFile.decode(file) == lines)
    }

    @Test(arguments: [("empty", [Int]()), ("noise", []), ("cut", [2, 3]), ("version", [2, 3, 4])])
    func `a damaged file costs only its own points`(damage: String, saved: [Int]) async throws {
        try await rig.queue(0..<2, 2..<5, 5..<7)
        var bytes = try Data(contentsOf: rig.files[1])
        switch damage {
        case "empty": bytes = Data()
        case "noise": bytes = Data(repeating: 0xFF, count: 1 << 20)
        case "cut": bytes.removeLast()
        default: bytes[4] = 9
        }
        try bytes.write(to: rig.files[1])
        #expect(try await drain() == [0, 1] + saved + [5, 6])
        #expect(rig.points(.damaged) == 3 - saved.count && rig.files.isEmpty)
    }

    @Test func `files that are newer, unreadable or not ours stay, and block nothing`() async throws {
        try await rig.queue(0..<1, 1..<2, 2..<3)
        let files = rig.files
        let newer = Data(BatchFile.header(version: 2) + [1, 2, 3])
        try newer.write(to: files[0])
        try FileManager.default.removeItem(at: files[1])
        try FileManager.default.createDirectory(at: files[1], withIntermediateDirectories: false)
        let stranger = rig.folder.appendingPathComponent("notes.txt")
        try newer.write(to: stranger)
        #expect(try await drain() == [2])
        #expect(try Data(contentsOf: files[0]) == newer && Data(contentsOf: stranger) == newer)
        #expect(rig.files.count == 2 && rig.diagnostics.map(\.kind) == [.storageFailed, .storageFailed])
    }

    @Test(arguments: [true, false])
    func `a file that could not be read is tried again with no new point`(byFlush: Bool) async throws {
        try await rig.queue(0..<2)
        let (file, aside) = (rig.files[0], rig.folder.appendingPathComponent("aside"))
        try FileManager.default.moveItem(at: file, to: aside)
        try FileManager.default.createSymbolicLink(at: file, withDestinationURL: rig.folder)
        let weir = try rig.client { $0.flushInterval = byFlush ? .infinity : 0.05 }
        #expect(await !weir.flush())
        #expect(rename(aside.path, file.path) == 0)
        if byFlush { await weir.flush() }
        try await eventually { rig.uploads.flatMap(\.numbers) == [0, 1] }
        withExtendedLifetime(weir) {}
    }

    @Test func `a halving that a kill cut short is undone, so no point is sent under two keys`() async throws
    {
        try await rig.queue(0..<4)
        let parent = rig.files[0]
        let contents = try Data(contentsOf: parent)
        rig.answer { Rig.Reply(status: $0.numbers.count == 4 ? 413 : 503) }
        _ = try await drain()
        // Another client gets the folder only once that one has stopped.
        try await rig.queue()
        let (halves, earlier) = (rig.files.count, rig.uploads.count)
        try contents.write(to: parent)
        rig.answer(204)
        _ = try await drain()
        #expect(halves == 2 && rig.uploads[earlier...].map(\.numbers) == [[0, 1, 2, 3]])
    }

    private func expectSetupError(_ cause: String, _ attempt: () throws -> WeirClient) {
        let error = #expect(throws: WeirClient.SetupError.self, performing: attempt)
        #expect(error?.description.contains(cause) == true)
    }

    @Test func `a folder that cannot be made is an error`() throws {
        try Data().write(to: rig.folder)
        expectSetupError("could not make") { try rig.client() }
    }

    @Test func `a folder belongs to one process at a time`() async throws {
        try FileManager.default.createDirectory(at: rig.folder, withIntermediateDirectories: true)
        // A lock belongs to its descriptor, so this one stands for another process.
        let other = open(rig.folder.path, O_RDONLY | O_CLOEXEC)
        defer { close(other) }
        #expect(flock(other, LOCK_EX | LOCK_NB) == 0)
        expectSetupError("another WeirClient") { try rig.client() }
        #expect(flock(other, LOCK_UN) == 0)

        let resume = try rig.stallWorkers()
        try rig.client(.init(networks: .none)).record(0..<1)
        #expect(flock(other, LOCK_EX | LOCK_NB) != 0)
        resume()
        try await eventually { flock(other, LOCK_EX | LOCK_NB) == 0 || errno != EWOULDBLOCK }
        #expect(rig.files.count == 1)
    }

    @Test func `a folder is the same under another name`() async throws {
        let alias = Rig()
        var holder: WeirClient? = try rig.client(.init(networks: .none))
        try FileManager.default.createSymbolicLink(at: alias.folder, withDestinationURL: rig.folder)
        expectSetupError("another WeirClient") { try alias.client() }
        holder?.record(0..<1)
        holder = nil
        #expect(await (try alias.client()).flush() && alias.uploads.map(\.numbers) == [[0]])
    }

    @Test func `a client is made at once, while earlier ones have yet to write`() async throws {
        let resume = try rig.stallWorkers()
        for number in 0..<3 { try rig.client(.init(networks: .none)).record(number..<number + 1) }
        #expect(rig.files.isEmpty)
        resume()
        #expect(try await drain() == [0, 1, 2])
    }

    @Test func `while the folder cannot be written points wait in memory`() async throws {
        let weir = try rig.client()
        await weir.flush()
        try FileManager.default.removeItem(at: rig.folder)
        try Data().write(to: rig.folder)
        weir.record(0..<2)
        #expect(await !weir.flush() && rig.points(.storageFailed) >= 2)
        weir.record(2..<4)
        try FileManager.default.removeItem(at: rig.folder)
        #expect(await weir.flush() && rig.uploads.flatMap(\.numbers) == [0, 1, 2, 3])
    }
}
