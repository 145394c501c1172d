import Testing
import WeirConfig

@testable import WeirIngest

@Suite struct SchemaTests {
    @Test func `fields are converted, or their line is refused`() {
        let schema = Schema(
            measurement: "m", fields: ["f": .float, "my count": .integer, "u": .unsigned, "s": .string],
            ranges: ["f": 0...300, "free": -1...1])
        let pipeline = TestPipeline(schemas: [
            schema, Schema(fields: ["f": .float], isStrict: true, ranges: ["r": 0...1]),
        ])
        let cases = [
            (#"m f=3i,my\ count=3.0,x=.5,s="a" 1"#, #"m f=3,my\ count=3i,x=0.5,s="a" 1"#),
            ("m f=300,free=-1i 1", "m f=300,free=-1i 1"),
            (#"m f="old",f=0 1"#, "m f=0 1"),
            (#"m my\ count=3.5"#, "schema"), ("m s=1", "schema"), ("m u=-1i", "schema"),
            ("m f=300.1", "schema"),
            ("m f=-1i", "schema"), (#"m free="x""#, "schema"),
            ("other f=301i 1", "other f=301 1"), ("other f=1,g=1", "schema"), ("other r=1", "schema"),
        ]
        for (line, expected) in cases { #expect(pipeline.write(line).outcome == [expected]) }
        #expect(
            pipeline.write("m f=400").summary(isStored: true).contains(
                #"field "f" is "400", outside the schema's range"#))
    }

    @Test func `the unsigned mark follows the stored type`() {
        let pipeline = TestPipeline(schemas: [Schema(fields: ["i": .integer, "u": .unsigned])])
        let marks = ["m i=1u", "m u=1i", "m x=1u"].flatMap {
            pipeline.write($0).outputs.map(\.hasUnsigned)
        }
        #expect(marks == [false, true, true])
    }

    @Test func `only the kept tags remain, beside the token's`() {
        let token = Token(name: "t", buckets: ["*"], tags: ["app": "a"])
        let schema = Schema(keepTags: ["my host", "os_*"], urlTags: ["path": ["/"]])
        let results = TestPipeline(token, schemas: [schema]).write(
            #"m,id=1,my\ host=h,path=/,os_name=x,user=u v=1 1"#)
        #expect(results.outcome == [#"m,my\ host=h,os_name=x,app=a v=1 1"#])
    }

    @Test func `a line is treated the same after others with its keys as it is alone`() {
        let token = Token(name: "t", buckets: ["*"], maxSeries: 100, tags: ["app": "a"])
        let pipeline = TestPipeline(
            token, schemas: [Schema(measurement: "narrow", keepTags: ["a"])],
            rollups: [RollupRule(measurement: "wide", window: .seconds(10))])
        let keys = [
            "wide,a=1,b=2", "narrow,a=1,b=2", "wide,a=1,b=2", "wide,a=1,app=x", "wide,a=1", "wide,weir_x=1",
            "narrow,a=1",
        ]
        let lines = keys.flatMap { repeatElement("\($0) v=1 1700000000000000000\n", count: 4) }
        let (together, alone) = (pipeline.write(lines.joined()), lines.map { pipeline.write($0) })
        #expect(together.acceptedLines() == alone.flatMap { $0.acceptedLines() })
        #expect(together.rejected == 4 && together.accepted == 24)
    }

    @Test func `a URL becomes the first pattern that fits`() {
        let patterns = ["/shops/new", "/shops/*", "/shops/*/items/**", "/**/raw/*.png", "/a b", "/"]
        let pipeline = TestPipeline(schemas: [Schema(urlTags: ["path": patterns])])
        let cases = [
            ("/shops/new", "/shops/new"), ("/shops/7", "/shops/*"), ("/shops/7/", "/shops/*"),
            (#"/shops/7?next\=/a/b"#, "/shops/*"), ("https://example.com/shops/7#top", "/shops/*"),
            ("/shops/7/items", "/shops/*/items/**"), ("/shops/7/items/1/2", "/shops/*/items/**"),
            ("/raw/x/raw/a.png", "/**/raw/*.png"), (#"/a\ b"#, #"/a\ b"#), ("/?q", "/"),
            ("/shops", "other"), ("/shops/7/8", "other"), ("/raw/a.jpg", "other"),
        ]
        for (url, value) in cases {
            #expect(
                pipeline.write("m,a=1,path=\(url),z=2 v=1 1").outcome == ["m,a=1,path=\(value),z=2 v=1 1"])
        }
    }

    @Test func `unique times differ across loops, within a millisecond`() {
        let shared = SharedLineState()
        let loops = (0..<2).map { _ in TestPipeline(schemas: [Schema(uniqueTime: true)], shared: shared) }
        let lines = (0..<6).flatMap {
            loops[$0 % 2].write(String(repeating: "m v=1 5000000\n", count: 50)).outcome
        }
        let times = Set(lines.compactMap { Int($0.dropFirst("m v=1 ".count)) })
        #expect(times.count == 300 && times.allSatisfy((5_000_000..<6_000_000).contains))
        #expect(loops[0].write("m v=1 \(Int64.max - 1)").outcome == ["m v=1 \(Int64.max - 1)"])
    }
}
