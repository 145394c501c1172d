import Testing
import WeirConfig
import WeirSpool

/// What a loop remembers of one write, or leaves in its buffer, must not show in the next.
@Suite struct RepeatedWriteTests {
    @Test func `a write is judged by its own secret, bucket, precision and method`() throws {
        let port = ClientPort()
        let url = "/api/v2/write?bucket=a"
        let statuses = try [
            port.request("POST \(url)"), port.request("POST \(url)"),
            port.request("POST \(url)", headers: ["Authorization: Token s3creT"]),
            port.request("POST \(url)", headers: []), port.request("GET \(url)"),
            port.request("POST /api/v2/write?bucket=b"), port.request("POST \(url)&precision=us"),
        ].map(\.status)
        #expect(statuses == [204, 204, 401, 401, 405, 403, 204])
        #expect(port.stored == "t v=1 1\nt v=1 1\nt v=1 1000\n")
    }

    @Test func `a secret that was in use stops working at the reload that removes it`() throws {
        let port = ClientPort()
        let before = try port.request()
        port.reload(tokens: [Token(name: "app", secrets: [Secret("other")], buckets: ["a*"])])
        let after = try port.request()
        #expect([before.status, after.status] == [204, 401])
    }

    @Test(arguments: [(WriteOutcome.stored, 204), (.refused(.spoolFull), 503)])
    func `short writes to one place are joined, in order, and each is answered`(
        outcome: WriteOutcome, status: Int
    ) throws {
        let port = ClientPort()
        port.store.outcome = outcome
        let writes = [
            ("a", []), ("a", []), ("ab", []), ("ab", ["Idempotency-Key: k"]), ("ab", []), ("ab", []),
        ]
        let calls = try writes.enumerated().map { index, write in
            let call = try port.begin("POST /write?db=\(write.0)", headers: [ClientPort.authorized] + write.1)
            call.send(Array("t v=1 \(index)".utf8))
            call.finish()
            return call
        }
        port.runUntilIdle()
        #expect(port.parts.map { "\($0.route.bucket) \($0.points)" } == ["a 2", "ab 1", "ab 1", "ab 2"])
        #expect(port.stored == writes.indices.map { "t v=1 \($0)\n" }.joined())
        #expect(calls.map(\.status) == writes.map { _ in status })
    }

    @Test func `writes are joined only up to what the spool takes as one`() throws {
        let port = ClientPort()
        for _ in 0..<3 {
            let call = try port.begin(headers: [ClientPort.authorized])
            call.send(Array("t v=\"\(String(repeating: "x", count: 1000))\" 1".utf8))
            call.finish()
        }
        port.runUntilIdle()
        #expect(port.parts.map(\.points) == [2, 1])
    }

    @Test func `a write that will be a section by itself reaches the spool compressed`() throws {
        let port = ClientPort()
        let line = "t v=\"\(String(repeating: "x", count: 1000))\" 1\n"
        for count in [60, 70, 600] {
            let call = try port.begin(headers: [ClientPort.authorized])
            call.send(Array(String(repeating: line, count: count).utf8))
            call.finish()
            port.runUntilIdle()
        }
        #expect(port.parts.map { $0.textBytes / line.utf8.count } == [60, 70, 600])
        #expect(port.parts.map { $0.text == nil } == [false, true, false])
    }

    /// With the long tag, the lines outgrow one slice.
    @Test(arguments: ["x", String(repeating: "x", count: 200)])
    func `a body that comes whole is stored as one that comes in pieces`(tag: String) throws {
        let (whole, pieces) = (ClientPort { $0.tags = ["k": tag] }, ClientPort { $0.tags = ["k": tag] })
        let (body, headers) = (Array(points(1000)), [ClientPort.authorized, "Idempotency-Key: k"])
        let call = try whole.begin(headers: headers, length: body.count)
        call.finish(with: body)
        whole.runUntilIdle()
        try pieces.request(headers: headers, body: body)
        #expect(call.status == 204 && whole.parts.map(\.points) == [1000])
        #expect(whole.stored == pieces.stored)
        #expect(whole.store.batches.first?.first?.key == pieces.store.batches.first?.first?.key)
    }
}
