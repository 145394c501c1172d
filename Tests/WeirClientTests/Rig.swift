import CWeirZlib
import Foundation
import Testing

@testable import WeirClient

#if canImport(FoundationNetworking)
    import FoundationNetworking
#endif

/// A folder, a clock and a scripted gateway, for one client after another.
final class Rig: Transport {
    struct Upload {
        let request: URLRequest
        let text: String

        var key: String? { request.value(forHTTPHeaderField: "Idempotency-Key") }
        /// The `n` of each of `Rig.points`.
        var numbers: [Int] {
            text.split(separator: "\n").compactMap { Int($0.dropFirst(4).prefix { $0 != "i" }) }
        }
    }

    struct Reply {
        /// 0 is no answer, and -1 none until the upload is cancelled.
        var status: Int
        var headers: [String: String] = [:]
        var body = ""
    }

    let folder = FileManager.default.temporaryDirectory.appendingPathComponent("weir-test-\(UUID())")
    let notifications = NotificationCenter()
    let seconds = Locked<Int64>(1_800_000_000)
    private let script = Locked<@Sendable (Upload) -> Reply>({ _ in Reply(status: 204) })
    private let sent = Locked<[Upload]>([])
    private let heard = Locked<[Diagnostic]>([])

    deinit { try? FileManager.default.removeItem(at: folder) }

    var uploads: [Upload] { sent.withLock { $0 } }
    var diagnostics: [Diagnostic] { heard.withLock { $0 } }
    var files: [URL] {
        let names = (try? FileManager.default.contentsOfDirectory(atPath: folder.path)) ?? []
        return names.compactMap(BatchName.init(fileName:)).sorted().map {
            folder.appendingPathComponent($0.fileName)
        }
    }

    func points(_ kind: Diagnostic.Kind) -> Int {
        diagnostics.filter { $0.kind == kind }.reduce(0) { $0 + $1.points }
    }

    func answer(_ reply: @escaping @Sendable (Upload) -> Reply) { script.withLock { $0 = reply } }
    func answer(_ status: Int) { answer { _ in Reply(status: status) } }

    func client(
        _ policy: WeirClient.Policy = .init(), uploadTimeLimit: TimeInterval = .infinity,
        adjust: (inout WeirClient.Options) -> Void = { _ in }
    ) throws -> WeirClient {
        var options = WeirClient.Options()
        options.flushInterval = .infinity
        options.diagnostics = { [heard] diagnostic in heard.withLock { $0.append(diagnostic) } }
        adjust(&options)
        var environment = Environment()
        environment.transport = self
        environment.uploadTimeLimit = uploadTimeLimit
        environment.notifications = notifications
        environment.wallClock = { [seconds] in seconds.withLock { $0 * 1_000_000_000 } }
        return try WeirClient(
            url: url("https://weir.test"), token: "secret", bucket: "mobile", queueDirectory: folder,
            policy: policy, options: options, environment: environment)
    }

    /// Keeps the folder's next clients from all work in the background, until the result is called.
    func stallWorkers() throws -> () -> Void {
        let gate = DispatchSemaphore(value: 0)
        try FolderClaim(folder).release { gate.wait() }
        return { gate.signal() }
    }

    /// Leaves one sealed file for each range, as an earlier launch would.
    func queue(_ batches: Range<Int>...) async throws {
        let weir = try client(.init(networks: .none))
        for batch in batches {
            weir.record(batch)
            await weir.flush()
        }
    }

    func send(_ request: URLRequest, completion: @escaping @Sendable (UploadResult) -> Void) -> Cancel {
        let upload = Upload(request: request, text: gunzip(request.httpBody ?? Data()))
        let reply = script.withLock { $0 }(upload)
        sent.withLock { $0.append(upload) }
        if reply.status < 0 { return { completion(.failure("cancelled")) } }
        let response =
            reply.status == 0 ? nil : response(reply.status, from: request.url, headers: reply.headers)
        completion(response.map { .response($0, body: Data(reply.body.utf8)) } ?? .failure("no answer"))
        return {}
    }
}

extension WeirClient {
    func record(_ numbers: Range<Int>) {
        for number in numbers { record(Point("m", fields: ["n": number])) }
    }
}

func url(_ text: String) throws -> URL { try #require(URL(string: text)) }

func response(_ status: Int, from url: URL?, headers: [String: String] = [:]) -> HTTPURLResponse? {
    url.flatMap { HTTPURLResponse(url: $0, statusCode: status, httpVersion: nil, headerFields: headers) }
}

func eventually(_ condition: () -> Bool, sourceLocation: SourceLocation = #_sourceLocation) async throws {
    let deadline = uptime() + 60
    while !condition(), uptime() < deadline { try await Task.sleep(nanoseconds: 5_000_000) }
    try #require(condition(), sourceLocation: sourceLocation)
}

/// Empty unless `data` is one whole gzip member.
private func gunzip(_ data: Data) -> String {
    var input = Array(data)
    var output = [UInt8](repeating: 0, count: 256 << 10)
    var stream = z_stream()
    let count = input.withUnsafeMutableBufferPointer { input in
        output.withUnsafeMutableBufferPointer { output in
            _ = weir_inflate_init(&stream, 15 + 16)
            defer { inflateEnd(&stream) }
            (stream.next_in, stream.avail_in) = (input.baseAddress, uInt(input.count))
            (stream.next_out, stream.avail_out) = (output.baseAddress, uInt(output.count))
            return inflate(&stream, Z_FINISH) == Z_STREAM_END ? Int(stream.total_out) : 0
        }
    }
    return String(decoding: output[..<count], as: UTF8.self)
}
