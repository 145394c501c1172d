import Config
import LineProtocol

/// A `url_tags` entry: reduces any URL to one of a few values.
final class PathPatterns {
    private struct Pattern {
        /// Nil stands for `**`.
        let segments: [Glob?]
        let isPath: Bool
        /// The pattern itself, as a tag's value.
        let escaped: [UInt8]
    }

    private static var slash: UInt8 { UInt8(ascii: "/") }
    private let patterns: [Pattern]
    private let other = Array("other".utf8)

    init(_ patterns: [String]) {
        self.patterns = patterns.compactMap { text in
            let escaped = escape(text.utf8, as: .tag)
            let segments = text.utf8.split(separator: Self.slash).map { String(decoding: $0, as: UTF8.self) }
            let pattern = Pattern(
                segments: segments.map { $0 == "**" ? nil : Glob($0) }, isPath: text.utf8.first == Self.slash,
                escaped: escaped)
            return escaped.isEmpty ? nil : pattern
        }
    }

    /// Appends the first pattern that fits `url`, or `other`.
    func appendValue(for url: Span<UInt8>, to output: inout LineBuffer) {
        var end = 0
        while end < url.count, url[end] != UInt8(ascii: "?"), url[end] != UInt8(ascii: "#") { end += 1 }
        let whole = url.extracting(first: end)
        let path = whole.extracting(droppingFirst: Self.startOfPath(in: whole))
        for index in patterns.indices
        where Self.matches(patterns[index].segments, patterns[index].isPath ? path : whole) {
            return output.append(patterns[index].escaped)
        }
        output.append(other)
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
    private static func matches(_ segments: [Glob?], _ path: Span<UInt8>) -> Bool {
        var next = 0
        var position = startOfSegment(in: path, from: 0)
        var retry: (next: Int, position: Int)?
        while position < path.count {
            let end = endOfSegment(in: path, from: position)
            if next < segments.count, segments[next] == nil {
                next += 1
                retry = (next, position)
            } else if next < segments.count, segments[next]?.matches(path.extracting(position..<end)) == true
            {
                next += 1
                position = startOfSegment(in: path, from: end)
            } else if let last = retry {
                next = last.next
                position = startOfSegment(in: path, from: endOfSegment(in: path, from: last.position))
                retry = (next, position)
            } else {
                return false
            }
        }
        while next < segments.count, segments[next] == nil { next += 1 }
        return next == segments.count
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
