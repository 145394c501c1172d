import WeirPlatform

/// weir(1), in the macros of man(7), generated from the command table.
struct ManPage {
    private static let environment = [
        ("WEIR_CONFIG", "the configuration file, if --config is not given"),
        ("WEIR_ADMIN_SECRET", "the secret of the gateway's admin port, in place of admin_secret"),
        ("WEIR_TOKEN", "the token's secret for `weir send`, if --token is not given"),
    ]
    private static let files = [
        ("weir.toml", "the default configuration, in the working directory"),
        ("/etc/weir/weir.toml", "the configuration of the systemd service"),
        ("/var/lib/weir", "the spool of the systemd service"),
    ]

    private var lines: [String] = []

    var text: String { lines.joined(separator: "\n") }

    init(of root: Command) {
        // Without .nh and .ad l, hyphenation would split flags and paths across lines.
        lines = [#".TH WEIR 1 "" "weir \#(weirVersion)" "User Commands""#, ".nh", ".ad l"]
        lines += [".SH NAME", #"\#(root.name) \- metrics ingestion gateway for InfluxDB"#]
        lines += [".SH SYNOPSIS", Self.roff("`\(root.name)` \(root.synopsis)")]
        lines.append(".SH DESCRIPTION")
        addParagraphs("\(root.summary).\n\nEvery command takes these options:")
        addOptions(root.allOptions)

        lines.append(".SH COMMANDS")
        for (path, command) in root.tree.dropFirst() {
            lines.append(#".SS "\#(Self.roff("\(path) \(command.synopsis)"))""#)
            addParagraphs("\(command.summary).\n\n\(command.details)")
            addOptions(command.options)
        }

        addList("EXIT STATUS", ExitCode.allCases.map { ("\($0.rawValue)", $0.meaning) })
        addList("ENVIRONMENT", Self.environment)
        addList("FILES", Self.files)
        lines += [".SH SEE ALSO", "The Debian package installs the full manual in /usr/share/doc/weir."]
    }

    private mutating func addParagraphs(_ text: String) {
        for (index, paragraph) in text.split(separator: "\n\n").enumerated() {
            if index > 0 { lines.append(".PP") }
            lines.append(Self.roff(paragraph.split(separator: "\n").joined(separator: " ")))
        }
    }

    private mutating func addOptions(_ options: [Option]) {
        for option in options {
            let spellings = option.spellings.map { "`\($0)`" }.joined(separator: ", ")
            addItem(spellings + (option.value.map { " \($0)" } ?? ""), option.help)
        }
    }

    private mutating func addList(_ title: String, _ items: [(String, String)]) {
        lines.append(".SH \(title)")
        for (term, meaning) in items { addItem("`\(term)`", meaning) }
    }

    private mutating func addItem(_ term: String, _ meaning: String) {
        lines += [".TP", Self.roff(term), Self.roff(meaning)]
    }

    /// One line of text, escaped so that it can be copied from the page. Backquotes mark bold text.
    private static func roff(_ text: String) -> String {
        // A line that starts with a dot would be read as a macro.
        var line = text.hasPrefix(".") ? #"\&"# : ""
        var isBold = false
        for character in text {
            switch character {
            case "`":
                isBold.toggle()
                line += isBold ? #"\fB"# : #"\fR"#
            case "\\": line += #"\e"#
            case "-": line += #"\-"#
            case "'": line += #"\(aq"#
            case "\"": line += #"\(dq"#
            default: line.append(character)
            }
        }
        return line
    }
}
