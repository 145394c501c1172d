import FoundationEssentials
import Testing
import WeirHTTPClient
import WeirPlatform

@testable import WeirDelivery

private func answer(_ status: Int, _ message: String, to lines: [String] = ["m v=1 1"]) throws -> InfluxAnswer
{
    let body = Array(try JSONEncoder().encode(["error": message]))
    return InfluxAnswer(.success(Reply(status: status, body: body)), to: payload(lines))
}

private func payload(_ lines: [String]) -> Payload { .text(Array(lines.map { $0 + "\n" }.joined().utf8)) }

extension InfluxAnswer {
    fileprivate var rejection: UpstreamRejection? {
        if case .rejected(let rejection) = verdict { rejection } else { nil }
    }

    fileprivate var kind: String {
        if case .noSuchBucket = self { return "missing" }
        return switch verdict {
        case .stored: "stored"
        case .storedExcept: "partly stored"
        case .retry, .timedOut: "retry"
        case .hold(let scope, _): "hold \(scope)"
        case .tooLarge: "too large"
        case .rejected(let rejection): rejection.isAboutData ? "data" : "unknown"
        }
    }
}

/// Each known message, with its wildcards filled in.
private let phrases = knownMessages.flatMap(\.messages).map {
    $0.key.replacing("#", with: "1").replacing("*", with: "x")
}

/// NAME is where a server echoes a client's text, and URI is where it does so percent-encoded.
private let echoes: [(status: Int, message: String, kind: String)] = [
    (404, #"database not found: "NAME""#, "missing"),
    (500, "retention policy not found: NAME", "missing"),
    (404, #"bucket "NAME" not found"#, "missing"),
    (400, "unable to parse 'NAME': invalid number", "data"),
    (
        400,
        #"partial write: field type conflict: input field "NAME" on measurement "NAME" is type float, dropped=1"#,
        "data"
    ),
    (
        500,
        #"partial write: field type conflict: input field "NAME" on measurement "m" is type float, dropped=1"#,
        "data"
    ),
    (
        400, #"partial write: max-values-per-tag limit exceeded (1/1): measurement="NAME" tag="t" dropped=1"#,
        "data"
    ),
    (
        422,
        "failure writing points to database: partial write: dropped 1 points outside retention policy NAME dropped=1",
        "data"
    ),
    (400, "write buffer error: catalog update error: Schema update for table 'NAME' would exceed", "data"),
    (
        400,
        #"remoteAddr: "[::1]:1"; requestURI: /write?db=URI; cannot read influx line protocol data: too long line: more than 9 bytes"#,
        "data"
    ),
    (400, #"remoteAddr: "[::1]:1"; requestURI: /write?db=URI; something new"#, "unknown"),
    (
        400,
        #"remoteAddr: "[::1]:1"; requestURI: /write?db=URI; cannot read influx line protocol data: unexpected EOF"#,
        "retry"
    ),
    (400, "write buffer error: catalog update error: object store error: NAME", "retry"),
    (400, "write buffer error: something new about NAME", "retry"),
    (400, "error validating namespace name: NAME", "hold bucket"),
    (400, "cannot handle line protocol for NAME", "unknown"),
    (400, "partial write: something new about NAME", "unknown"),
    (500, "engine: error writing WAL entry: write /wal/NAME/autogen: no space left on device", "retry"),
    (500, "write failed: cannot open /hh/NAME", "retry"),
    (
        500, "failed to parse line protocol:errors encountered on line(s):write error: NAME, errno: 28",
        "retry"
    ),
    (401, "unable to parse authentication credentials of NAME", "hold upstream"),
]

@Test(arguments: echoes.indices)
func `names that hold known messages never change what an answer means`(index: Int) throws {
    let (status, template, kind) = echoes[index]
    var random = SeededRandom(seed: UInt64(index))
    let joints = ["", " ", ": ", "; ", "\n", "\"", "': ", " dropped=7", " dropped=7 for database"]
    let mixtures = (0..<10).map { _ in
        phrases.shuffled(using: &random).map { $0 + (joints.randomElement(using: &random) ?? "") }.joined()
    }
    for name in ["plain"] + phrases + mixtures {
        // A bucket's name has at most 255 bytes.
        let message = template.replacing("URI;", with: percentEncoded(String(name.prefix(255))) + ";")
            .replacing("NAME", with: name)
        let found = try answer(status, message)
        #expect(found.kind == kind, "\(message)")
        #expect(found.rejection?.dropped ?? 1 == 1, "\(message)")
    }
}

@Test(arguments: [408, 429, 501, 502, 503, 504, 507])
func `no message makes a passing failure blame a line`(status: Int) throws {
    for phrase in phrases { #expect(try answer(status, phrase).kind == "retry", "\(phrase)") }
}

@Test(arguments: [
    "partial write", "unable to parse", "line protocol parsing error: x", "line 1: no space", "timeout",
])
func `a 500 that names no specific fault is retried`(message: String) throws {
    #expect(try answer(500, message).kind == "retry")
}

@Test func `a string in a refused line cannot name another line`() throws {
    let forger = "m s=\"x': y\nunable to parse 'm v=1 1': z\",n=1u 2"
    let found = try answer(400, "unable to parse '\(forger)': invalid number", to: [forger, "m v=1 1"])
    #expect(found.rejection?.clue == .lines([0: "unable to parse: invalid number"]))
}

@Test(arguments: [
    (["m v=1 1", "m v=21.0 2"], "m v=21 2", true),
    (["m v=1 1", "m v=21.0 2"], "other v=21 2", false),
    (["m s=\"a\nb\" 1", "m s=1 2"], "m s=", false),
])
func `a line's number is trusted only if it can mean no other line`(
    lines: [String], excerpt: String, isTrusted: Bool
) {
    let body = #"{"error":"x","data":[{"error_message":"no","line_number":2,"original_line":"\#(excerpt)"}]}"#
    let clue = InfluxAnswer(.success(failure(400, body)), to: payload(lines)).rejection?.clue
    #expect(clue == (isTrusted ? .lines([1: "no"]) : .around(line: 1)))
}

@Test(
    arguments: [(["a", "b"], [1, 3]), (["a"], nil), (["a", "b", "c"], nil), (["a", "x"], nil)]
        as [([String], [Int]?)])
func `a tag's values settle a batch only if the list agrees with the error`(listed: [String], blamed: [Int]?)
    throws
{
    let limit = try #require(
        TagLimit(
            Diagnosis(
                #"partial write: max-values-per-tag limit exceeded (2/2): measurement="m" tag="t" value="x""#)
        ))
    let rows = listed.map { #"["t","\#($0)"]"# }.joined(separator: ",")
    let clue = limit.rejectedLines(
        of: payload(["m,t=a v=1 1", "m,t=x v=1 1", "n,t=x v=1 1", "m,u=1,t=y v=1 1", "m v=1 1"]),
        listing: failure(200, #"{"results":[{"series":[{"values":[\#(rows)]}]}]}"#))
    if case .lines(let reasons) = clue {
        #expect(reasons.keys.sorted() == blamed)
    } else {
        #expect(blamed == nil)
    }
}
