import Glibc
import WeirPlatform

/// Standard output for results; standard error for errors and progress.
enum Console {
    static func print(_ text: String) { printLines(Array((text + "\n").utf8)) }

    static func printError(_ text: String) {
        _ = write(Array((text.printableLines + "\n").utf8), to: STDERR_FILENO)
    }

    /// One line, with keys in snake case.
    static func printJSON(_ value: some Encodable) throws {
        write(try JSON.encode(value) + [UInt8(ascii: "\n")])
    }

    /// Whole lines: exactly as they are, except that a terminal gets no control characters.
    static func printLines(_ bytes: [UInt8]) {
        write(isTerminal ? Array(String(decoding: bytes, as: UTF8.self).printableLines.utf8) : bytes)
    }

    /// Replaces what a terminal shows. Other output gets one text after another, with a blank line between.
    static func redraw(_ text: String) {
        guard isTerminal else { return print(text + "\n") }
        write(Array("\u{1B}[H\u{1B}[J\(text.printableLines)\n".utf8))
    }

    private static let isTerminal = isatty(STDOUT_FILENO) == 1

    /// Exits if the output cannot be written, so that a script does not mistake partial output for success.
    static func write(_ bytes: [UInt8]) {
        guard let error = write(bytes, to: STDOUT_FILENO) else { return }
        if error.code != EPIPE { printError("weir: cannot write the output: \(error)") }
        exit(ExitCode.failure.rawValue)
    }

    /// Rows in aligned columns. The cells are made `printable`.
    static func table(_ rows: [[String]]) -> String {
        let rows = rows.map { $0.map(\.printable) }
        let widths = (0..<(rows.map(\.count).max() ?? 0)).map { column in
            rows.map { $0.dropFirst(column).first?.count ?? 0 }.max() ?? 0
        }
        return rows.map { row in
            var line = zip(row, widths).map { $0 + String(repeating: " ", count: $1 + 2 - $0.count) }.joined()
            while line.last == " " { line.removeLast() }
            return line
        }.joined(separator: "\n")
    }

    private static func write(_ bytes: [UInt8], to descriptor: Int32) -> Errno? {
        var rest = bytes[...]
        while !rest.isEmpty {
            let written = rest.withUnsafeBytes { Glibc.write(descriptor, $0.baseAddress, $0.count) }
            if written >= 0 {
                rest.removeFirst(written)
            } else if errno != EINTR {
                return .current
            }
        }
        return nil
    }
}

extension Console {
    static var showsProgress: Bool { isatty(STDERR_FILENO) == 1 }

    /// Replaces the line of progress, which only a terminal shows. An empty text clears it.
    static func progress(_ text: String) {
        guard showsProgress else { return }
        // With wrapping off, a line longer than the terminal is wide can still be replaced.
        _ = write(Array("\r\u{1B}[K\u{1B}[?7l\(text.printable)\u{1B}[?7h".utf8), to: STDERR_FILENO)
    }
}

extension String {
    /// With control characters escaped, so that a client's text cannot control the terminal.
    var printable: String { escapingControls(except: nil) }

    /// The same, but it keeps its newlines.
    fileprivate var printableLines: String { escapingControls(except: "\n") }

    private func escapingControls(except kept: Unicode.Scalar?) -> String {
        var text = ""
        for scalar in unicodeScalars {
            if scalar.properties.generalCategory == .control, scalar != kept {
                text += scalar.escaped(asASCII: true)
            } else {
                text.unicodeScalars.append(scalar)
            }
        }
        return text
    }
}
