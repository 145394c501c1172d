import Foundation

/// An API on loopback that is sometimes slow or failing, and counts what it really did.
final class FlakyAPI: @unchecked Sendable {
    struct Group: Hashable, Comparable {
        let host: String
        let operation: String

        static func < (left: Group, right: Group) -> Bool {
            (left.host, left.operation) < (right.host, right.operation)
        }
    }

    struct Tally {
        var calls = 0
        var successes = 0
        var seconds: TimeInterval = 0
    }

    private let server: LoopbackServer
    private let lock = NSLock()
    private var account: [Group: Tally] = [:]

    var port: UInt16 { server.port }
    var tallies: [Group: Tally] { lock.withLock { account } }

    init() throws {
        server = try LoopbackServer()
        Thread.detachNewThread { self.server.serve(self.answer) }
    }

    private func answer(_ request: LoopbackServer.Request) -> (status: Int, body: String) {
        let start = ProcessInfo.processInfo.systemUptime
        let operation = ["Search", "Checkout"].first(where: request.body.contains)
        let group = Group(host: request.host, operation: operation ?? "-")
        let call = (tallies[group]?.calls ?? 0) + 1

        // Each group has its own pattern of delays and errors, so that no two look alike on the dashboard.
        let rhythm =
            (request.host == "localhost" ? 3 : 6)
            + ([nil, "Search", "Checkout"].firstIndex(of: operation) ?? 0)
        Thread.sleep(forTimeInterval: call % 5 == 0 ? 0.02 * Double(rhythm) : 0.005)
        let isSuccess = call % rhythm != 0
        let isLoud = call / rhythm % 2 == 0
        let reply: (Int, String) =
            switch (isSuccess, operation) {
            case (true, nil): (200, #"{"name": "Corner Shop"}"#)
            case (true, _): (200, #"{"data": {"shop": "Corner Shop"}}"#)
            case (false, _) where isLoud: (503, "try later")
            case (false, nil): (200, #"{"name": null}"#)
            case (false, _): (200, #"{"data": null, "errors": [{"message": "out of stock"}]}"#)
            }

        lock.withLock {
            account[group, default: Tally()].calls += 1
            account[group]?.successes += isSuccess ? 1 : 0
            account[group]?.seconds += ProcessInfo.processInfo.systemUptime - start
        }
        return reply
    }
}
