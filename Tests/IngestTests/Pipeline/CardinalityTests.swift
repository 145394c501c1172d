import Testing
import WeirConfig
import WeirLineProtocol
import WeirPlatform

@testable import WeirIngest

@Suite struct CardinalityTests {
    @Test(arguments: [1, 40, 6000, 100_000])
    func `a distinct count is within five percent, however often values repeat`(count: Int) {
        var counter = DistinctCounter()
        for _ in 0..<2 {
            var random = SeededRandom(seed: 7)
            for _ in 0..<count {
                if counter.isFull { counter.addRegisters(4096) }
                _ = counter.insert(random.next())
            }
        }
        #expect(abs(counter.estimate / Double(count) - 1) < 0.05)
    }

    @Test func `a heavy client is found among many light ones`() {
        var clients = TopClients()
        for number in 0..<5000 {
            clients.add(1, to: IPAddress(bits: number % 5 == 4 ? 0 : UInt128(number + 1)))
        }
        #expect(clients.ranked.first?.address == IPAddress(bits: 0) && clients.ranked.first?.amount == 1000)
    }

    @Test func `a tally stays within its size, and says so`() {
        var tally = TrafficTally(.init(entries: 10, estimates: 3, registers: 256))
        func add(_ line: (Int) -> String) {
            let text = Array((0..<100).map { "\(line($0)) v=1 1\n" }.joined().utf8)
            tally.add(text.span, bucket: Bucket("b"), from: IPAddress(bits: 0))
        }
        add { "m,id=\($0)" }
        #expect(tally.isTruncated && tally.entries.values.count { $0.distinct.isFull } == 1)
        add { "m\($0)" }
        #expect(tally.entries.count == 10 && tally.total?.points == 200)
    }

    @Test func `a refusal blames no tag for a flood of measurements`() {
        let pipeline = TestPipeline(Token(name: "t", buckets: ["*"], maxSeries: 2500))
        _ = pipeline.write("cpu,host=a v=1\ncpu,host=b v=1\n")
        let message = pipeline.write((0..<2500).map { "job\($0) v=1\n" }.joined()).errors.first?.message
        #expect(message?.contains("over 2000 names") == true)
    }

    @Test func `a refusal blames the tag that grew, not a larger one that is known`() {
        let pipeline = TestPipeline(Token(name: "t", buckets: ["*"], maxSeries: 120))
        func write(_ key: String, count: Int, minute: Int64) -> WriteResults {
            pipeline.write((0..<count).map { "\(key)=\($0) v=1\n" }.joined()) {
                $0.now = Instant(nanoseconds: minute * 60_000_000_000)
            }
        }
        _ = write("cpu,host", count: 100, minute: 0)
        _ = write("cpu,host", count: 100, minute: 61)
        let message = write("web,id", count: 21, minute: 61).errors.first?.message
        #expect(message?.contains(#"the tag "id" of the measurement "web" grew most"#) == true)
    }
}
