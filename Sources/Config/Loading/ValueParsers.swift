// Parsers for the values of settings. Their upper limits keep later arithmetic from overflowing.

extension ValueParser<String> {
    static var name: ValueParser {
        scalar("text of 1 to 255 bytes, with no control characters") {
            (1...255).contains($0.utf8.count) && !$0.hasControlCharacter ? $0 : nil
        }.inQuotes
    }

    /// A measurement, key or tag value that weir writes into lines.
    static var lineText: ValueParser {
        name.refusing("must not end in a backslash, which line protocol cannot carry") {
            $0.utf8.last == 0x5C
        }
    }

    static var tagKey: ValueParser {
        lineText.refusing(#"must not be "time" or start with "weir_", which are reserved"#) {
            $0 == "time" || $0.hasPrefix("weir_")
        }
    }

    static var headerName: ValueParser {
        scalar(#"a header's name, such as "CF-IPCountry""#) {
            !$0.isEmpty && $0.utf8.allSatisfy { $0.isLetterOrDigit || "-_.".utf8.contains($0) } ? $0 : nil
        }.refusing("must not be a header that carries secrets") {
            ["authorization", "proxy-authorization", "cookie"].contains($0.lowercased())
        }
    }

    /// A relative path is resolved against the configuration file's folder.
    static var path: ValueParser {
        ValueParser { node, substitution throws(BadValue) in
            let path = try scalar("a path") { $0.isEmpty ? nil : $0 }.inQuotes.read(node, substitution)
            return absolutePath(
                path.hasPrefix("file://") ? String(path.dropFirst(7)) : path, from: substitution.folder)
        }
    }

    static var readableFile: ValueParser { ValueParser<(String, [UInt8])>.file.map { $0.0 } }
}

extension ValueParser<(String, [UInt8])> {
    /// A file's path, and its contents.
    static var file: ValueParser {
        ValueParser { node, substitution throws(BadValue) in
            let path = try ValueParser<String>.path.read(node, substitution)
            // If a private key was pasted in place of its path, the error below must not print it.
            guard !path.hasControlCharacter, path.firstRange(of: "-----BEGIN") == nil else {
                throw BadValue("must be a file's path, not its contents")
            }
            do {
                return (path, try substitution.environment.contents(path))
            } catch {
                throw BadValue("names \(path.quoted), which cannot be read: \(error)")
            }
        }
    }
}

extension ValueParser<Secret> {
    static var secret: ValueParser {
        ValueParser<String>.scalar("text", isSecret: true) { $0 }.inQuotes
            .refusing("is empty", if: \.isEmpty)
            .refusing("holds a line break or another control character", if: \.hasControlCharacter)
            .refusing("starts or ends with a space, which no header would carry") {
                $0.first == " " || $0.last == " "
            }
            .map { Secret($0) }
    }
}

extension ValueParser<[UInt8]> {
    static var digest: ValueParser {
        scalar("64 hexadecimal digits, as sha256sum prints them", isSecret: true) { text in
            let digits = text.compactMap(\.hexDigitValue)
            guard digits.count == 64, text.utf8.count == 64 else { return nil }
            return stride(from: 0, to: 64, by: 2).map { UInt8(digits[$0] << 4 | digits[$0 + 1]) }
        }
    }
}

extension ValueParser<Glob> {
    static var glob: ValueParser { ValueParser<String>.name.map { Glob($0) } }
}

extension ValueParser<Bool> {
    static var flag: ValueParser { scalar("true or false") { Bool($0) } }
}

extension ValueParser<Int> {
    static func count(_ range: ClosedRange<Int>) -> ValueParser {
        scalar("a whole number from \(range.lowerBound) to \(range.upperBound)") { text in
            Double(text).flatMap { Int(exactly: $0) }.flatMap { range.contains($0) ? $0 : nil }
        }
    }

    static func size(atLeast minimum: Int, atMost maximum: Int = 1 << 50) -> ValueParser {
        scalar(
            #"a size from \#(Units.text(bytes: minimum)) to \#(Units.text(bytes: maximum)), such as "32MiB""#
        ) {
            Units.bytes($0).flatMap { (minimum...maximum).contains($0) ? $0 : nil }
        }
    }
}

extension ValueParser<Double> {
    static var number: ValueParser { scalar("a number") { Double($0).flatMap { $0.isNaN ? nil : $0 } } }

    static var rate: ValueParser {
        scalar("a number from 0.001 to 1e12 (leave the key out for no limit)") {
            Double($0).flatMap { (0.001...1e12).contains($0) ? $0 : nil }
        }
    }
}

extension ValueParser<Duration> {
    static func duration(atLeast minimum: Duration = .milliseconds(1), atMostDays days: Int = 36_500)
        -> ValueParser
    {
        scalar(#"a duration from \#(Units.text(minimum)) to \#(days)d, such as "30s" or "1h30m""#) {
            Units.duration($0).flatMap { (minimum ... .seconds(days * 86_400)).contains($0) ? $0 : nil }
        }
    }
}

extension ValueParser<ListenAddress> {
    static var address: ValueParser {
        scalar(#"an IP address and a port, such as "127.0.0.1:8186" or "[::]:8186""#) { ListenAddress($0) }
    }
}

extension ValueParser where Value: RawRepresentable<String> & CaseIterable {
    static var choice: ValueParser {
        scalar("one of " + Value.allCases.map(\.rawValue.quoted).joined(separator: ", ")) {
            Value(rawValue: $0)
        }
    }
}
