import Testing
import WeirConfig
import WeirLineProtocol
import WeirPlatform

@testable import WeirRouting

@Test(arguments: 0..<20 as Range<UInt64>)
func `the matcher finds exactly the rules that trying each one finds`(seed: UInt64) {
    var random = SeededRandom(seed: seed)
    func text(of parts: [String], upTo length: Int) -> String {
        (0..<Int.random(in: 0...length, using: &random)).compactMap { _ in parts.randomElement(using: &random)
        }
        .joined()
    }
    let letters = ["a", "a", "b", "é", "è", "*"]
    let syntax = letters + ["*", "?", "[ab]", "[a]", "[!a]", #"\*"#]
    let rules = (0..<40).map { _ in
        Schema(bucket: Glob(text(of: syntax, upTo: 2)), measurement: Glob(text(of: syntax, upTo: 4)))
    }
    let matcher = RuleMatcher(rules)
    var matches = 0
    for _ in 0..<200 {
        let (bucket, name) = (text(of: letters, upTo: 2), text(of: letters, upTo: 4))
        let inBucket = rules.indices.filter { rules[$0].bucket.matches(bucket) }
        let expected = inBucket.filter { rules[$0].measurement.matches(name) }
        let (narrowed, bytes) = (matcher.rules(for: Bucket(bucket)), Array(name.utf8))
        let (found, first) = (narrowed.matches(bytes.span), narrowed.firstMatch(bytes.span))
        #expect(found == expected && first == expected.first, "\(bucket) \(name)")
        #expect(narrowed.isEmpty == inBucket.isEmpty)
        matches += found.count
    }
    #expect(matches > 0)
}

@Test(arguments: [("app_N_ms", ""), ("app_N_", "*"), ("*", "_N_ms"), ("a*", "_N_ms"), ("app_N_", "[mu]s")])
func `globs for other names are not tried`(start: String, end: String) {
    let pattern = (start + end).split(separator: "N")
    let globs = (0..<1000).map { (Glob(pattern.joined(separator: "\($0)")), $0) }
    let index = GlobIndex(Dictionary(uniqueKeysWithValues: globs))
    for (name, expected) in [("app_512_ms", [512]), ("app_5120_ms", []), ("cpu", [])] {
        let bytes = Array(name.utf8)
        var tried = 0
        index.forEachCandidate(bytes.span) { _ in tried += 1 }
        #expect(tried <= 1 && index.values(matching: name) == expected, "\(name)")
    }
}

private struct Rule: SelectiveRule {
    let selector: PointSelector
}

@Test(arguments: [
    ("cpu,env=prod v=1", [0, 1, 2]),
    ("net0,env=staging,host=test-1 v=1", [0, 1]),
    ("netstat v=1", [0, 2, 3]),
    (#"mem,env=dev,host=a\ b\,c v=1"#, [2, 4]),
])
func `lists, where and unless select a point once each`(line: String, expected: [Int]) {
    let selectors = [
        PointSelector(buckets: ["a*", "*b"], measurements: ["cpu", "net*", "*stat"]),
        PointSelector(required: [.init(key: "env", values: ["prod", "staging"])]),
        PointSelector(excluded: [.init(key: "host", values: ["test-*"]), .init(key: "x", values: ["?*"])]),
        PointSelector(required: [.init(key: "env", values: [""])]),
        PointSelector(required: [.init(key: "env", values: ["dev"]), .init(key: "host", values: ["a b,c"])]),
    ]
    let rules = RuleMatcher(selectors.map(Rule.init)).rules(for: Bucket("ab"))
    let bytes = Array(line.utf8)
    var scanner = LineScanner()
    var position = LinePosition()
    let outcome = scanner.scan(bytes.span, at: &position)
    let found = rules.matches(
        bytes.span.extracting(scanner.measurement), tags: scanner.tags.span, in: bytes.span)
    #expect(outcome == .point && found == expected)
}
