import Foundation
import WeirClient
import WeirSealing

#if canImport(FoundationNetworking)
    import FoundationNetworking
#endif

/// An app for the end-to-end tests to steer, and the benchmark of `record`.
///
///     WeirClientDriver benchmark
///     WeirClientDriver URL TOKEN BUCKET FOLDER [--debug] [--clock-error=SECONDS]
///         [--seal-to=PUBLIC_KEY] [--ask-every=SECONDS] [--own-session]
///
/// Each line of input is `flush`, a URL to measure, or a point as JSON. Each line of output is JSON: a
/// diagnostic, or the result of a flush.
@main
struct Driver {
    struct Input: Decodable {
        let measurement: String
        let tags: [String: String]
        /// A type and a text for each, which JSON's numbers could not carry exactly.
        let fields: [String: [String]]
        let time: Double?

        var point: Point {
            Point(
                measurement, tags: tags, fields: fields.compactMapValues(Self.value),
                time: time.map(Date.init(timeIntervalSince1970:)))
        }

        static func value(_ typed: [String]) -> (any FieldValueConvertible)? {
            switch (typed.first, typed.last ?? "") {
            case ("float", let text): Double(text)
            case ("integer", let text): Int64(text)
            case ("unsigned", let text): UInt64(text)
            case ("boolean", let text): Bool(text)
            case (_, let text): text
            }
        }
    }

    struct Output: Encodable {
        var kind: String
        var points: Int?
        var message: String?
        var isSent: Bool?

        func write() {
            try? FileHandle.standardOutput.write(contentsOf: JSONEncoder().encode(self) + Data("\n".utf8))
        }
    }

    /// An app's own delegate, which knows no password and follows no redirect.
    final class Delegate: NSObject, URLSessionTaskDelegate {
        func urlSession(
            _ session: URLSession, task: URLSessionTask, didReceive challenge: URLAuthenticationChallenge,
            completionHandler:
                @escaping @Sendable (URLSession.AuthChallengeDisposition, URLCredential?) -> Void
        ) {
            Output(kind: "challenged").write()
            completionHandler(.performDefaultHandling, nil)
        }

        func urlSession(
            _ session: URLSession, task: URLSessionTask, willPerformHTTPRedirection response: HTTPURLResponse,
            newRequest request: URLRequest, completionHandler: @escaping @Sendable (URLRequest?) -> Void
        ) {
            completionHandler(nil)
        }
    }

    static func main() async throws {
        let arguments = Array(CommandLine.arguments.dropFirst())
        if arguments == ["benchmark"] { return try await Benchmark().run() }
        guard arguments.count >= 4, let url = URL(string: arguments[0]) else { throw URLError(.badURL) }

        var options = WeirClient.Options()
        options.isDebug = arguments.contains("--debug")
        options.diagnostics = { Output(kind: "\($0.kind)", points: $0.points, message: $0.message).write() }
        if arguments.contains("--own-session") {
            options.session = URLSession(configuration: .ephemeral, delegate: Delegate(), delegateQueue: nil)
        }
        func value(of flag: String) -> String? {
            arguments.first { $0.hasPrefix("\(flag)=") }.map { String($0.dropFirst(flag.count + 1)) }
        }
        if #available(macOS 14, *) {
            options.sealing = try value(of: "--seal-to").map(WeirClient.Sealing.init(publicKey:))
        }
        var environment = Environment()
        if let seconds = value(of: "--ask-every").flatMap({ Double($0) }) {
            environment.askInterval = seconds
        }
        let errorNanoseconds = (value(of: "--clock-error").flatMap { Int64($0) } ?? 0) * 1_000_000_000
        environment.wallClock = { [trueClock = environment.wallClock] in trueClock() + errorNanoseconds }
        let weir = try WeirClient(
            url: url, token: arguments[1], bucket: arguments[2],
            queueDirectory: URL(fileURLWithPath: arguments[3]),
            policy: .init(), options: options,
            environment: environment)

        while let line = readLine() {
            if line == "flush" {
                Output(kind: "flushed", isSent: await weir.flush()).write()
            } else if line.hasPrefix("http"), let url = URL(string: line) {
                var request = URLRequest(url: url)
                request.timeoutInterval = 2
                _ = try? await weir.data(for: request)
            } else {
                weir.record(try JSONDecoder().decode(Input.self, from: Data(line.utf8)).point)
            }
        }
    }
}
