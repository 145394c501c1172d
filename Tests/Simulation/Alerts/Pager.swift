import WeirHTTPClient
import WeirPlatform

/// A webhook that checks what it is told against the model.
struct Pager {
    private struct Message: Decodable {
        struct Alert: Decodable {
            let status, startsAt, endsAt: String
            let labels: [String: String]
        }

        let alerts: [Alert]
    }

    /// `every` plus `grace`.
    private static let tolerance = 90 * Traffic.second

    let name: String
    /// When it fails. One that never does must also hear of everything in time.
    let outages: [Range<Int64>]
    /// weir cannot know that the last message arrived.
    private var mayRepeat = false
    private var lastHeardAt = Int64.min
    private(set) var repeats = 0
    private var expected: [Transition]
    private var lastBody: [UInt8] = []
    /// Each rule and evaluation that has had a message.
    private var evaluations: Set<String> = []

    init(_ name: String, outages: [Range<Int64>], expecting transitions: [Transition]) {
        (self.name, self.outages, expected) = (name, outages, transitions)
    }

    mutating func receive(_ request: OutgoingRequest, at now: Int64, using random: inout SeededRandom) throws
        -> Result<Reply, NoReply>
    {
        let isOut = outages.contains { $0.contains(now) }
        if isOut, random.chance(0.9) {
            return random.pick([.success(Reply(status: 503)), .failure(NoReply(.unreachable, "refused"))])
        }
        let body = request.body.reduce([], +)
        if body == lastBody {
            try require(mayRepeat, "\(name) got a message twice, though its answer was not lost")
            repeats += 1
        } else {
            try check(JSON.decode(Message.self, from: body, keys: .asDeclared), at: now)
        }
        (lastBody, lastHeardAt, mayRepeat) = (body, now, isOut)
        return isOut ? .failure(NoReply(.timeout, "timed out")) : .success(Reply(status: 200))
    }

    /// Only a message that was in flight as weir died may come again.
    mutating func noteDeath(at now: Int64) { if lastHeardAt == now { mayRepeat = true } }

    private mutating func check(_ message: Message, at now: Int64) throws {
        let changes = message.alerts.map {
            (alert: $0, time: $0.status == "firing" ? $0.startsAt : $0.endsAt)
        }
        let evaluation = "\(changes[0].alert.labels["alertname"] ?? "") at \(changes.map(\.time).max() ?? "")"
        try require(evaluations.insert(evaluation).inserted, "\(name) got two messages for \(evaluation)")
        for (alert, time) in changes {
            guard let country = alert.labels["country"], Traffic.countries.contains(country) else { continue }
            let heard = Transition(
                rule: alert.labels["alertname"] ?? "", country: country,
                isAbsent: alert.labels["absent"] == "true",
                isFiring: alert.status == "firing", time: now)
            let told = "\(name) heard that \(heard.subject) is \(alert.status) since \(time)"
            guard let index = expected.firstIndex(where: { $0.subject == heard.subject }) else {
                throw BrokenPromise(description: "\(told), which the model does not expect")
            }
            let wanted = expected.remove(at: index)
            let allowed =
                formatTimestamp(wanted.time - Self.tolerance)...formatTimestamp(wanted.time + Self.tolerance)
            try require(
                wanted.isFiring == heard.isFiring && allowed.contains(time),
                "\(told), but the model has \(wanted.isFiring ? "firing" : "resolved") at \(formatTimestamp(wanted.time))"
            )
            // The simulation's own tick comes on top of the model's grace.
            let deadline = wanted.time + 30 * Traffic.second + Self.tolerance + AlertDay.tick.nanosecondCount
            try require(!outages.isEmpty || now <= deadline, "\(told), but only at \(formatTimestamp(now))")
        }
    }

    func checkNothingIsMissing() throws {
        try require(expected.isEmpty, "\(name) never heard of \(expected.map(\.subject))")
    }
}
