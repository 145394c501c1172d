import WeirConfig
import WeirPlatform

/// A day of API calls from four countries. Those from DE fail for a while, and BR falls silent for a while.
struct Traffic {
    struct Call {
        let country: String
        let time: Int64
        let isOK: Bool

        var line: String { "call,os=ios,country=\(country) ok=\(isOK),seconds=0.25 \(time)\n" }
    }

    static let second: Int64 = 1_000_000_000
    static let minute = 60 * second
    static let hour = 60 * minute
    static let countries = ["BR", "DE", "FR", "US"]

    let day: Range<Int64>
    let incident: Range<Int64>
    let silence: Range<Int64>
    /// By time.
    private(set) var calls: [Call] = []

    /// `start` is a whole minute.
    init(start: Int64, using random: inout SeededRandom) {
        func span() -> Range<Int64> {
            let from = start + Int64(random.number(4 * 3600...18 * 3600)) * Self.second
            return from..<from + Int64(random.number(2 * 3600...4 * 3600)) * Self.second
        }
        (day, incident, silence) = (start..<start + 24 * Self.hour, span(), span())
        // DE may be new, and then needs a place among the groups.
        let launch = random.pick([start, incident.lowerBound - Self.hour])
        for (number, time) in stride(from: start, to: day.upperBound, by: 20 * Int(Self.second) / 3 + 1)
            .enumerated()
        {
            for country in Self.countries {
                if country == "BR" ? silence.contains(time) : country == "DE" && time < launch { continue }
                let fails = country == "DE" ? incident.contains(time) : number % 200 == 199
                calls.append(Call(country: country, time: time, isOK: !fails))
            }
        }
    }
}

/// An alert's start or end.
struct Transition: Equatable {
    /// The rule, the country, and whether it is about silence.
    let subject: String
    let isFiring: Bool
    let time: Int64

    init(rule: String, country: String, isAbsent: Bool, isFiring: Bool, time: Int64) {
        subject = "\(rule) \(country)\(isAbsent ? " absent" : "")"
        (self.isFiring, self.time) = (isFiring, time)
    }
}

/// The rules of the day, and what they should say if every call arrived at once and weir never failed.
enum AlertModel {
    static let rules: [AlertRule] = {
        var availability = AlertRule(name: "availability", field: "ok", stat: .mean, over: .seconds(600))
        (availability.threshold, availability.minCount, availability.absentFor) = (
            .below(0.905), 20, .seconds(900)
        )
        var traffic = AlertRule(name: "traffic", field: "seconds", stat: .count, over: .seconds(600))
        (traffic.threshold, traffic.pendingFor) = (.below(25), .seconds(300))
        return [availability, traffic].map { rule in
            var rule = rule
            (rule.by, rule.maxGroups, rule.notify) = (["country"], 20, ["steady", "flaky"])
            return rule
        }
    }()

    /// It uses none of weir's code.
    static func transitions(of traffic: Traffic) -> [Transition] {
        var found: [Transition] = []
        for country in Traffic.countries {
            let byMinute = Dictionary(grouping: traffic.calls.filter { $0.country == country }) {
                $0.time / Traffic.minute
            }
            var firing: Set<String> = []
            var isKnown = false
            var (newest, lowSince): (Int64?, Int64?)
            for end in traffic.day.lowerBound / Traffic.minute + 1...traffic.day.upperBound / Traffic.minute {
                let time = end * Traffic.minute
                func set(_ rule: String, isAbsent: Bool = false, _ isFiring: Bool) {
                    let change = Transition(
                        rule: rule, country: country, isAbsent: isAbsent, isFiring: isFiring, time: time)
                    let isNews =
                        isFiring
                        ? firing.insert(change.subject).inserted : firing.remove(change.subject) != nil
                    if isNews { found.append(change) }
                }
                let calls = (end - 10..<end).flatMap { byMinute[$0] ?? [] }
                newest =
                    byMinute[end]?.last { $0.time < time + 30 * Traffic.second }?.time ?? calls.last?.time
                    ?? newest
                guard let newest else { continue }
                if calls.count >= 20 {
                    set("availability", Double(calls.count(where: \.isOK)) / Double(calls.count) < 0.905)
                }
                set("availability", isAbsent: true, time - newest >= 15 * Traffic.minute)
                isKnown = isKnown || !calls.isEmpty
                lowSince = isKnown && calls.count < 25 ? lowSince ?? time : nil
                set("traffic", lowSince.map { time - $0 >= 5 * Traffic.minute } ?? false)
            }
        }
        return found
    }
}
