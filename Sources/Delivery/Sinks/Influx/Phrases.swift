import FoundationEssentials

/// Reading an upstream's error message. The standard library's generic search is a hundred times slower, and
/// an error can be megabytes long.
extension ArraySlice<UInt8> {
    func first(_ phrase: String) -> Range<Int>? {
        let initial = phrase.utf8.first
        return indices.first { self[$0] == initial && self[$0...].starts(with: phrase.utf8) }
            .map { $0..<$0 + phrase.utf8.count }
    }

    func between(_ opening: String, _ closing: String) -> ArraySlice<UInt8>? {
        guard let start = first(opening)?.upperBound, let end = self[start...].first(closing)?.lowerBound
        else {
            return nil
        }
        return self[start..<end]
    }

    /// Moves past `phrase`, if the text starts with it.
    mutating func take(_ phrase: some Collection<UInt8>) -> Bool {
        guard starts(with: phrase) else { return false }
        removeFirst(phrase.count)
        return true
    }

    mutating func takeNumber() -> Int? {
        let digits = prefix { (UInt8(ascii: "0")...UInt8(ascii: "9")).contains($0) }
        removeFirst(digits.count)
        return Int(String(decoding: digits, as: UTF8.self))
    }

    /// A string as Go's `%q` writes it. Nil if it has one of the few escapes that JSON lacks.
    mutating func takeQuoted() -> String? {
        var rest = self
        guard rest.popFirst() == UInt8(ascii: "\"") else { return nil }
        while let byte = rest.popFirst(), byte != UInt8(ascii: "\"") {
            if byte == UInt8(ascii: "\\") { _ = rest.popFirst() }
        }
        defer { self = rest }
        return try? JSONDecoder().decode(String.self, from: Data(self[..<rest.startIndex]))
    }
}
