// The kinds of value that settings have. Their upper limits keep later arithmetic from overflowing.

extension Kind<String> {
    static var name: Kind {
        scalar("text of 1 to 255 bytes, with no control characters") {
            (1...255).contains($0.utf8.count) && !$0.hasControlCharacter ? $0 : nil
        }.inQuotes
    }

    /// A measurement, key or tag value that weir writes into lines.
    static var lineText: Kind {
        name.refusing("must not end in a backslash, which line protocol cannot carry") {
            $0.utf8.last == 0x5C
        }
    }

    static var tagKey: Kind {
        lineText.refusing(#"must not be "time" or start with "weir_", which are reserved"#) {
            $0 == "time" || $0.hasPrefix("weir_")
        }
    }

    static var headerName: Kind {
        scalar(#"a header's name, such as "CF-IPCountry""#) {
            !$0.isEmpty && $0.utf8.allSatisfy { $0.isLetterOrDigit || "-_.".utf8.contains($0) } ? $0 : nil
        }.refusing("must not be a header that carries secrets") {
            ["authorization", "proxy-authorization", "cookie"].contains($0.lowercased())
        }
    }

    /// Made absolute, from the folder of the configuration.
    static var path: Kind {
        Kind { node, substitution throws(BadValue) in
            let path = try scalar("a path") { $0.isEmpty ? nil : $0 }.inQuotes.read(node, substitution)
            return absolutePath(
                path.hasPrefix("file://") ? String(path.dropFirst(7)) : path, from: substitution.folder)
        }
    }

    static var readableFile: Kind {
        Kind { node, substitution throws(BadValue) in
            let path = try path.read(node, substitution)
            // A key given in place of its file's name must not be echoed below.
            guard !path.hasControlCharacter else { throw BadValue("must be a file's path, not its contents") }
            do {
                _ = try substitution.surroundings.contents(path)
            } catch {
                throw BadValue("names \(path.quoted), which cannot be read: \(error)")
            }
            return path
        }
    }
}

extension Kind<Secret> {
    static var secret: Kind {
        Kind<String>.scalar("text", isSecret: true) { $0 }.inQuotes
            .refusing("is empty", if: \.isEmpty)
            .refusing("holds a line break or another control character", if: \.hasControlCharacter)
            .refusing("starts or ends with a space, which no header would carry") {
                $0.first == " " || $0.last == " "
            }
            .map { Secret($0) }
    }
}

extension Kind<[UInt8]> {
    static var digest: Kind {
        scalar("64 hexadecimal digits, as sha256sum prints them", isSecret: true) { text in
            let digits = text.compactMap(\.hexDigitValue)
            guard digits.count == 64, text.utf8.count == 64 else { return nil }
            return stride(from: 0, to: 64, by: 2).map { UInt8(digits[$0] << 4 | digits[$0 + 1]) }
        }
    }
}

extension Kind<Glob> {
    static var glob: Kind { Kind<String>.name.map { Glob($0) } }
}

extension Kind<Bool> {
    static var flag: Kind { scalar("true or false") { Bool($0) } }
}

extension Kind<Int> {
    static func count(_ range: ClosedRange<Int>) -> Kind {
        scalar("a whole number from \(range.lowerBound) to \(range.upperBound)") { text in
            Double(text).flatMap { Int(exactly: $0) }.flatMap { range.contains($0) ? $0 : nil }
        }
    }

    static func size(atLeast least: Int, atMost most: Int = 1 << 50) -> Kind {
        scalar(#"a size from \#(Units.text(bytes: least)) to \#(Units.text(bytes: most)), such as "32MiB""#) {
            Units.bytes($0).flatMap { (least...most).contains($0) ? $0 : nil }
        }
    }
}

extension Kind<Double> {
    static var number: Kind { scalar("a number") { Double($0).flatMap { $0.isNaN ? nil : $0 } } }

    static var rate: Kind {
        scalar("a number from 0.001 to 1e12 (leave the key out for no limit)") {
            Double($0).flatMap { (0.001...1e12).contains($0) ? $0 : nil }
        }
    }
}

extension Kind<Duration> {
    static func duration(atLeast least: Duration = .milliseconds(1), atMostDays days: Int = 36_500) -> Kind {
        scalar(#"a duration from \#(Units.text(least)) to \#(days)d, such as "30s" or "1h30m""#) {
            Units.duration($0).flatMap { (least ... .seconds(days * 86_400)).contains($0) ? $0 : nil }
        }
    }
}

extension Kind<ListenAddress> {
    static var address: Kind {
        scalar(#"an IP address and a port, such as "127.0.0.1:8186" or "[::]:8186""#) { ListenAddress($0) }
    }
}

extension Kind where Value: RawRepresentable<String> & CaseIterable {
    static var choice: Kind {
        scalar("one of " + Value.allCases.map(\.rawValue.quoted).joined(separator: ", ")) {
            Value(rawValue: $0)
        }
    }
}
