import Foundation

/// Turns a URL into a `path` tag that has few values and no one's id in it.
struct PathTemplates: Sendable {
    private static let maxSegments = 16

    private let patterns: [(text: String, segments: [Substring])]

    init(_ patterns: [String]) {
        self.patterns = patterns.map { ($0, $0.split(separator: "/")) }
    }

    func template(for url: URL) -> String {
        // Still encoded, so that an escaped slash does not make a segment.
        let path = URLComponents(url: url, resolvingAgainstBaseURL: true)?.percentEncodedPath ?? ""
        let segments = path.split(separator: "/").map { $0.prefix { $0 != ";" } }
        if let pattern = patterns.first(where: { Self.fits(segments[...], $0.segments[...]) }) {
            return pattern.text
        }
        let kept = segments.prefix(Self.maxSegments).map { Self.looksLikeID($0) ? "*" : $0 }
        return "/" + (kept + (segments.count > Self.maxSegments ? ["**"] : [])).joined(separator: "/")
    }

    private static func fits(_ path: ArraySlice<Substring>, _ pattern: ArraySlice<Substring>) -> Bool {
        guard let wanted = pattern.first else { return path.isEmpty }
        if wanted == "**" {
            return (0...path.count).contains { fits(path.dropFirst($0), pattern.dropFirst()) }
        }
        guard let segment = path.first, wanted == "*" || wanted == segment else { return false }
        return fits(path.dropFirst(), pattern.dropFirst())
    }

    /// Numbers, UUIDs, hashes, tokens, addresses and escaped text; not `v2`, `oauth2` or `2fa`.
    private static func looksLikeID(_ segment: Substring) -> Bool {
        let stem = segment.prefix { $0 != "." }
        let digits = segment.filter(\.isNumber).count
        if segment.count > 40 || segment.contains(where: { $0 == "@" || $0 == "%" }) { return true }
        if digits > 0, !stem.contains(where: \.isLetter) { return true }
        if digits >= 3 || (stem.count >= 8 && stem.allSatisfy { $0.isHexDigit || $0 == "-" }) { return true }
        return stem.count >= 10 && stem.filter(\.isUppercase).count * 3 >= stem.count
            && (digits > 0 || stem.contains(where: \.isLowercase))
    }
}
