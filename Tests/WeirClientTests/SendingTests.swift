import Foundation
import Testing

@testable import WeirClient

#if canImport(FoundationNetworking)
    import FoundationNetworking
#endif

struct SendingTests {
    let rig = Rig()

    @Test func `an upload is gzipped, and carries the token, the clock and a key`() async throws {
        let weir = try rig.client(.init(tags: ["app": "ios"]))
        weir.record(Point("m", fields: ["ok": true]))
        weir.record(Point("m", fields: ["bad": Double.nan]))
        #expect(await weir.flush())
        let upload = try #require(rig.uploads.first)
        let headers = ["Authorization", "Content-Encoding", "Sent-At", "Dry-Run"].map(upload.request.value)
        #expect(headers == ["Token secret", "gzip", "1800000000000", nil] && upload.key?.count == 32)
        #expect(upload.text == "m,app=ios ok=true 1800000000000000000\n")
        #expect(rig.files.isEmpty && rig.points(.invalidPoint) == 1)
    }

    @Test func `the hundredth point starts a send`() async throws {
        let weir = try rig.client()
        weir.record(0..<99)
        try await eventually { !rig.files.isEmpty }
        weir.record(99..<100)
        try await eventually { !rig.uploads.isEmpty }
        #expect(rig.uploads.map(\.numbers) == [Array(0..<100)])
        withExtendedLifetime(weir) {}
    }

    @Test func `the interval starts a send, and a failure is retried unasked`() async throws {
        let statuses = Locked([204, 503])
        rig.answer { _ in Rig.Reply(status: statuses.withLock { $0.popLast() } ?? 0) }
        let weir = try rig.client { $0.flushInterval = 0.05 }
        weir.record(0..<1)
        try await eventually { rig.uploads.count >= 2 && rig.files.isEmpty }
        #expect(rig.uploads.map(\.numbers) == [[0], [0]])
        withExtendedLifetime(weir) {}
    }

    @Test(arguments: [true, false])
    func `going to the background starts a send, unless that is turned off`(isOn: Bool) async throws {
        let weir = try rig.client { $0.flushesInBackground = isOn }
        weir.record(0..<1)
        rig.notifications.post(name: BackgroundObserver.notifications[0], object: nil)
        try await eventually { isOn ? !rig.uploads.isEmpty : !rig.files.isEmpty }
        weir.record(1..<2)
        await weir.flush()
        #expect(rig.uploads.map(\.numbers) == (isOn ? [[0], [1]] : [[0, 1]]))
    }

    @Test(arguments: [
        (200, false, 0), (204, false, 0), (400, false, 1), (413, false, 1), (422, false, 1), (0, true, 0),
        (301, true, 0), (401, true, 0), (403, true, 0), (404, true, 0), (429, true, 0), (503, true, 0),
    ])
    func `the status decides whether a batch is kept`(status: Int, isKept: Bool, refused: Int) async throws {
        rig.answer(status)
        let weir = try rig.client()
        weir.record(0..<1)
        #expect(await weir.flush() == !isKept)
        #expect(rig.files.count == (isKept ? 1 : 0) && rig.points(.refused) == refused)
    }

    @Test func `a batch keeps its key and body across retries and launches`() async throws {
        rig.answer(0)
        do {
            let weir = try rig.client()
            weir.record(0..<3)
            await weir.flush()
            weir.record(3..<5)
            await weir.flush()
        }
        let relaunched = try rig.client(.init(networks: .none))
        rig.answer(204)
        relaunched.policy.networks = .any
        #expect(await relaunched.flush())
        // One attempt for each flush and launch, and more if a backoff ran out meanwhile.
        let (attempts, last) = (rig.uploads.dropLast(), rig.uploads.last)
        #expect(attempts.count >= 3 && Set(attempts.map { [$0.key, $0.text] }).count == 1)
        #expect(attempts.first?.numbers == [0, 1, 2] && last?.numbers == [3, 4])
        #expect(last?.key != attempts.first?.key)
    }

    @Test func `on 413 the halves get keys of their own, which are on disk before they are sent`()
        async throws
    {
        let keysOnDisk = Locked<[Bool]>([])
        rig.answer { [folder = rig.folder] upload in
            let names = (try? FileManager.default.contentsOfDirectory(atPath: folder.path)) ?? []
            keysOnDisk.withLock { $0.append(names.contains { $0.contains("-\(upload.key ?? "?")-") }) }
            return Rig.Reply(status: upload.numbers.count > 2 ? 413 : 204)
        }
        let weir = try rig.client()
        weir.record(0..<5)
        #expect(await weir.flush())
        #expect(rig.uploads.map(\.numbers) == [[0, 1, 2, 3, 4], [0, 1], [2, 3, 4], [2], [3, 4]])
        #expect(Set(rig.uploads.map(\.key)).count == 5 && !keysOnDisk.withLock { $0.contains(false) })
    }

    @Test func `an upload that hangs is given up, and sent again under its key`() async throws {
        rig.answer(-1)
        let weir = try rig.client(uploadTimeLimit: 0.05)
        weir.record(0..<1)
        #expect(await !weir.flush())
        rig.answer(204)
        try await eventually { rig.files.isEmpty }
        #expect(rig.uploads.count >= 2 && Set(rig.uploads.map(\.key)).count == 1)
        withExtendedLifetime(weir) {}
    }

    @Test func `a flush does not cut Retry-After short`() async throws {
        rig.answer { _ in Rig.Reply(status: 429, headers: ["Retry-After": "600"]) }
        let weir = try rig.client()
        weir.record(0..<1)
        let results = [await weir.flush(), await weir.flush()]
        #expect(results == [false, false] && rig.uploads.count == 1)
    }

    @Test func `an answer is read for who gave it and how long to wait`() throws {
        let endpoint = try Endpoint(url: url("https://weir.test"), token: "t", bucket: "b", isDryRun: false)
        let own = "https://weir.test/api/v2/write"
        let table: [(Int, String, [String: String], String, TimeInterval?)] = [
            (200, own, ["Content-Type": "text/html"], "a web page answered in place of the gateway", nil),
            (200, "https://hotel.test/login", [:], "the upload was redirected", nil),
            (400, "https://hotel.test/login", [:], "the upload was redirected", nil),
            (503, own, ["Retry-After": "7"], "HTTP 503: full", 7),
            (503, own, ["Retry-After": "Thu, 01 Jan 1970 00:01:00 GMT"], "HTTP 503: full", 60),
            (503, own, ["Retry-After": "-1"], "HTTP 503: full", nil),
        ]
        for (status, from, headers, reason, wait) in table {
            let head = try #require(response(status, from: url(from), headers: headers))
            let answer = UploadResult.response(head, body: Data(#"{"message": "full"}"#.utf8))
            let action = UploadAction(
                answer, to: EncodedLines(), at: endpoint, now: Date(timeIntervalSince1970: 0))
            #expect(action == .keep(reason: reason, retryAfter: wait))
        }
    }

    @Test func `backoff doubles to five minutes, with jitter, after any Retry-After`() {
        var schedule = Schedule(flushPoints: 100, flushInterval: 15)
        #expect(
            schedule.next(now: 1, hasBatches: false, open: (99, 1), isFlushing: false) == .wait(until: 16))
        let table: [(retryAfter: TimeInterval?, jitter: Double, wait: TimeInterval)] = [
            (nil, 0, 1), (nil, 1, 4), (nil, 0.5, 6), (60, 0, 68), (1e18, 0, 3616), (nil, 1, 64),
            (nil, 1, 128),
            (nil, 1, 256), (nil, 1, 300), (nil, 0, 150),
        ]
        for (retryAfter, jitter, wait) in table {
            schedule.failed(now: 0, retryAfter: retryAfter, jitter: jitter)
            #expect(
                schedule.next(now: 0, hasBatches: true, open: nil, isFlushing: false) == .wait(until: wait))
        }
    }

    @Test func `points from many threads all arrive once`() async throws {
        let weir = try rig.client()
        await withTaskGroup(of: Void.self) { group in
            for start in stride(from: 0, to: 8000, by: 1000) {
                group.addTask {
                    weir.record(start..<start + 1000)
                    await weir.flush()
                }
            }
        }
        #expect(rig.uploads.flatMap(\.numbers).sorted() == Array(0..<8000))
    }

    @Test func `debug mode reports what the gateway would do, and leaves real points queued`() async throws {
        try await rig.queue(0..<1)
        let report = #"{"points": ["m n=1i 5"], "errors": [{"line": 2, "message": "too old"}]}"#
        rig.answer { _ in Rig.Reply(status: 200, body: report) }
        let weir = try rig.client { $0.isDebug = true }
        weir.record(1..<3)
        await weir.flush()
        #expect(rig.uploads.map { $0.request.value(forHTTPHeaderField: "Dry-Run") } == ["true"])
        let expected = [
            "wouldStore (1 point): m n=1i 5",
            "wouldRefuse (1 point): too old, in: m n=2i 1800000000000000001",
        ]
        #expect(rig.diagnostics.map(\.description) == expected && rig.files.count == 1)
    }
}
