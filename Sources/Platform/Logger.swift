import Glibc

/// Writes one line for each event. Values are quoted and escaped, so a client's text cannot forge a line.
///
/// A warning or an error that keeps coming is written once a minute, with the number of repeats.
public final class Logger: Sendable {
    public enum Format: Sendable { case text, json }

    private enum Level: String { case info, warn, error }

    private struct Repeats {
        let since: Instant
        var count = 0
        var latest: [(String, String)] = []
    }

    private struct Event: Hashable {
        let level: Level
        let name: String
        /// The first field, so that two upstreams with one fault are both logged.
        let subject: String?
        /// So that one token's repeats do not hide another's first.
        let token: String?
    }

    private static let summaryInterval = Duration.seconds(60)
    private static let maxTrackedEvents = 256
    private static let maxValueBytes = 2048

    private let format: Format
    private let time: any TimeSource
    private let output: (@Sendable (String) -> Void)?
    private let recent = Locked<[Event: Repeats]>([:])

    /// `output` gets each line without its newline.
    public init(format: Format, time: any TimeSource, output: (@Sendable (String) -> Void)?) {
        self.format = format
        self.time = time
        self.output = output
    }

    /// A logger on standard error.
    public convenience init(format: Format = .text) {
        let writing = Locked(())
        self.init(format: format, time: SystemTime()) { line in
            writing.withLock { _ in Self.writeUnlessBlocked(Array((line + "\n").utf8)) }
        }
    }

    /// Drops the line if standard error is not writable, so that a stalled reader cannot block a thread.
    private static func writeUnlessBlocked(_ bytes: [UInt8]) {
        for start in stride(from: 0, to: bytes.count, by: Int(PIPE_BUF)) {
            var target = pollfd(fd: STDERR_FILENO, events: Int16(POLLOUT), revents: 0)
            guard poll(&target, 1, 0) == 1 else { return }
            _ = bytes[start...].prefix(Int(PIPE_BUF)).withUnsafeBytes {
                write(STDERR_FILENO, $0.baseAddress, $0.count)
            }
        }
    }

    public static let silent = Logger(format: .text, time: SystemTime(), output: nil)

    public func info(_ event: String, _ fields: KeyValuePairs<String, String> = [:]) {
        emit(.info, event, Array(fields))
    }

    public func warn(_ event: String, _ fields: KeyValuePairs<String, String> = [:]) {
        emitUnlessRepeated(.warn, event, Array(fields))
    }

    /// Writes a warning even if it was written a moment ago. The caller bounds how often.
    public func warnOfChange(_ event: String, _ fields: KeyValuePairs<String, String> = [:]) {
        emit(.warn, event, Array(fields))
    }

    public func error(_ event: String, _ fields: KeyValuePairs<String, String> = [:]) {
        emitUnlessRepeated(.error, event, Array(fields))
    }

    /// Writes the summaries that are due, or all of them at exit. Call it every few seconds.
    public func summariseRepeats(all: Bool = false) {
        let now = time.now
        let due = recent.withLock { recent in
            let due = recent.filter { all || now - $0.value.since >= Self.summaryInterval }
            for (event, repeats) in due { recent[event] = repeats.count > 0 ? Repeats(since: now) : nil }
            return due
        }
        for (event, repeats) in due where repeats.count > 0 {
            emit(event.level, event.name, repeats.latest + [("repeats", String(repeats.count))])
        }
    }

    private func emitUnlessRepeated(_ level: Level, _ name: String, _ fields: [(String, String)]) {
        guard output != nil else { return }
        let isFirst = recent.withLock { recent in
            let token = fields.first { $0.0 == "token" }?.1
            var event = Event(level: level, name: name, subject: fields.first?.1, token: token)
            if recent[event] == nil, recent.count >= Self.maxTrackedEvents {
                // Tokens come from the configuration, so this is still bounded.
                event = Event(level: level, name: name, subject: nil, token: token)
            }
            guard let earlier = recent[event] else {
                recent[event] = Repeats(since: time.now)
                return true
            }
            recent[event] = Repeats(since: earlier.since, count: earlier.count + 1, latest: fields)
            return false
        }
        if isFirst { emit(level, name, fields) }
    }

    private func emit(_ level: Level, _ event: String, _ fields: [(String, String)]) {
        guard let output else { return }
        let stamp = formatTimestamp(time.wallNanoseconds)
        switch format {
        case .text:
            let pairs = fields.map { " \($0)=\(Self.isPlain($1) ? $1 : Self.quoted($1))" }
            output("\(stamp) \(level.rawValue.uppercased()) \(event)\(pairs.joined())")
        case .json:
            let all = [("time", stamp), ("level", level.rawValue), ("event", event)] + fields
            output("{" + all.map { "\(Self.quoted($0)):\(Self.quoted($1))" }.joined(separator: ",") + "}")
        }
    }

    private static func isPlain(_ value: String) -> Bool {
        (1...maxValueBytes).contains(value.utf8.count)
            && value.utf8.allSatisfy { (0x21...0x7E).contains($0) && !#""=\"#.utf8.contains($0) }
    }

    /// Cuts a long value short. A JSON string also keeps terminal escapes out of a text log.
    private static func quoted(_ value: String) -> String {
        guard value.utf8.count > maxValueBytes else { return JSON.quoted(value) }
        return JSON.quoted(String(decoding: value.utf8.prefix(maxValueBytes), as: UTF8.self) + "…")
    }
}
