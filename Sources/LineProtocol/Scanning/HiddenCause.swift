/// Finds the cause of a syntax error that the scanner's own message would hide: a character that cannot be
/// seen or that looks like another, or a command of the `influx` shell.
///
/// Such characters are valid in names and strings. So one is blamed only if the line is valid without it.
enum HiddenCause {
    private typealias Repair = (scalar: Unicode.Scalar, replacement: String)

    /// Bounds the scans that one bad line can cause.
    private static let maxSuspects = 4
    private static let statements = ["CREATE ", "ALTER ", "DROP ", "SELECT ", "SHOW ", "USE "]

    /// What word processors and input methods put in the place of line protocol's punctuation.
    private static let lookalikes: [Unicode.Scalar: String] = [
        "\u{201C}": "\"", "\u{201D}": "\"", "\u{201E}": "\"", "\u{2212}": "-", "\u{2013}": "-",
        "\u{FF0C}": ",", "\u{FF1D}": "=",
    ]

    static func message(forBadLine line: Span<UInt8>) -> String? {
        let content = line.extracting(droppingFirst: line.startOfContent(from: 0))
        let lacksEquals = !content.contains(ASCII.equals, in: content.indices)
        let text = content.string(at: content.indices)
        if text.prefix(7).uppercased() == "INSERT ", text.hasPrefix("INSERT") || isValid(text.dropFirst(7)) {
            return "INSERT is a command of the influx shell, and not line protocol; send only the point"
        }
        if lacksEquals {
            guard statements.contains(where: text.hasPrefix) else { return nil }
            return "this looks like an InfluxQL statement, not line protocol"
        }
        return repair(of: text).map(describe)
    }

    /// The first change that makes the line valid. If it needs several, the first of them.
    private static func repair(of line: String) -> Repair? {
        var suspects: [Repair] = []
        for scalar in line.unicodeScalars where suspects.count < maxSuspects {
            guard let replacement = replacement(for: scalar),
                !suspects.contains(where: { $0.scalar == scalar })
            else { continue }
            suspects.append((scalar, replacement))
        }
        // The line may be cut short here, or be wrong in a way that this text does not show.
        guard !suspects.isEmpty, !isValid(line) else { return nil }
        let removals = suspects.filter { $0.replacement == " " }.map { ($0.scalar, "") }
        let attempts = (suspects + removals).map { [$0] } + [suspects]
        return attempts.first { repairs in
            isValid(
                line.unicodeScalars.map { scalar in
                    repairs.first { $0.scalar == scalar }?.replacement ?? String(scalar)
                }.joined())
        }?.first
    }

    private static func replacement(for scalar: Unicode.Scalar) -> String? {
        // The scanner has its own message for a carriage return.
        guard !(" "..."~").contains(scalar), scalar != "\r" else { return nil }
        guard scalar.isInvisible else { return lookalikes[scalar] }
        return scalar.properties.isWhitespace ? " " : ""
    }

    private static func describe(_ repair: Repair) -> String {
        let digits = String(repair.scalar.value, radix: 16, uppercase: true)
        let code = "U+" + String(repeating: "0", count: max(0, 4 - digits.count)) + digits
        let name =
            switch repair.scalar {
            case "\t": "a tab"
            case "\0": "a NUL"
            default: repair.scalar.properties.name.map { "\(code) (\($0.lowercased()))" } ?? code
            }
        return switch repair.replacement {
        case "": "the line has \(name), which cannot be seen; remove it"
        case " ": "the line has \(name) where only a plain space will do; replace it"
        default: "the line has \(name) where only a plain \(repair.replacement) will do; replace it"
        }
    }

    private static func isValid(_ line: some StringProtocol) -> Bool {
        let bytes = Array(line.utf8)
        var scanner = LineScanner()
        var position = LinePosition()
        return scanner.scan(bytes.span, at: &position) == .point
    }
}
