import Testing
import WeirDelivery
import WeirIngest
import WeirPlatform
import WeirRollup
import WeirSpool

@testable import WeirAdmin

private func health(rates: Stats.Rates = Stats.Rates(), after change: (inout Snapshot) -> Void) -> Health {
    var snapshot = Snapshot(
        ingest: IngestStatus(), spool: SpoolStatus(), rollup: RollupStatus(),
        upstreams: [UpstreamStatus(name: "a"), UpstreamStatus(name: "b")])
    snapshot.spool.maxBytes = 100
    change(&snapshot)
    return Health(snapshot, rates: rates, wallSeconds: 0)
}

private func ago(_ seconds: Int64) -> Int64 { -seconds * 1_000_000_000 }

@Test func `each check turns at its threshold, and says what to do`() {
    let cases: [(change: (inout Snapshot) -> Void, expected: String)] = [
        ({ $0.spool.bytes = 80 }, ""), ({ $0.spool.bytes = 81 }, "spool warn"),
        ({ $0.spool.secondsUntilFull = 3600 }, ""), ({ $0.spool.secondsUntilFull = 3599 }, "spool warn"),
        ({ $0.spool.diskError = "x" }, "spool warn"),
        ({ $0.upstreams[1].lagSeconds = 299 }, ""), ({ $0.upstreams[1].lagSeconds = 300 }, "upstreams warn"),
        ({ $0.upstreams[0].state = .retrying }, "upstreams warn"),
        ({ $0.upstreams[0].state = .held }, "upstreams warn"),
        ({ $0.ingest.certificateExpiry = 14 * 86_400 }, ""),
        ({ $0.ingest.certificateExpiry = 14 * 86_400 - 1 }, "certificate warn"),
        ({ $0.ingest.certificateExpiry = .min }, "certificate warn"),
        ({ $0.rollup.lastError = "x" }, "rollup warn"),
        ({ $0.rollup.lagSeconds = 59 }, ""), ({ $0.rollup.lagSeconds = 60 }, "rollup warn"),
        (
            { $0.rollup.earlyEvictions = .init(count: 1, lastAt: ago(59), bucket: "b", token: "t") },
            "rollup warn"
        ),
        ({ $0.rollup.earlyEvictions = .init(count: 1, lastAt: ago(60), bucket: "b", token: "t") }, ""),
        ({ $0.upstreams[0].lastDrop = .init(reason: "x", source: nil, at: ago(59)) }, "dropped warn"),
        ({ $0.upstreams[0].lastDrop = .init(reason: "x", source: nil, at: ago(60)) }, ""),
        ({ $0.spool.refusedTokens = ["a": .rollupBehind, "b": .rollupBehind] }, "tokens warn"),
        ({ $0.lastReload = .refused(cause: "x") }, ""), ({ $0.ingest.isDraining = true }, "writes fail"),
        ({ $0.spool.refusal = .spoolFull }, "writes fail"),
        ({ $0.spool.refusal = .diskFailing }, "writes fail"),
    ]
    for (index, (change, expected)) in cases.enumerated() {
        let health = health(after: change)
        let troubled = health.checks.filter { $0.advice != nil }.map { "\($0.name) \($0.status)" }
        #expect(troubled.joined() == expected, "case \(index)")
        #expect(
            health.status.rawValue == (expected.isEmpty ? "pass" : String(expected.suffix(4))),
            "case \(index)")
    }
}

@Test func `the first words say whether data flows and how long the spool lasts`() {
    let busy = Stats.Rates(accepted: 1234.4, delivered: 0.5)
    let outage = health(rates: busy) {
        $0.upstreams[0].state = .retrying
        $0.spool.secondsUntilFull = 11_000
    }
    #expect(outage.headline == "Writes are safe, but not all are being delivered")
    #expect(
        outage.summary
            == "1,234 points a second in, 0.5 out to all upstreams together. At this rate the spool is full in 3 h."
    )
    #expect(health(rates: busy) { _ in }.headline == "Data is flowing")
    #expect(
        health(rates: .init(refusedRequests: 1)) { _ in }.headline == "Ready, but all that arrives is refused"
    )
    #expect(
        health(rates: .init(dropped: 1)) { $0.upstreams[0].state = .held }.headline
            == "Accepted points are being dropped")
    #expect(
        health(rates: .init(accepted: 1)) { $0.upstreams[0].lagSeconds = 20 }.headline
            == "Writes are safe, and waiting for delivery")
    #expect(health { _ in }.headline == "Ready, but no data is arriving")
}

@Test func `rates ignore totals from before a start or a reload, and history is bounded`() {
    func at(_ seconds: Int64) -> Instant { Instant(nanoseconds: seconds * 1_000_000_000) }
    var history = History()
    history.record(.init(time: at(0), accepted: ["a": 0], delivered: ["old": 9000, "kept": 500]))
    let rates = history.rates(
        upTo: .init(time: at(4), accepted: ["a": 10], delivered: ["kept": 508, "new": 7000]))
    #expect(rates == Stats.Rates(accepted: 2.5, delivered: 2, tokens: ["a": 2.5]))

    for step in 1...1000 {
        history.record(.init(time: at(Int64(2 * step)), accepted: ["a": 6 * step], pending: step))
    }
    let samples = history.samples(now: at(2001))
    #expect(samples.count == 300)
    #expect(
        samples.last
            == .init(secondsAgo: 1, accepted: 3, rejected: 0, delivered: 0, pending: 1000, refusedRequests: 0)
    )
}

@Test func `figures are rounded for reading, however large`() {
    #expect([0, 999, 1000, -1_234_567].map(Rounded.count) == ["0", "999", "1,000", "-1,234,567"])
    #expect(
        [0, 1023, 1536, 10 << 30, .max].map(Rounded.size) == [
            "0 B", "1023 B", "1.5 KiB", "10 GiB", "8388608 TiB",
        ])
    #expect([0.2, 119, 120, 200_000].map(Rounded.time) == ["0 s", "119 s", "2 min", "2 days"])
}

@Test func `a label stays one value`() {
    var exposition = Exposition()
    exposition.gauge("g", "Help.", [([("l", "a\"\\\n")], Double.infinity)])
    #expect(
        exposition.text == "# HELP weir_g Help.\n# TYPE weir_g gauge\n" + #"weir_g{l="a\"\\\n"} +Inf"# + "\n")
}
