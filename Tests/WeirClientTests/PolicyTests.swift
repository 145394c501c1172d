import Foundation
import Testing

@testable import WeirClient

#if canImport(FoundationNetworking)
    import FoundationNetworking
#endif

struct PolicyTests {
    let rig = Rig()

    @Test func `points wait until a network is allowed, and then use only that`() async throws {
        let weir = try rig.client(.init(networks: .none))
        weir.record(0..<1)
        #expect(await !weir.flush() && rig.uploads.isEmpty)
        weir.policy.networks = .notCellular
        try await eventually { rig.files.isEmpty }
        weir.policy.networks = .any
        weir.record(1..<2)
        await weir.flush()
        #expect(rig.uploads.map(\.request.allowsCellularAccess) == [false, true])
    }

    // The bounds for a quarter are over seven standard deviations out.
    @Test(arguments: [(0, 0...0), (Double.nan, 0...0), (0.25, 350...650), (1, 2000...2000)])
    func `the sample rate is the share that is kept`(rate: Double, kept: ClosedRange<Int>) async throws {
        let weir = try rig.client(.init(sampleRate: rate))
        weir.record(0..<2000)
        await weir.flush()
        #expect(kept.contains(rig.uploads.flatMap(\.numbers).count))
    }

    @Test func `opting out erases the queue, ends the upload and records nothing`() async throws {
        try await rig.queue(0..<2, 2..<4)
        rig.answer(-1)
        let weir = try rig.client()
        try await eventually { rig.uploads.count == 1 }
        rig.answer(204)
        weir.record(4..<5)
        weir.policy.isEnabled = false
        weir.record(5..<6)
        weir.policy.isEnabled = true
        weir.record(6..<7)
        #expect(await weir.flush())
        #expect(rig.uploads.map(\.numbers) == [[0, 1], [6]] && rig.files.isEmpty)
    }

    @Test func `a launch that is opted out erases what an earlier one left`() async throws {
        try await rig.queue(0..<2)
        await (try rig.client(.init(isEnabled: false))).flush()
        #expect(rig.uploads.isEmpty && rig.files.isEmpty)
    }

    @Test func `a certificate is accepted only as the trust says`() {
        let (ours, issuer, other) = (Data([1]), Data([2]), Data([3]))
        let table: [(WeirClient.Trust, chain: [Data], isValid: Bool, isAccepted: Bool)] = [
            (.system, [other], true, true), (.system, [other], false, false),
            (.pinned([issuer]), [ours, issuer], true, true), (.pinned([issuer]), [other], true, false),
            (.pinned([issuer]), [other, issuer], false, false), (.selfSigned(ours), [ours], false, true),
            (.selfSigned(ours), [other, ours], true, false), (.selfSigned(ours), [], true, false),
        ]
        for (trust, chain, isValid, isAccepted) in table {
            #expect(trust.accepts(chain: chain, isValidToSystem: isValid) == isAccepted)
        }
    }

    @Test func `a bad setting is refused by name`() throws {
        let holder = try rig.client()
        let zeros = Data(count: 32).base64EncodedString()
        var pinning = WeirClient.Options()
        pinning.pinnedKeys = [zeros]
        func endpoint(_ base: String, token: String = "t", bucket: String = "b") throws {
            _ = try Endpoint(url: url(base), token: token, bucket: bucket, isDryRun: false)
        }
        let table: [(String, () throws -> Any)] = [
            ("http or https", { try endpoint("ftp://weir.test") }),
            ("no user or query", { try endpoint("https://weir.test?p=secret") }),
            ("token must", { try endpoint("https://weir.test", token: "a\r\nb: c") }),
            ("bucket is empty", { try endpoint("https://weir.test", bucket: "") }),
            ("flushInterval", { try rig.client { $0.flushInterval = .nan } }),
            ("maxQueueBytes", { try rig.client { $0.maxQueueBytes = 0 } }),
            ("path pattern", { try rig.client { $0.pathPatterns = ["shops"] } }),
            ("own session", { try rig.client { ($0.trust, $0.session) = (.selfSigned(Data()), .shared) } }),
            ("44 characters each", { try rig.client { $0.pinnedKeys = ["AB:CD"] } }),
            ("not both", { try rig.client { ($0.trust, $0.pinnedKeys) = (.pinned([Data()]), [zeros]) } }),
            ("own session", { try rig.client { ($0.session, $0.pinnedKeys) = (.shared, [zeros]) } }),
            ("needs an https url", { try pinning.validate(for: url("http://weir.test")) }),
            ("another WeirClient", { try rig.client() }),
        ]
        for (cause, attempt) in table {
            let error = #expect(throws: WeirClient.SetupError.self) { try attempt() }
            #expect(error?.description.contains(cause) == true, "\(cause)")
        }
        withExtendedLifetime(holder) {}
    }

    @Test(arguments: ["https://weir.test/in", "https://weir.test/in/", "https://weir.test/in/api/v2/write"])
    func `the route follows the path prefix, and the bucket stays one value`(base: String) throws {
        let endpoint = try Endpoint(url: url(base), token: "t\n", bucket: "a+b &c=é", isDryRun: false)
        let request = try endpoint.request(for: EncodedLines(), key: "k", sentAt: 0, allowsCellular: true)
        let expected = "https://weir.test/in/api/v2/write?bucket=a%2Bb%20%26c%3D%C3%A9&precision=ns"
        #expect(request.url?.absoluteString == expected)
    }
}
