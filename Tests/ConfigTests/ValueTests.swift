import Glibc
import Testing
import WeirPlatform

@testable import WeirConfig

@Test(arguments: [
    ("*", "", true), ("a*", "a/b", true), ("a", "A", false), ("a", "ab", false), ("?", "é", true),
    ("??", "é", false),
    ("é", "e\u{301}", false), ("*.[0-9]", "a.b.7", true), ("[!a-c]", "b", false), (#"\*"#, "*", true),
    (#"\*"#, "a", false), ("a[", "a[", true), (#"a\"#, #"a\"#, true), ("[]]", "]", true),
    ("*ab", "aab", true),
])
func `a glob matches by bytes`(pattern: String, name: String, expected: Bool) {
    #expect(Glob(pattern).matches(name) == expected)
}

@Test func `many stars do not make a long name slow`() {
    #expect(!Glob(String(repeating: "*a", count: 30) + "b").matches(String(repeating: "a", count: 5000)))
}

@Test func `globs agree with fnmatch, and overlap exactly when a name matches both`() {
    var random = SeededRandom(seed: 2)
    let pieces = ["a", "b", "*", "?", "[ab]", "[!a]"]
    func pattern() -> String {
        (0..<3).compactMap { _ in (pieces + [""]).randomElement(using: &random) }.joined()
    }
    var names = [""]
    for length in 0..<4 { names += names.filter { $0.count == length }.flatMap { [$0 + "a", $0 + "b"] } }
    for _ in 0..<300 {
        let (left, right) = (Glob(pattern()), Glob(pattern()))
        #expect(names.allSatisfy { left.matches($0) == (fnmatch(left.pattern, $0, 0) == 0) }, "\(left)")
        #expect(
            left.overlaps(right) == names.contains { left.matches($0) && right.matches($0) },
            "\(left) \(right)")
    }
}

@Test(arguments: [
    ("10.0.0.0/8", "10.255.0.1", true), ("10.0.0.0/8", "11.0.0.0", false),
    ("10.1.2.3/8", "::ffff:10.0.0.1", true),
    ("0.0.0.0/0", "1.2.3.4", true), ("0.0.0.0/0", "::1", false), ("::/0", "fd00::1", true),
    ("::1", "::1", true),
    ("fd00::/9", "fd80::", false), ("1.2.3.4", "1.2.3.5", false),
])
func `a range holds its addresses`(range: String, address: String, expected: Bool) {
    #expect(IPAddress(address).flatMap { CIDR(range)?.contains($0) } == expected)
}

@Test func `sizes and durations are exact, or refused`() {
    let sizes: [String: Int?] = [
        "1": 1, "1 kb": 1000, "0.5KiB": 512, "1M": nil, "1,5MB": nil, "-1B": nil, "1.": nil, "": nil,
    ]
    for (text, bytes) in sizes { #expect(Units.bytes(text) == bytes, "\(text)") }
    let durations: [String: Duration?] = [
        "0": .zero, "0.3s": .milliseconds(300), "1d 1ms": .milliseconds(86_400_001), "5": nil, "1M": nil,
        "": nil,
        "99999w": nil, "15000w15000w": nil,
    ]
    for (text, duration) in durations { #expect(Units.duration(text) == duration, "\(text)") }
}

@Test(arguments: ["mean", "p50", "p99.9", "p0.0001", "p100"])
func `a stat keeps its name`(name: String) {
    #expect(RollupRule.Stat(name: name)?.name == name)
}

@Test func `a secret never prints`() {
    let upstream = Upstream(name: "u", url: "", api: .v1, token: "zq")
    var dumped = "\(upstream) \(String(reflecting: upstream))"
    dump(upstream, to: &dumped)
    #expect(!dumped.contains("zq") && !dumped.contains("122"))
    #expect(upstream.token?.redacting("bad zq, zq") == "bad <secret>, <secret>")
}
