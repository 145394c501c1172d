import Testing
import WeirConfig
import WeirIngest
import WeirLineProtocol
import WeirPlatform
import WeirSpool

private let now = Intake.arrival

private func rule(_ measurement: Glob, keepRaw: Bool = true) -> RollupRule {
    RollupRule(measurement: measurement, window: .seconds(60), windowText: "1m", keepRaw: keepRaw)
}

@Suite struct LineJobTests {
    @Test func `good lines are kept, and the first bad ones are named`() {
        let job = Intake().write("m v=1 1\n\n# note\nm v=NaN\n" + String(repeating: "m time=1\n", count: 11))
        let summary = job.summary.split(separator: "\n")
        #expect(job.finishedLines() == ["m v=1 1"])
        #expect(
            [job.accepted, job.rejected, job.rejections[.syntax], job.rejections[.reservedName]] == [
                1, 12, 1, 11,
            ])
        #expect(summary.first == "partial write: 12 of 13 lines refused, 1 stored")
        #expect(summary[1].hasPrefix(#"line 4: field "v" is "NaN""#) && summary.last == "and 2 more")
        #expect(job.summary(partial: false).hasPrefix("12 of 13 lines refused, 0 stored\n"))
        #expect(job.errors.first?.excerpt == "m v=NaN")
    }

    @Test func `the size of the slices changes nothing, even with jobs taking turns`() {
        let intake = Intake(rollups: [rule("r", keepRaw: false)])
        let text = String(repeating: "m s=\"a\nb\" 1\nbad\nr v=.5 2\n", count: 4)
        let whole = intake.write(text)
        let body = Array(text.utf8)
        var jobs = [intake.processor.job(intake.request()), intake.processor.job(intake.request())]
        for turn in 0..<24 {
            _ = intake.processor.advance(&jobs[turn % 2], through: body.span, sliceBytes: 1)
        }
        #expect(whole.errors.map(\.line) == [3, 7, 11, 15] && whole.accepted == 8)
        #expect(
            jobs.map(\.results).allSatisfy {
                $0.finishedLines() == whole.finishedLines() && $0.errors == whole.errors
            })
    }

    @Test func `unstamped lines share their request's arrival, which never repeats`() {
        let intake = Intake()
        #expect(
            intake.write("m v=1\nm v=2") { $0.precision = .seconds }.outcome == [
                "m v=1 \(now)", "m v=2 \(now)",
            ])
        let slowUpload = intake.write("m v=1") { $0.arrival -= 5_000_000_000 }
        #expect(slowUpload.outcome == ["m v=1 \(now - 5_000_000_000)"])
        #expect(intake.write("m v=1").outcome == ["m v=1 \(now + 1)"])
    }

    @Test func `a client's clock is corrected once it is over a minute out`() {
        func stored(clockAheadBy error: Int64) -> [String] {
            Intake(Token(name: "t", buckets: ["*"], maxFuture: .seconds(60)))
                .write("m v=1 \(now / 1_000_000 + error)\nm v=2") {
                    $0.precision = .milliseconds
                    $0.sentAt = now / 1_000_000 + error
                }.outcome
        }
        #expect(stored(clockAheadBy: 60_000) == ["m v=1 \(now + 60_000_000_000)", "m v=2 \(now)"])
        for error: Int64 in [60_001, 3_600_000, -now / 1_000_000] {
            #expect(stored(clockAheadBy: error) == ["m v=1 \(now)", "m v=2 \(now)"])
        }
        #expect(Intake().write("m v=1 \(now)") { $0.sentAt = .min }.outcome == ["timestamp_range"])
    }

    @Test func `a refused timestamp names the precision that would fit`() {
        let intake = Intake(Token(name: "t", buckets: ["*"], maxAge: .seconds(3600), maxFuture: .seconds(60)))
        let cases: [(Int64, Precision, LineRejectionCause, String)] = [
            (now / 1_000_000, .nanoseconds, .tooOld, "precision=ms would fit"),
            (now / 1_000_000_000, .milliseconds, .tooOld, "precision=s would fit"),
            (now, .seconds, .timestampRange, "precision=ns would fit"),
            (12_000_000_000, .nanoseconds, .tooOld, "clock"),
            (now - 3_600_000_000_001, .auto, .tooOld, "clock"),
            (now + 60_000_000_001, .nanoseconds, .tooNew, "clock"),
        ]
        for (written, precision, cause, words) in cases {
            let error = intake.write("m v=1 \(written)") { $0.precision = precision }.errors.first
            #expect(error?.cause == cause && error?.message.contains(words) == true, "\(written)")
        }
        #expect(intake.write("m v=1 \(now - 3_600_000_000_000)\nm v=1 \(now + 60_000_000_000)").accepted == 2)
    }

    @Test func `a token writes only its measurements, however they are escaped`() {
        let intake = Intake(Token(name: "t", buckets: ["*"], measurements: ["app *"]))
        let job = intake.write("app\\ a v=1 1\nother v=1 2\nother v=1 3\napp\\ a v=1 4")
        #expect(job.outcome == ["app\\ a v=1 1", "app\\ a v=1 4", "measurement", "measurement"])
    }

    @Test func `token and header tags replace the client's, and stay one value`() {
        let intake = Intake(
            Token(name: "t", buckets: ["*"], tags: ["my app": "a,b"], headerTags: ["cc": "CC"]))
        let line = #"m,cc=XX,k=1,my\ app=forged v=1 1"#
        let cases: [(String?, String)] = [
            (nil, ""), ("", ""), (#"\"#, ""), ("DE", ",cc=DE"),
            ("x,admin=1 v=2\n\\", #",cc=x\,admin\=1\ v\=2\n"#),
        ]
        for (header, tag) in cases {
            let job = intake.write(line) { $0.headerTags = header.map { [("cc", $0)] } ?? [] }
            #expect(job.outcome == [#"m,k=1,my\ app=a\,b\#(tag) v=1 1"#])
        }
        let long = intake.write("m,k=\(String(repeating: "x", count: 65_520)) v=1")
        #expect(long.outcome == ["too_long"])
    }

    @Test func `a line that would make InfluxDB swallow the next is refused`() {
        let job = Intake().write(#"m,a\\ b="x v=1 1"# + "\n" + #"m,a=x\\ y s="fine" 2"#)
        #expect(job.outcome == [#"m,a=x\\ y s="fine" 2"#, "syntax"])
    }

    @Test func `lines are parted by where they go`() {
        let intake = Intake(rollups: [rule("both"), rule("hidden", keepRaw: false)])
        let body = "hidden v=1u 1\nraw v=1 2\nboth v=1 3\nhidden v=1 4"
        let parts = intake.write(body).parts(to: intake.request().routes, rules: RuleGeneration(number: 3))
        #expect(parts.map(\.route.upstreams) == [["main"], []])
        #expect(
            parts.map { String(decoding: $0.text, as: UTF8.self) } == [
                "raw v=1 2\nboth v=1 3\n", "hidden v=1u 1\nhidden v=1 4\n",
            ])
        #expect(
            parts.map { [$0.points, $0.rollupPoints, $0.hasUnsigned ? 1 : 0] } == [[2, 1, 0], [2, 2, 1]])
        #expect(intake.write(body) { $0.isDryRun = true }.finishedLines().joined(separator: "\n") == body)
    }

    @Test func `two backslashes before a space are refused wherever a row would inherit them`() {
        let body = [#"r,u=x",t=a\\ b\\=c v=1 1"#, #"m,u=x",t=a\\ b\\=c v=1 1"#, #"r,t=a\ b\\\ c v=1 1"#]
        let outcome = Intake(rollups: [rule("r")]).write(body.joined(separator: "\n")).outcome
        #expect(outcome == [body[1], body[2], "syntax"])
        let tagged = Token(name: "t", buckets: ["*"], tags: ["app": #"a\ b"#])
        #expect(Intake(tagged, rollups: [rule("r")]).write("r v=1 1").outcome == ["syntax"])
    }

    @Test(arguments: [[:], ["app": "a"]])
    func `what a rule would take must suit a rollup`(tags: [String: String]) {
        let token = Token(name: "t", buckets: ["*"], tags: tags)
        let day: Int64 = 86_400_000_000_000
        let body =
            "r,weir_late=true v=1\nr v=1 \(now + day + 1)\nr,weir=1 v=1 \(now + day)\nm,weir_x=1 v=1 \(now + 2 * day)"
        let job = Intake(token, rollups: [rule("r")]).write(body)
        #expect(job.accepted == 2 && job.errors.map(\.cause) == [.reservedName, .tooNew])
        let onlyRows = Intake(token, rollups: [rule("r")], send: [.rollups]).write("m v=1\nr v=1")
        #expect(onlyRows.accepted == 1 && onlyRows.errors.map(\.cause) == [.noDestination])
    }

    @Test func `a body that grows past max_inflated is too large, and leaves nothing behind`() {
        let intake = Intake(maxInflated: 52)
        for (text, expected) in [
            ("m v=1\nm v=2", LineProcessor.Progress.finished), ("m v=1\nm v=22", .tooLarge),
        ] {
            var job = intake.processor.job(intake.request())
            let body = Array(text.utf8)
            let progress = intake.processor.advance(&job, through: body.span)
            #expect(progress == expected)
        }
        #expect(intake.write("n v=1 1").outcome == ["n v=1 1"])
    }

    @Test func `nothing is kept of a body that is not UTF-8 text`() {
        let job = Intake().write("m\0 \0\nm v=1")
        #expect(job.outcome == ["encoding"] && job.summary.contains("UTF-16"))
    }

    @Test func `a dry run reports every error, up to a bound`() {
        let job = Intake().write(String(repeating: "x\n", count: 10_001)) { $0.isDryRun = true }
        #expect([job.errors.count, job.rejected] == [10_000, 10_001])
    }
}
