import WeirConfig
import WeirLineProtocol

/// A `url_tags` entry: reduces any URL to one of a few values.
final class PathPatterns {
    // Patterns are plain positions in shared arrays, so that trying one does no reference counting.
    private struct Pattern {
        let segments: Range<Int>
        let isPath: Bool
        /// The pattern itself, escaped as a tag's value.
        let value: Range<Int>
    }

    private enum Segment: Equatable {
        case anyOne, anyNumber
        case literal(Range<Int>)
        case glob(Int)
    }

    private static var slash: UInt8 { UInt8(ascii: "/") }
    private let patterns: [Pattern]
    private let segments: [Segment]
    private let globs: [Glob]
    private let bytes: [UInt8]
    private let other: Range<Int>

    init(_ texts: [String]) {
        var (patterns, segments, globs, bytes) = ([Pattern](), [Segment](), [Glob](), [UInt8]())
        func store(_ text: some Collection<UInt8>) -> Range<Int> {
            bytes += text
            return bytes.count - text.count..<bytes.count
        }
        for text in texts {
            let first = segments.count
            for segment in text.utf8.split(separator: Self.slash) {
                let glob = Glob(String(decoding: segment, as: UTF8.self))
                switch glob.pattern {
                case "*": segments.append(.anyOne)
                case "**": segments.append(.anyNumber)
                case _ where glob.literal != nil: segments.append(.literal(store(segment)))
                default:
                    segments.append(.glob(globs.count))
                    globs.append(glob)
                }
            }
            let value = store(escape(text.utf8, as: .tag))
            guard !value.isEmpty else { continue }
            patterns.append(
                Pattern(segments: first..<segments.count, isPath: text.utf8.first == Self.slash, value: value)
            )
        }
        other = store("other".utf8)
        (self.patterns, self.segments, self.globs, self.bytes) = (patterns, segments, globs, bytes)
    }

    /// Appends the first pattern that matches `url`, or `other`.
    func appendValue(for url: Span<UInt8>, to output: inout LineBuffer) {
        var end = 0
        while end < url.count, url[end] != UInt8(ascii: "?"), url[end] != UInt8(ascii: "#") { end += 1 }
        let whole = url.extracting(first: end)
        let path = whole.extracting(droppingFirst: Self.startOfPath(in: whole))
        let bytes = bytes
        for pattern in patterns where matches(pattern.segments, pattern.isPath ? path : whole, bytes.span) {
            return output.append(bytes.span.extracting(pattern.value))
        }
        output.append(bytes.span.extracting(other))
    }

    /// Where the path begins in `scheme://host/path`. Anything else is all path.
    private static func startOfPath(in url: Span<UInt8>) -> Int {
        let first = endOfSegment(in: url, from: 0)
        guard first > 0, first + 1 < url.count, url[first - 1] == UInt8(ascii: ":"), url[first + 1] == slash
        else { return 0 }
        return endOfSegment(in: url, from: first + 2)
    }

    /// Empty segments are skipped, so a doubled or trailing slash changes nothing. Only the latest `**` is
    /// ever tried again, which keeps this linear in the path.
    private func matches(_ pattern: Range<Int>, _ path: Span<UInt8>, _ bytes: Span<UInt8>) -> Bool {
        var next = pattern.lowerBound
        var position = Self.startOfSegment(in: path, from: 0)
        var retry: (next: Int, position: Int)?
        while position < path.count {
            let end = Self.endOfSegment(in: path, from: position)
            let fits: Bool
            switch next < pattern.upperBound ? segments[next] : nil {
            case .anyNumber:
                next += 1
                retry = (next, position)
                continue
            case .anyOne: fits = true
            case .literal(let text): fits = bytes.holds(path.extracting(position..<end), at: text)
            case .glob(let index): fits = globs[index].matches(path.extracting(position..<end))
            case nil: fits = false
            }
            if fits {
                next += 1
                position = Self.startOfSegment(in: path, from: end)
            } else if let last = retry {
                next = last.next
                position = Self.startOfSegment(
                    in: path, from: Self.endOfSegment(in: path, from: last.position))
                retry = (next, position)
            } else {
                return false
            }
        }
        while next < pattern.upperBound, segments[next] == .anyNumber { next += 1 }
        return next == pattern.upperBound
    }

    private static func startOfSegment(in path: Span<UInt8>, from start: Int) -> Int {
        var index = start
        while index < path.count, path[index] == slash { index += 1 }
        return index
    }

    private static func endOfSegment(in path: Span<UInt8>, from start: Int) -> Int {
        var index = start
        while index < path.count, path[index] != slash { index += 1 }
        return index
    }
}
