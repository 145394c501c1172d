import Testing
import WeirConfig
import WeirLineProtocol
import WeirPlatform
import WeirSpool

@testable import WeirIngest

private let now = TestPipeline.arrival

private func rule(_ measurement: Glob, keepRaw: Bool = true) -> RollupRule {
    RollupRule(measurement: measurement, window: .seconds(60), windowText: "1m", keepRaw: keepRaw)
}

@Suite struct WritePipelineTests {
    @Test func `good lines are kept, and the first bad ones are named`() {
        let results = TestPipeline().write(
            "m v=1 1\n\n# note\nm v=NaN\n" + String(repeating: "m time=1\n", count: 11))
        let summary = results.summary(isStored: true).split(separator: "\n")
        #expect(results.acceptedLines() == ["m v=1 1"])
        #expect(
            [
                results.accepted, results.rejected, results.rejections[.syntax],
                results.rejections[.reservedName],
            ] == [
                1, 12, 1, 11,
            ])
        #expect(summary.first == "partial write: 12 of 13 lines refused, 1 stored")
        #expect(summary[1].hasPrefix(#"line 4: field "v" is "NaN""#) && summary.last == "and 2 more")
        #expect(results.summary(isStored: false).hasPrefix("12 of 13 lines refused, 0 stored\n"))
        #expect(results.errors.first?.excerpt == "m v=NaN")
    }

    @Test func `the size of the slices changes nothing, even with writes taking turns`() {
        let pipeline = TestPipeline(rollups: [rule("r", keepRaw: false)])
        let text = String(repeating: "m s=\"a\nb\" 1\nbad\nr v=.5 2\n", count: 4)
        let whole = pipeline.write(text)
        let body = Array(text.utf8)
        var (writes, offsets) = ([pipeline.begin(), pipeline.begin()], [0, 0])
        for turn in 0..<24 {
            _ = writes[turn % 2].process(body.span, from: &offsets[turn % 2], sliceBytes: 1)
        }
        #expect(whole.errors.map(\.line) == [3, 7, 11, 15] && whole.accepted == 8)
        #expect(
            writes.map(\.results).allSatisfy {
                $0.acceptedLines() == whole.acceptedLines() && $0.errors == whole.errors
            })
    }

    @Test func `lines that a decoder feeds in pieces are treated as one body`() {
        let token = Token(name: "t", buckets: ["*"], measurements: ["m", "r"])
        let pipeline = TestPipeline(token, rollups: [rule("r", keepRaw: false)])
        // Each measurement lies where the previous piece's did.
        let pieces = ["m v=1 1\n", "r v=1 2\n", "x v=1 3\n", "m v=1 4\nr v=1 5\n"]
        var write = pipeline.begin()
        for piece in pieces {
            let bytes = Array(piece.utf8)
            var offset = 0
            let progress = write.process(bytes.span, from: &offset, sliceBytes: 100)
            #expect(progress == .finished)
        }
        let (results, whole) = (write.finish(), pipeline.write(pieces.joined()))
        #expect(results.outputs.map(\.points) == [2, 2] && results.errors.map(\.line) == [3])
        #expect(results.outputs.map(\.text) == whole.outputs.map(\.text) && results.errors == whole.errors)
    }

    @Test func `unstamped lines share their request's arrival, which never repeats`() {
        let pipeline = TestPipeline()
        #expect(
            pipeline.write("m v=1\nm v=2") { $0.precision = .seconds }.outcome == [
                "m v=1 \(now)", "m v=2 \(now)",
            ])
        let slowUpload = pipeline.write("m v=1") { $0.arrival -= 5_000_000_000 }
        #expect(slowUpload.outcome == ["m v=1 \(now - 5_000_000_000)"])
        #expect(pipeline.write("m v=1").outcome == ["m v=1 \(now + 1)"])
    }

    @Test func `a client's clock is corrected once it is over a minute out`() {
        func stored(clockAheadBy error: Int64) -> [String] {
            TestPipeline(Token(name: "t", buckets: ["*"], maxFuture: .seconds(60)))
                .write("m v=1 \(now / 1_000_000 + error)\nm v=2") {
                    $0.precision = .milliseconds
                    $0.sentAt = now / 1_000_000 + error
                }.outcome
        }
        #expect(stored(clockAheadBy: 60_000) == ["m v=1 \(now + 60_000_000_000)", "m v=2 \(now)"])
        for error: Int64 in [60_001, 3_600_000, -now / 1_000_000] {
            #expect(stored(clockAheadBy: error) == ["m v=1 \(now)", "m v=2 \(now)"])
        }
        #expect(TestPipeline().write("m v=1 \(now)") { $0.sentAt = .min }.outcome == ["timestamp_range"])
    }

    @Test func `a refused timestamp names the precision that would fit`() {
        let pipeline = TestPipeline(
            Token(name: "t", buckets: ["*"], maxAge: .seconds(3600), maxFuture: .seconds(60)))
        let cases: [(Int64, Precision, LineRejectionCause, String)] = [
            (now / 1_000_000, .nanoseconds, .tooOld, "precision=ms would fit"),
            (now / 1_000_000_000, .milliseconds, .tooOld, "precision=s would fit"),
            (now, .seconds, .timestampRange, "precision=ns would fit"),
            (12_000_000_000, .nanoseconds, .tooOld, "clock"),
            (now - 3_600_000_000_001, .auto, .tooOld, "clock"),
            (now + 60_000_000_001, .nanoseconds, .tooNew, "clock"),
        ]
        for (written, precision, cause, phrase) in cases {
            let error = pipeline.write("m v=1 \(written)") { $0.precision = precision }.errors.first
            #expect(error?.cause == cause && error?.message.contains(phrase) == true, "\(written)")
        }
        #expect(
            pipeline.write("m v=1 \(now - 3_600_000_000_000)\nm v=1 \(now + 60_000_000_000)").accepted == 2)
    }

    @Test func `a token writes only its measurements, however they are escaped`() {
        let pipeline = TestPipeline(Token(name: "t", buckets: ["*"], measurements: ["app *"]))
        let results = pipeline.write("app\\ a v=1 1\nother v=1 2\nother v=1 3\napp\\ a v=1 4")
        #expect(results.outcome == ["app\\ a v=1 1", "app\\ a v=1 4", "measurement", "measurement"])
    }

    @Test func `token and header tags replace the client's, and stay one value`() {
        let pipeline = TestPipeline(
            Token(name: "t", buckets: ["*"], tags: ["my app": "a,b"], headerTags: ["cc": "CC"]))
        let line = #"m,cc=XX,k=1,my\ app=forged v=1 1"#
        let cases: [(String?, String)] = [
            (nil, ""), ("", ""), (#"\"#, ""), ("DE", ",cc=DE"),
            ("x,admin=1 v=2\n\\", #",cc=x\,admin\=1\ v\=2\n"#),
        ]
        for (header, tag) in cases {
            let results = pipeline.write(line) { $0.headerTags = header.map { [("cc", $0)] } ?? [] }
            #expect(results.outcome == [#"m,k=1,my\ app=a\,b\#(tag) v=1 1"#])
        }
        let long = pipeline.write("m,k=\(String(repeating: "x", count: 65_520)) v=1")
        #expect(long.outcome == ["too_long"])
    }

    @Test func `a line that would make InfluxDB swallow the next is refused`() {
        let results = TestPipeline().write(#"m,a\\ b="x v=1 1"# + "\n" + #"m,a=x\\ y s="fine" 2"#)
        #expect(results.outcome == [#"m,a=x\\ y s="fine" 2"#, "syntax"])
    }

    @Test func `each route gets its own output`() {
        let pipeline = TestPipeline(rollups: [rule("both"), rule("hidden", keepRaw: false)])
        let body = "hidden v=1u 1\nraw v=1 2\nboth v=1 3\nhidden v=1 4"
        let parts = pipeline.write(body).outputs
        #expect(parts.map(\.route.upstreams) == [["main"], []])
        #expect(
            parts.map { String(decoding: $0.text, as: UTF8.self) } == [
                "raw v=1 2\nboth v=1 3\n", "hidden v=1u 1\nhidden v=1 4\n",
            ])
        #expect(
            parts.map { [$0.points, $0.rollupPoints, $0.hasUnsigned ? 1 : 0] } == [[2, 1, 0], [2, 2, 1]])
        #expect(pipeline.write(body) { $0.isDryRun = true }.acceptedLines().joined(separator: "\n") == body)
    }

    @Test func `two backslashes before a space are refused wherever a row would inherit them`() {
        let body = [#"r,u=x",t=a\\ b\\=c v=1 1"#, #"m,u=x",t=a\\ b\\=c v=1 1"#, #"r,t=a\ b\\\ c v=1 1"#]
        let outcome = TestPipeline(rollups: [rule("r")]).write(body.joined(separator: "\n")).outcome
        #expect(outcome == [body[1], body[2], "syntax"])
        let tagged = Token(name: "t", buckets: ["*"], tags: ["app": #"a\ b"#])
        #expect(TestPipeline(tagged, rollups: [rule("r")]).write("r v=1 1").outcome == ["syntax"])
    }

    @Test(arguments: [[:], ["app": "a"]])
    func `what a rule would take must suit a rollup`(tags: [String: String]) {
        let token = Token(name: "t", buckets: ["*"], tags: tags)
        let day: Int64 = 86_400_000_000_000
        let body =
            "r,weir_late=true v=1\nr v=1 \(now + day + 1)\nr,weir=1 v=1 \(now + day)\nm,weir_x=1 v=1 \(now + 2 * day)"
        let results = TestPipeline(token, rollups: [rule("r")]).write(body)
        #expect(results.accepted == 2 && results.errors.map(\.cause) == [.reservedName, .tooNew])
        let onlyRows = TestPipeline(token, rollups: [rule("r")], send: [.rollups]).write("m v=1\nr v=1")
        #expect(onlyRows.accepted == 1 && onlyRows.errors.map(\.cause) == [.noDestination])
    }

    @Test func `a body that grows past max_inflated is too large, and leaves nothing behind`() {
        let pipeline = TestPipeline(maxInflated: 52)
        for (text, expected) in [
            ("m v=1\nm v=2", WritePipeline.Progress.finished), ("m v=1\nm v=22", .tooLarge),
        ] {
            var (write, offset) = (pipeline.begin(), 0)
            let body = Array(text.utf8)
            let progress = write.process(body.span, from: &offset, sliceBytes: 64 << 10)
            #expect(progress == expected)
        }
        #expect(pipeline.write("n v=1 1").outcome == ["n v=1 1"])
    }

    @Test func `nothing is kept of a body that is not UTF-8 text`() {
        let results = TestPipeline().write("m\0 \0\nm v=1")
        #expect(results.outcome == ["encoding"] && results.summary(isStored: true).contains("UTF-16"))
    }

    @Test func `a dry run reports every error, up to a bound`() {
        let results = TestPipeline().write(String(repeating: "x\n", count: 10_001)) { $0.isDryRun = true }
        #expect([results.errors.count, results.rejected] == [10_000, 10_001])
    }
}
