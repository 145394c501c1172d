import Testing
import WeirPlatform

@testable import WeirSpool

private func receipt(
    _ numbers: Range<Int>, of sender: UInt64 = 1, refusal: UInt8 = 0, at seconds: UInt32 = 100
)
    -> Receipt
{
    Receipt(
        token: "app", sender: sender, acceptedAtSeconds: seconds,
        runs: [Receipt.Run(numbers, refusal: refusal)])
}

extension Rig {
    fileprivate func submission(_ text: String, with receipt: Receipt) -> Submission {
        var submission = submission(text)
        submission.receipts = [receipt]
        return submission
    }

    fileprivate func recall(_ numbers: Range<Int>, token: String = "app") -> [Receipt.Run] {
        spool.writer.recall(numbers, of: 1, token: token, acceptedAtSeconds: 100).runs
    }
}

struct SenderTests {
    @Test(arguments: 0..<20 as Range<UInt64>)
    func `a table gives each line the first fate that it was told`(seed: UInt64) {
        var (random, table, fates) = (SeededRandom(seed: seed), SenderTable(), [Int: UInt8]())
        for _ in 0..<40 {
            let first = Int.random(in: 0..<200, using: &random)
            let numbers = first..<first + Int.random(in: 1...12, using: &random)
            let added = receipt(numbers, refusal: UInt8.random(in: 0...2, using: &random))
            #expect(table.overlaps(added) == numbers.contains { fates[$0] != nil })
            table.add(added)
            for number in numbers where fates[number] == nil { fates[number] = added.runs[0].refusal }
        }
        var copy = SenderTable()
        for receipt in table.receipts(token: "app") { copy.add(receipt) }
        let runs = copy.recall(50..<150, of: 1, acceptedAtSeconds: 100).runs
        let recalled = Dictionary(
            uniqueKeysWithValues: runs.flatMap { run in run.numbers.map { ($0, run.refusal) } })
        #expect(recalled == fates.filter { (50..<150).contains($0.key) })
        #expect(copy.runCount == table.runCount)
    }

    @Test(
        arguments: [
            (20..<30, 1, false), (40..<50, 1, false), (10..<20, 1, false), (5..<15, 1, true),
            (0..<5, 2, false),
            (5..<9, 2, true),
        ] as [(Range<Int>, UInt64, Bool)])
    func `lines are uncertain where earlier receipts may be missing`(
        numbers: Range<Int>, sender: UInt64, is: Bool
    ) {
        var table = SenderTable()
        table.add(receipt(10..<20))
        #expect(table.recall(numbers, of: sender, acceptedAtSeconds: 100).isUncertain == `is`)
    }

    @Test func `the idlest senders are forgotten, and their resends are then uncertain`() {
        var table = SenderTable(maxSenders: 8)
        for sender in 2..<100 as Range<UInt64> {
            table.add(receipt(Int(sender)..<Int(sender) + 1, of: 1))
            table.add(receipt(0..<1, of: sender, at: UInt32(sender)))
        }
        var copy = SenderTable(maxSenders: 8)
        for receipt in table.receipts(token: "app") { copy.add(receipt) }
        #expect((8...9).contains(copy.senderCount))
        #expect(
            copy.recall(2..<100, of: 1, acceptedAtSeconds: 100) == Recollection(runs: [Receipt.Run(2..<100)]))
        #expect(copy.recall(0..<1, of: 50, acceptedAtSeconds: 50) == Recollection(isUncertain: true))
        #expect(copy.recall(0..<1, of: 500, acceptedAtSeconds: 500) == Recollection())
    }

    @Test func `the sender with the most refusals forgets its oldest`() {
        var table = SenderTable(maxRuns: 64)
        for number in 0..<5 { table.add(receipt(number..<number + 1, of: 2, refusal: UInt8(number % 2))) }
        for number in 0..<1000 { table.add(receipt(number..<number + 1, refusal: UInt8(number % 2))) }
        #expect(table.runCount <= 72)
        #expect(table.recall(0..<5, of: 2, acceptedAtSeconds: 100).runs.count == 5)
        #expect(table.recall(950..<1000, of: 1, acceptedAtSeconds: 100).runs.count == 50)
        #expect(table.recall(0..<10, of: 1, acceptedAtSeconds: 100) == Recollection(isUncertain: true))
    }

    @Test func `of two writes with the same lines only the first is stored`() throws {
        let rig = try Rig()
        let write = rig.submission("m v=1 1\n", with: receipt(0..<1))
        #expect(rig.write(write, write) == [.stored, .overtaken])
        #expect(rig.write(write) == [.overtaken])
        #expect(try rig.texts() == ["m v=1 1\n"])
        #expect(rig.recall(0..<1, token: "other") == [])
    }

    @Test func `receipts outlive their records, a long outage and the rewriting of the keys log`() throws {
        let rig = try Rig()
        for round in 0..<3 {
            var write = Submission(parts: [])
            write.receipts = (0..<3000).map { receipt(round * 3000 + $0..<round * 3000 + $0 + 1) }
            #expect(rig.write(write) == [.stored])
            rig.time.advance(by: .seconds(400 * 86_400))
            rig.spool.checkpointer.checkpointIfDue()
        }
        rig.time.advance(by: .seconds(10))
        rig.spool.checkpointer.checkpointIfDue()
        #expect(rig.spool.status.bytes == 0)
        try rig.restart()
        #expect(rig.recall(0..<10_000) == [Receipt.Run(0..<9000)])
    }

    @Test func `each bucket's lines are numbered without gaps, and a restart begins new senders`() throws {
        let rig = try Rig()
        rig.write(rig.submission("m v=1 1\nm v=1 2\n"), rig.submission("m v=1 3\n", bucket: "other"))
        var random = SeededRandom(seed: 1)
        let outsize = (0..<200_000).map { _ in "\(random.next())" }.joined()
        #expect(rig.write(rig.submission(outsize, points: 1)) == [.refused(.tooLarge)])
        rig.write(rig.submission("m v=1 4\n"))
        try rig.restart()
        rig.write(rig.submission("m v=1 5\n"))

        let ids = try rig.sections().compactMap(\.firstLine)
        #expect(ids.map(\.number) == [0, 0, 2, 0])
        #expect(ids[0].sender == ids[2].sender)
        #expect(Set(ids.map(\.sender)).count == 3)
    }
}
