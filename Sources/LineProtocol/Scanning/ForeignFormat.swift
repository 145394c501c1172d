/// Formats that people send by mistake. Naming the format helps them more than a syntax error does.
public enum ForeignFormat: Sendable {
    case utf16, gzip, zlib, zstandard, zip
    case json, csv, markup

    /// Recognises, by its first bytes, a body that is not UTF-8 text. None of it should be read as lines.
    public init?(body: Span<UInt8>) {
        guard body.count >= 2 else { return nil }
        switch (body[0], body[1], body.byte(at: 2), body.byte(at: 3)) {
        case (0xFF, 0xFE, _, _), (0xFE, 0xFF, _, _), (1..., 0, 1..., 0), (0, 1..., 0, 1...): self = .utf16
        case (0x1F, 0x8B, _, _): self = .gzip
        case (0x78, 0x9C, _, _): self = .zlib
        case (0x28, 0xB5, 0x2F, 0xFD): self = .zstandard
        case (0x50, 0x4B, 0x03, 0x04): self = .zip
        default: return nil
        }
    }

    /// Guesses at a line that has failed to scan.
    public init?(badLine line: Span<UInt8>) {
        let first = line.byte(at: line.startOfContent(from: 0))
        let hasEquals = line.contains(ASCII.equals, in: line.indices)
        // A comma at the very end more likely belongs to indented JSON.
        let inner = line.indices.dropLast()
        let hasColumns = [ASCII.comma, UInt8(ascii: ";"), ASCII.tab].contains { line.contains($0, in: inner) }
        if first == UInt8(ascii: "{") || first == UInt8(ascii: "[") {
            self = .json
        } else if first == UInt8(ascii: "<") {
            self = .markup
        } else if hasColumns, !hasEquals {
            self = .csv
        } else {
            return nil
        }
    }

    public var message: String {
        switch self {
        case .utf16: "this looks like UTF-16; save it as UTF-8"
        case .gzip: #"this looks compressed with gzip; send it with the header "Content-Encoding: gzip""#
        case .zlib: #"this looks compressed with zlib; send it with the header "Content-Encoding: deflate""#
        case .zstandard: "this looks compressed with Zstandard; use gzip"
        case .zip: "this looks like a ZIP archive or a spreadsheet, not line protocol"
        case .json: "this looks like JSON, not line protocol"
        case .csv: "this looks like CSV, not line protocol"
        case .markup: "this looks like XML or HTML, not line protocol"
        }
    }
}

extension LineError {
    /// The error message. It names a `HiddenCause` instead, or the other format that the line seems to be in.
    public func message(in text: Span<UInt8>, lineAt start: Int) -> String {
        let line = text.extracting(text.restOfLine(from: start)).extracting(first: 4096)
        if let cause = HiddenCause.message(forBadLine: line) { return cause }
        guard let format = ForeignFormat(badLine: line) else { return message(in: text) }
        return "\(format.message) (\(message(in: text)))"
    }
}

extension Span<UInt8> {
    /// The start of the line at `start`, for showing to a person.
    public func excerpt(ofLineAt start: Int) -> String {
        let line = restOfLine(from: start)
        return string(at: line.lowerBound..<Swift.min(line.upperBound, line.lowerBound + 256))
    }
}
