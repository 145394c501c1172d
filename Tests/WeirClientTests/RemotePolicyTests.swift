import Foundation
import Testing

@testable import WeirClient

#if canImport(FoundationNetworking)
    import FoundationNetworking
#endif

struct RemotePolicyTests {
    private static let off = "enabled=0, sample_rate=1.0"

    let rig = Rig()

    private var announced: [String] { rig.diagnostics.filter { $0.kind == .remotePolicy }.map(\.message) }
    private var file: URL { rig.folder.appendingPathComponent("policy") }

    private func answer(_ status: Int = 204, policy: String) {
        rig.answer { _ in Rig.Reply(status: status, headers: ["Weir-Policy": policy]) }
    }

    /// An earlier launch, which sends the point 0 and learns `policy`.
    private func learn(_ policy: String, status: Int = 204) async throws {
        answer(status, policy: policy)
        let weir = try rig.client()
        weir.record(0..<1)
        await weir.flush()
    }

    /// Returns once the worker has looked at the clock, and has taken the answer to anything that it then sent.
    private func pass(seconds: Int64, in weir: WeirClient) async {
        rig.seconds.withLock { $0 += seconds }
        for _ in 0..<3 { await weir.flush() }
    }

    @Test(arguments: [
        ("enabled=1, sample_rate=0.1", RemotePolicy(sampleRate: 0.1)),
        ("sample_rate = 1e-05,enabled=0, later=x=y", RemotePolicy(isEnabled: false, sampleRate: 0.00001)),
        ("enabled=no", nil), ("sample_rate=2", nil), ("sample_rate=nan", nil), ("<html>", nil),
    ])
    func `the header is read, or else ignored`(header: String, policy: RemotePolicy?) {
        #expect(RemotePolicy(header: header) == policy)
        #expect(policy.flatMap { RemotePolicy(header: $0.header) } == policy)
    }

    // The bounds for a quarter are over seven standard deviations out, and exclude the product of the rates.
    @Test(arguments: [(1, 0.25), (0.25, 0.5), (0.5, 0.25)], [true, false])
    func `the lower sample rate applies, even before the stored one is read`(
        rates: (app: Double, remote: Double), isRead: Bool
    ) async throws {
        try await learn("enabled=1, sample_rate=\(rates.remote)")
        let resume = try rig.stallWorkers()
        let weir = try rig.client(.init(sampleRate: rates.app))
        if !isRead { weir.record(1..<2001) }
        resume()
        await weir.flush()
        if isRead { weir.record(1..<2001) }
        await weir.flush()
        #expect((350...650).contains(rig.uploads.flatMap(\.numbers).count))
        #expect(weir.policy == .init(sampleRate: rates.app))
    }

    @Test func `switched off, it records nothing, keeps its queue and asks hourly`() async throws {
        try await rig.queue(0..<1, 1..<3)
        answer(policy: Self.off)
        let weir = try rig.client()
        #expect(await !weir.flush())
        weir.record(3..<4)
        await pass(seconds: 3599, in: weir)
        #expect(rig.uploads.map(\.numbers) == [[0]] && rig.files.count == 1)
        await pass(seconds: 1, in: weir)
        await pass(seconds: 3599, in: weir)
        #expect(rig.uploads.map(\.numbers) == [[0], []] && rig.uploads[1].key == nil)

        rig.answer(204)
        await pass(seconds: 1, in: weir)
        weir.record(4..<5)
        #expect(await weir.flush())
        #expect(rig.uploads.map(\.numbers) == [[0], [], [], [1, 2], [4]])
        #expect(announced == [Self.off, RemotePolicy().header])
        #expect(!FileManager.default.fileExists(atPath: file.path))
    }

    @Test(arguments: [off, "enabled=1, sample_rate=0"])
    func `a launch that records nothing asks once, and again if the clock is set back`(policy: String)
        async throws
    {
        try await learn(policy)
        let weir = try rig.client()
        weir.record(1..<300)
        await pass(seconds: 0, in: weir)
        #expect(rig.uploads.map(\.numbers) == [[0], []] && rig.files.isEmpty)
        await pass(seconds: -86400, in: weir)
        #expect(rig.uploads.count == 3)
    }

    @Test(arguments: [0, 200, 400, 401, 503])
    func `any answer can set the policy, and only a 204 clears it`(status: Int) async throws {
        try await learn(Self.off, status: 429)
        rig.answer(status)
        await pass(seconds: 0, in: try rig.client())
        #expect(rig.uploads.map(\.numbers) == [[0], []] && rig.files.count == 1)
        #expect(try String(contentsOf: file, encoding: .utf8) == Self.off)
    }

    @Test(arguments: [WeirClient.Policy(isEnabled: false), .init(networks: .none)])
    func `an app that may not send does not ask either`(policy: WeirClient.Policy) async throws {
        try await learn(Self.off)
        await pass(seconds: 7200, in: try rig.client(policy))
        #expect(rig.uploads.count == 1)
    }

    @Test func `a damaged file restricts nothing, and is replaced`() async throws {
        try await learn(Self.off)
        try Data([0, 0xFF, 0]).write(to: file)
        try await learn("sample_rate=0.5")
        #expect(rig.uploads.map(\.numbers) == [[0], [0]])
        #expect(try String(contentsOf: file, encoding: .utf8) == "enabled=1, sample_rate=0.5")
    }
}
