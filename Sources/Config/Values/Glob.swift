/// A pattern over UTF-8 bytes.
///
///     *        any run of characters, `/` included
///     ?        one character
///     [a-z_]   one character of the set; [!a-z] one that is not in it
///     \*       the next character itself
///
/// Every string is a valid pattern: an unclosed `[` or a trailing `\` matches itself. Matching is
/// linear in the name for a given pattern, since only the latest `*` is ever tried again.
public struct Glob: Sendable, ExpressibleByStringLiteral, CustomStringConvertible {
    enum Element: Sendable {
        case anyRun
        /// One character out of these code points.
        case one(of: [ClosedRange<UInt32>])
    }

    private enum Shape: Sendable {
        case everything
        case literal([UInt8])
        case general
    }

    public let pattern: String
    let elements: [Element]
    private let shape: Shape

    public init(_ pattern: String) {
        self.pattern = pattern
        elements = Self.parse(pattern)
        if pattern == "*" {
            shape = .everything
        } else if pattern.utf8.contains(where: #"*?[\"#.utf8.contains) {
            shape = .general
        } else {
            shape = .literal(Array(pattern.utf8))
        }
    }

    public init(stringLiteral pattern: String) { self.init(pattern) }

    /// The pattern that matches `name` and nothing else.
    public init(exactly name: String) {
        var escaped = String.UnicodeScalarView()
        for scalar in name.unicodeScalars {
            if #"*?[]\"#.unicodeScalars.contains(scalar) { escaped.append("\\") }
            escaped.append(scalar)
        }
        self.init(String(escaped))
    }

    public var description: String { pattern }

    public var matchesEverything: Bool {
        if case .everything = shape { true } else { false }
    }

    /// The one name that matches, where the pattern has no special character.
    public var literal: String? {
        if case .literal = shape { pattern } else { nil }
    }

    /// The bytes that every matching name starts with.
    public var literalPrefix: [UInt8] { Array(Self.leadingLiterals(of: elements).joined()) }

    /// The bytes that every matching name ends with.
    public var literalSuffix: [UInt8] {
        Array(Self.leadingLiterals(of: elements.reversed()).reversed().joined())
    }

    /// The UTF-8 of each element, up to the first element that can match more than one byte sequence.
    private static func leadingLiterals(of elements: [Element]) -> [[UInt8]] {
        var literals: [[UInt8]] = []
        for element in elements {
            // The replacement character also matches any invalid byte.
            guard case .one(let ranges) = element, ranges.count == 1,
                ranges[0].lowerBound == ranges[0].upperBound,
                let scalar = Unicode.Scalar(ranges[0].lowerBound), scalar != "\u{FFFD}"
            else { break }
            literals.append(Array(scalar.utf8))
        }
        return literals
    }

    public func matches(_ name: String) -> Bool {
        if matchesEverything { return true }
        let bytes = Array(name.utf8)
        return matches(bytes.span)
    }

    /// `name` is the name itself, without line protocol's escapes.
    public func matches(_ name: Span<UInt8>) -> Bool {
        switch shape {
        case .everything:
            return true
        case .literal(let bytes):
            guard bytes.count == name.count else { return false }
            return name.withUnsafeBufferPointer { $0.elementsEqual(bytes) }
        case .general:
            return matchesElements(name)
        }
    }

    private func matchesElements(_ name: Span<UInt8>) -> Bool {
        var element = 0
        var position = 0
        var retry: (element: Int, position: Int)?
        while position < name.count {
            if element < elements.count {
                switch elements[element] {
                case .anyRun:
                    element += 1
                    if element == elements.count { return true }
                    retry = (element, position)
                    continue
                case .one(let ranges):
                    let (value, length) = Self.character(in: name, at: position)
                    if ranges.contains(where: { $0.contains(value) }) {
                        element += 1
                        position += length
                        continue
                    }
                }
            }
            guard let last = retry else { return false }
            element = last.element
            position = last.position + Self.character(in: name, at: last.position).length
            retry = (element, position)
        }
        return elements[element...].allSatisfy { if case .anyRun = $0 { true } else { false } }
    }

    /// A byte that does not start a complete UTF-8 sequence counts as one replacement character.
    private static func character(in name: Span<UInt8>, at start: Int) -> (value: UInt32, length: Int) {
        let first = name[start]
        if first < 0x80 { return (UInt32(first), 1) }
        let length = (~first).leadingZeroBitCount
        guard (2...4).contains(length), length <= name.count - start else { return (0xFFFD, 1) }
        var value = UInt32(first) & (0x7F >> UInt32(length))
        for index in start + 1..<start + length {
            guard name[index] & 0xC0 == 0x80 else { return (0xFFFD, 1) }
            value = value << 6 | UInt32(name[index] & 0x3F)
        }
        return (value, length)
    }

    private static func parse(_ pattern: String) -> [Element] {
        var rest = Array(pattern.unicodeScalars)[...]
        var elements: [Element] = []
        while var scalar = rest.popFirst() {
            if scalar == "*" {
                elements.append(.anyRun)
            } else if scalar == "?" {
                elements.append(.one(of: [0...UInt32.max]))
            } else if scalar == "[", let ranges = takeSet(from: &rest) {
                elements.append(.one(of: ranges))
            } else {
                if scalar == "\\", let escaped = rest.popFirst() { scalar = escaped }
                elements.append(.one(of: [scalar.value...scalar.value]))
            }
        }
        return elements
    }

    /// Reads up to the `]`, or leaves `text` as it is where there is none.
    private static func takeSet(from text: inout ArraySlice<Unicode.Scalar>) -> [ClosedRange<UInt32>]? {
        var rest = text
        let isNegated = rest.first == "!"
        if isNegated { rest.removeFirst() }
        var ranges: [ClosedRange<UInt32>] = []
        while var first = rest.popFirst() {
            if first == "]", !ranges.isEmpty {
                text = rest
                return isNegated ? complement(of: ranges) : ranges
            }
            if first == "\\", let escaped = rest.popFirst() { first = escaped }
            var last = first
            if rest.first == "-", let end = rest.dropFirst().first, end != "]" {
                last = end
                rest.removeFirst(2)
            }
            ranges.append(min(first.value, last.value)...max(first.value, last.value))
        }
        return nil
    }

    private static func complement(of ranges: [ClosedRange<UInt32>]) -> [ClosedRange<UInt32>] {
        var gaps: [ClosedRange<UInt32>] = []
        var next: UInt32 = 0
        for range in ranges.sorted(by: { $0.lowerBound < $1.lowerBound }) {
            if range.lowerBound > next { gaps.append(next...range.lowerBound - 1) }
            next = max(next, range.upperBound + 1)
        }
        return gaps + [next...UInt32.max]
    }
}

extension Glob: Hashable {
    public static func == (left: Glob, right: Glob) -> Bool {
        left.pattern.utf8.elementsEqual(right.pattern.utf8)
    }

    public func hash(into hasher: inout Hasher) { hasher.combine(pattern) }
}

extension [Glob] {
    public func anyMatches(_ name: String) -> Bool { contains { $0.matches(name) } }

    public func anyMatches(_ name: Span<UInt8>) -> Bool {
        for glob in self where glob.matches(name) { return true }
        return false
    }

    public var matchEverything: Bool { contains(where: \.matchesEverything) }
}
