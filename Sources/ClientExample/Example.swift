import Foundation
import WeirClient

#if canImport(FoundationNetworking)
    import FoundationNetworking
#endif

/// An app in miniature: it calls a local API through `WeirClient`, and prints what really happened, to
/// compare with the dashboard.
@main
struct Example {
    struct Shop: Decodable {
        let name: String
    }

    static func main() async {
        let arguments = CommandLine.arguments.dropFirst()
        guard let url = arguments.first.flatMap(URL.init(string:)), url.host != nil,
            let token = ProcessInfo.processInfo.environment["WEIR_TOKEN"],
            let rounds = Int(arguments.dropFirst().first ?? "20"), rounds > 0
        else { fail("usage: WEIR_TOKEN=secret WeirClientExample GATEWAY_URL [ROUNDS]") }
        do {
            try await run(gateway: url, token: token, rounds: rounds)
        } catch {
            fail("\(error)")
        }
    }

    static func run(gateway: URL, token: String, rounds: Int) async throws {
        var options = WeirClient.Options()
        options.diagnostics = { complain("weir: \($0)") }
        let caches = FileManager.default.urls(for: .cachesDirectory, in: .userDomainMask).first
        let folder = (caches ?? FileManager.default.temporaryDirectory).appendingPathComponent("weir-example")
        let weir = try WeirClient(
            url: gateway, token: token, bucket: "mobile", queueDirectory: folder, options: options)

        let api = try FlakyAPI()
        var waited: [FlakyAPI.Group: TimeInterval] = [:]
        for round in 1...rounds {
            // Two names for one server stand in for two services.
            for host in ["127.0.0.1", "localhost"] {
                for operation in [nil, "Search", "Checkout"] {
                    let request = try request(
                        to: "http://\(host):\(api.port)", operation: operation, id: round)
                    let start = ProcessInfo.processInfo.systemUptime
                    // An app would handle these errors. Here it is enough that they are measured.
                    if operation == nil {
                        _ = try? await weir.data(for: request) { body, _ in
                            try JSONDecoder().decode(Shop.self, from: body)
                        }
                    } else {
                        _ = try? await weir.data(for: request)
                    }
                    let group = FlakyAPI.Group(host: host, operation: operation ?? "-")
                    waited[group, default: 0] += ProcessInfo.processInfo.systemUptime - start
                }
            }
        }

        printTable(api.tallies, waited: waited)
        guard await weir.flush() else { fail("Some points wait in \(folder.path) for the next run.") }
    }

    static func request(to origin: String, operation: String?, id: Int) throws -> URLRequest {
        guard let url = URL(string: origin + (operation == nil ? "/shops/\(id)?lang=en" : "/graphql")) else {
            throw URLError(.badURL)
        }
        var request = URLRequest(url: url)
        if let operation {
            request.httpMethod = "POST"
            request.setValue("application/json", forHTTPHeaderField: "Content-Type")
            request.httpBody = try JSONEncoder().encode(["query": "query \(operation) { shop(id: \(id)) }"])
        }
        return request
    }

    /// `api_ms` is the mean time that the API spent on a call, and `app_ms` the mean time the app waited.
    static func printTable(
        _ tallies: [FlakyAPI.Group: FlakyAPI.Tally], waited: [FlakyAPI.Group: TimeInterval]
    ) {
        func printRow(_ cells: String...) {
            print(cells.map { $0.padding(toLength: 11, withPad: " ", startingAt: 0) }.joined())
        }
        printRow("host", "operation", "calls", "ok", "api_ms", "app_ms")
        for (group, tally) in tallies.sorted(by: { $0.key < $1.key }) {
            func mean(_ seconds: TimeInterval) -> String {
                String(format: "%.3f", 1000 * seconds / Double(tally.calls))
            }
            printRow(
                group.host, group.operation, "\(tally.calls)", "\(tally.successes)", mean(tally.seconds),
                mean(waited[group] ?? 0))
        }
    }

    static func complain(_ message: String) {
        try? FileHandle.standardError.write(contentsOf: Data((message + "\n").utf8))
    }

    static func fail(_ message: String) -> Never {
        complain(message)
        exit(1)
    }
}
