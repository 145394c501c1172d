import WeirLineProtocol
import WeirPlatform

/// A point with its text unescaped and its numbers read, for comparing one reader with another.
struct Point: Equatable {
    enum Value: Equatable {
        case float(bits: UInt64)
        case integer(Int64)
        case unsigned(UInt64)
        case boolean(Bool)
        case string([UInt8])
    }

    var measurement: [UInt8]
    var tags: [[UInt8]: [UInt8]] = [:]
    var fields: [[UInt8]: Value] = [:]
    var timestamp: Int64?
}

extension Point {
    init(_ text: Span<UInt8>, measurement: Range<Int>, tags: [Tag], fields: [Field], timestamp: Int64?) {
        self.init(measurement: unescape(text.extracting(measurement), as: .measurement), timestamp: timestamp)
        for tag in tags {
            self.tags[unescape(text.extracting(tag.key), as: .tag)] = unescape(
                text.extracting(tag.value), as: .tag)
        }
        for field in fields {
            let value: Value? =
                switch field.type {
                case .float: field.number(in: text).map { .float(bits: $0.bitPattern) }
                case .integer: field.integer(in: text).map(Value.integer)
                case .unsigned: field.unsigned(in: text).map(Value.unsigned)
                case .boolean: .boolean(field.number(in: text) == 1)
                case .string:
                    .string(unescape(text.extracting(field.value.dropFirst().dropLast()), as: .string))
                }
            self.fields[unescape(text.extracting(field.key), as: .fieldKey)] = value
        }
    }
}

/// All that the scanner makes of a body.
struct Scanned {
    var points: [Point] = []
    /// The number of each point's first line.
    var pointLines: [Int] = []
    /// Unstamped lines get the time 7.
    var finished: [UInt8] = []
    var errors: [(line: Int, cause: LineError.Cause, message: String)] = []

    var finishedText: String { String(decoding: finished, as: UTF8.self) }

    init(_ body: String) { self.init(Array(body.utf8)) }

    init(_ body: [UInt8]) {
        let text = body.span
        var scanner = LineScanner()
        var output = LineBuffer()
        var position = LinePosition()
        while position.offset < text.count {
            let start = position
            switch scanner.scan(text, at: &position) {
            case .point:
                points.append(
                    Point(
                        text, measurement: scanner.measurement, tags: scanner.tags.array,
                        fields: scanner.fields.array,
                        timestamp: scanner.timestamp))
                pointLines.append(start.number)
                output.appendLine(of: scanner, in: text, nanoseconds: scanner.timestamp ?? 7)
            case .nothing: break
            case .invalid(let error):
                errors.append((start.number, error.cause, error.message(in: text, lineAt: start.offset)))
            }
        }
        finished = output.array
    }
}

func readFinished(_ lines: [UInt8]) -> [Point] {
    let text = lines.span
    var line = FinishedLine()
    var points: [Point] = []
    while line.read(text, from: line.end) {
        points.append(
            Point(
                text, measurement: line.measurement(in: text), tags: line.tags(in: text),
                fields: line.fields.array,
                timestamp: line.timestamp))
    }
    return points
}

extension ReusableBuffer {
    var array: [Element] { span.withUnsafeBufferPointer { Array($0) } }
}

/// Lines made of awkward pieces. About half are valid.
struct LineGenerator {
    var random: SeededRandom

    private static let letters = [
        "a", "b", "host", "usage_user", "0123456789abcdef", "é", "日本", "😀", "-", "/", ".",
    ]
    private static let awkward = [
        #"\ "#, #"\,"#, #"\="#, #"\\"#, #"\"#, "\"", "#", "\t", "\r", "\u{1}", "'", "time",
    ]
    private static let values = [
        "1", "-0", "1.5", "-.5", "2.", "007", "1e5", "1.E-3", "1e+308", "2e308", "1e-999",
        "0.12345678901234567", "3i",
        "-9223372036854775808i", "9223372036854775808i", "3u", "18446744073709551615u", "t", "False", "TRUE",
        "-12.25", "-123456789012345678i", "1234567890123456789012345678901",
        "0.123456789012345678901234567890",
    ]
    private static let damage: [UInt8] = Array(" ,=\"\\\n\r\t.-e1i#".utf8) + [0, 0x80, 0xC3, 0xED, 0xFF]

    mutating func line() -> [UInt8] {
        line(tagKeys: (0..<number(4)).map { _ in name() }, fieldKeys: (0...number(4)).map { _ in name() })
    }

    mutating func line(tagKeys: [String], fieldKeys: [String]) -> [UInt8] {
        let tags = tagKeys.map { ",\($0)=\(name())" }.joined()
        let fields = fieldKeys.map { "\($0)=\(value())" }.joined(separator: ",")
        let time = pick(["", " 0", " -5", " 1700000000123456789", "  12 "])
        var line = Array(
            (pick(["", "", " "]) + name() + tags + pick([" ", " ", "  "]) + fields + time).utf8)
        if number(3) == 0 {
            let index = number(line.count)
            line.replaceSubrange(index..<index + number(2), with: number(4) == 0 ? [] : [pick(Self.damage)])
        }
        return line + pick(["\n", "\n", "\r\n"]).utf8
    }

    private mutating func name() -> String {
        (0...number(3)).map { _ in number(6) == 0 ? pick(Self.awkward) : pick(Self.letters) }.joined()
    }

    private mutating func value() -> String {
        guard number(4) == 0 else { return pick(Self.values) }
        let pieces = Self.letters + [#"\""#, #"\\"#, #"\n"#, "\n", " ", ",", "="]
        return "\"" + (0..<number(6)).map { _ in pick(pieces) }.joined() + "\""
    }

    private mutating func number(_ limit: Int) -> Int { Int(random.next() % UInt64(limit)) }
    private mutating func pick<Choice>(_ choices: [Choice]) -> Choice { choices[number(choices.count)] }
}
