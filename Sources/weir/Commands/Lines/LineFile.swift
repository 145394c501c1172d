import WeirLineProtocol
import WeirPlatform

/// Reads line protocol of any size in bounded memory, and checks each line as the gateway would.
final class LineFile {
    enum Event {
        /// A good line. `text` is as it was written, and is valid until the next event.
        case point(line: Int, text: Range<Int>, timestamp: Int64?)
        case refused(line: Int, message: String)
        /// Something that the user should know, and that is no error. Each is given once for a file.
        case note(line: Int, message: String)
        /// More is about to be read.
        case progress
        /// The input is a pipe, and has been quiet for a moment.
        case pause
    }

    /// Twice the longest line. Once this much is buffered, more text cannot make a line valid.
    private static let lookahead = 2 * LineLimits.lineBytes

    private static let ddlNote =
        "DDL is skipped; create the databases and retention policies in InfluxDB, or set create_buckets"

    private static let colourMessage =
        "the line starts with a terminal's colour code; save the file without colours"

    let input: InputFile
    private let precision: Precision
    private let now: Int64
    private(set) var text: [UInt8] = []
    /// As of the latest event.
    private(set) var export = ExportContext()
    private var notesGiven = Set<String>()
    private var position = LinePosition()
    private var scanner = LineScanner()
    private var isAtEnd = false

    init(path: String, precision: Precision, now: Int64) throws(CommandFailure) {
        input = try InputFile(path: path)
        self.precision = precision
        self.now = now
    }

    func forEachEvent(_ handle: (Event) throws -> Void) throws {
        while text.count < 4, !isAtEnd { try readMore(handle) }
        let head = Array(text.prefix(4))
        if let format = ForeignFormat(body: head.span) {
            let isCompressed = format == .gzip || format == .zlib
            let message = isCompressed ? "this looks compressed, twice or not with gzip" : format.message
            return try handle(.refused(line: 1, message: message))
        }
        while position.offset < text.count || !isAtEnd {
            let start = position
            let (event, isFinal) = scanLine()
            if isFinal || isAtEnd {
                try report(event, ofLineAt: start, to: handle)
            } else if text.count - start.offset < Self.lookahead {
                position = start
                _ = scanner.takeRemovedTimeFields()
                try readMore(handle)
            } else if position.offset == text.count, text.last != UInt8(ascii: "\n") {
                try skipRestOfLine(handle)
                try handle(.refused(line: start.number, message: "the line is longer than 2 MiB"))
            } else {
                try report(event, ofLineAt: start, to: handle)
            }
        }
    }

    /// Hands on the event of the line that was just scanned. A comment or a blank line has none.
    private func report(_ event: Event?, ofLineAt start: LinePosition, to handle: (Event) throws -> Void)
        throws
    {
        func note(_ message: String) throws {
            if notesGiven.insert(message).inserted { try handle(.note(line: start.number, message: message)) }
        }
        let line = start.offset..<position.offset
        func stop(at problem: String?) throws {
            if let problem { throw CommandFailure("\(input.name):\(start.number): \(problem)") }
        }
        let lostTimeField = scanner.takeRemovedTimeFields() > 0
        switch event {
        case nil:
            try stop(at: ExportContext.damage(in: text[line]) ?? export.read(comment: text[line]))
        case .refused where export.isDDL(text[line]):
            try note(Self.ddlNote)
        case .refused(let number, let message):
            try stop(at: ExportContext.damage(in: text[line]))
            let isColoured = text[line].starts(with: "\u{1B}[".utf8)
            try handle(.refused(line: number, message: isColoured ? Self.colourMessage : message))
        case let event?:
            if lostTimeField { try note(timeFieldWarning) }
            try handle(event)
        }
    }

    /// The result is final once the line's end has been read, unless a bad line has a quote that may still close.
    private func scanLine() -> (event: Event?, isFinal: Bool) {
        let buffer = text
        let bytes = buffer.span
        let start = position
        let outcome = scanner.scan(bytes, at: &position)
        let line = start.offset..<position.offset
        let isWhole = !line.isEmpty && bytes[position.offset - 1] == UInt8(ascii: "\n")
        switch outcome {
        case .nothing: return (nil, isWhole)
        case .invalid(let error):
            let message = error.message(in: bytes, lineAt: start.offset)
            return (
                .refused(line: start.number, message: message),
                isWhole && !buffer[line].contains(UInt8(ascii: "\""))
            )
        case .point:
            let event = problem(in: bytes).map { Event.refused(line: start.number, message: $0) }
            return (event ?? .point(line: start.number, text: line, timestamp: scanner.timestamp), isWhole)
        }
    }

    /// Why the gateway would refuse this line from any token, although it parses.
    private func problem(in bytes: Span<UInt8>) -> String? {
        if let written = scanner.timestamp, precision.nanoseconds(of: written) == nil {
            return "the timestamp \(written), read with precision=\(precision.name), is out of range; "
                + precision.advice(for: written, now: now)
        }
        guard scanner.hasEscapes else { return nil }
        var finished = LineBuffer()
        finished.appendKeyAndFields(of: scanner, in: bytes)
        finished.finishLine(nanoseconds: 0)
        return influxDBReadsAsOneLine(finished.span) ? nil : ambiguousKeyMessage
    }

    private func skipRestOfLine(_ handle: (Event) throws -> Void) throws {
        while !isAtEnd {
            try readMore(handle)
            let newline = text[position.offset...].firstIndex(of: UInt8(ascii: "\n"))
            position.offset = newline.map { $0 + 1 } ?? text.count
            if newline != nil { return }
        }
    }

    private func readMore(_ handle: (Event) throws -> Void) throws {
        try handle(input.isPausing ? .pause : .progress)
        if position.offset > text.count / 2 {
            text.removeFirst(position.offset)
            position.offset = 0
        }
        isAtEnd = try !input.read(into: &text)
    }
}

extension Option {
    static let precision = Option(
        name: "precision", letter: "p", value: "UNIT",
        help: "the timestamps' unit: ns (default), us, ms, s, m, h, or auto to guess from their size",
        choices: ["ns", "us", "ms", "s", "m", "h", "auto"])
    static let maxErrors = Option(
        name: "max-errors", value: "N", help: "show at most N bad lines (default: 100)")
}

extension Arguments {
    func precision() throws(CommandFailure) -> Precision? {
        try value(of: .precision, expected: "ns, us, ms, s, m, h or auto") { Precision($0) }
    }

    func count(_ option: Option, atLeast minimum: Int = 0) throws(CommandFailure) -> Int? {
        try value(of: option, expected: "a whole number, \(minimum) or more") {
            Int($0).flatMap { $0 >= minimum ? $0 : nil }
        }
    }
}

/// Warns of a timestamp that falls in 1970 as nanoseconds, but near the present in another unit.
func precisionWarning(for timestamp: Int64?, now: Int64) -> String? {
    guard let timestamp, timestamp < 10_000_000_000_000_000,
        let fitting = Precision.fitting(timestamp, now: now),
        fitting != .nanoseconds
    else { return nil }
    return
        "the timestamp \(timestamp) is in 1970 if read as nanoseconds; --precision \(fitting.name) would fit"
}
