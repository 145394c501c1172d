import Testing
import WeirConfig
import WeirPlatform

@testable import WeirIngest

private func token(maxSeries: Int) -> Token { Token(name: "t", buckets: ["*"], maxSeries: maxSeries) }

@Suite struct MaxSeriesTests {
    @Test func `known series go on, in any order of tags, and new ones are refused`() {
        let pipeline = TestPipeline(token(maxSeries: 2))
        let results = pipeline.write("m,a=1,b=2 v=1\nm v=1\nm,b=2,a=1 w=1\nm,a=2,b=1 v=1\nn v=1\nm v=2")
        #expect(results.errors.map(\.line) == [4, 5] && results.rejections[.maxSeries] == 2)
        #expect(pipeline.write("m v=1", bucket: "another").outcome == ["max_series"])
    }

    @Test func `series are counted as they are stored`() {
        let schema = Schema(keepTags: ["path"], urlTags: ["path": ["/u/*"]])
        let results = TestPipeline(token(maxSeries: 1), schemas: [schema]).write(
            "m,id=1,path=/u/1 v=1\nm,id=2,path=/u/2 v=1")
        #expect(results.accepted == 2)
    }

    @Test func `refused lines and dry runs use none of the allowance`() {
        let rule = RollupRule(measurement: "*", window: .seconds(60), windowText: "1m")
        let pipeline = TestPipeline(token(maxSeries: 1), rollups: [rule])
        #expect(pipeline.write("m,weir_x=1 v=1").outcome == ["reserved_name"])
        let trial = pipeline.write("a v=1 1\nb v=1 2\na v=1 3") { $0.isDryRun = true }
        #expect(trial.outcome == ["a v=1 1", "a v=1 3", "max_series"])
        #expect(pipeline.write("c v=1 1").outcome == ["c v=1 1"])
    }

    @Test func `a series is forgotten after an hour or two without a line`() {
        let pipeline = TestPipeline(token(maxSeries: 2))
        func write(_ body: String, minute: Int64) -> [Int] {
            pipeline.write(body) { $0.now = Instant(nanoseconds: minute * 60_000_000_000) }.errors.map(\.line)
        }
        #expect(write("a v=1\nb v=1", minute: 59) == [])
        #expect(write("a v=1\nc v=1", minute: 119) == [2])
        #expect(write("c v=1\nb v=1\na v=1", minute: 120) == [2])
        #expect(write("d v=1\ne v=1\na v=1", minute: 600) == [3])
    }

    @Test func `a reload keeps the series, and may change the limit`() {
        let shared = SharedLineState()
        _ = TestPipeline(token(maxSeries: 2), shared: shared).write("a v=1\nb v=1")
        #expect(
            TestPipeline(token(maxSeries: 1), shared: shared).write("a v=1\nb v=1\nc v=1").errors.map(\.line)
                == [3]
        )
        #expect(
            TestPipeline(token(maxSeries: 3), shared: shared).write("c v=1\nd v=1").errors.map(\.line) == [2])
    }

    @Test func `the limit holds across threads`() {
        let shared = SharedLineState()
        let accepted = Locked(0)
        let threads = (0..<4).map { loop in
            Thread(name: "loop") {
                let body = (0..<500).map { "m,loop=\(loop),n=\($0) v=1\n" }.joined()
                let results = TestPipeline(token(maxSeries: 700), shared: shared).write(body)
                accepted.withLock { $0 += results.accepted }
            }
        }
        for thread in threads { thread.join() }
        #expect(accepted.withLock { $0 } == 700)
    }
}
