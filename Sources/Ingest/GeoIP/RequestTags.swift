import WeirConfig
import WeirPlatform

/// Completes a request's `header_tags` with a token's `geo_tags`, and notices a tag that never gets a value.
final class RequestTags {
    private let database: GeoDatabase?
    private let paths: [(key: String, path: GeoDatabase.Path)]
    private let sightings: TagSightings
    /// The tags for which this loop has seen no value yet. Once it is empty, a request costs no lock.
    private var unseen: [String]

    /// Nil for a token with neither kind of tag.
    init?(_ token: Token, database: GeoDatabase?, sightings: TagSightings) {
        unseen = token.requestTagKeys
        guard !unseen.isEmpty else { return nil }
        (self.database, self.sightings) = (database, sightings)
        paths = token.geoTags.map { ($0.key, GeoDatabase.Path($0.value)) }
    }

    /// `tags` holds the values of the headers, which win. The client's address goes no further than this.
    func complete(_ tags: inout [(key: String, value: String)], for client: IPAddress) {
        tags.removeAll { $0.value.isEmpty }
        if !paths.isEmpty, let database, let record = database.record(for: client) {
            for (key, path) in paths where !tags.contains(where: { $0.key == key }) {
                if let value = record.value(at: path) { tags.append((key, value)) }
            }
            withExtendedLifetime(database) {}
        }
        guard !unseen.isEmpty else { return }
        unseen.removeAll { key in sightings.note(key, hasValue: tags.contains { $0.key == key }) }
    }
}

/// Which of a token's header and GeoIP tags have had a value since weir started.
final class TagSightings: Sendable {
    /// Nil for a tag that has had a value, and otherwise the number of writes without one.
    private let misses = Locked<[String: Int?]>([:])

    /// Returns whether the tag has ever had a value.
    func note(_ key: String, hasValue: Bool) -> Bool {
        misses.withLock { misses in
            let count = hasValue ? nil : misses[key, default: 0].map { $0 + 1 }
            misses.updateValue(count, forKey: key)
            return count == nil
        }
    }

    /// The token's tags that no write has had a value for.
    func missingTags(of token: Token) -> [MissingTag] {
        let misses = misses.withLock { $0 }
        return token.requestTagKeys.compactMap { key in
            guard let writes = misses[key, default: nil] else { return nil }
            return MissingTag(
                token: token.name, key: key, writes: writes, header: token.headerTags[key],
                path: token.geoTags[key])
        }
    }
}

/// A tag of `header_tags` or `geo_tags` that has been left out of every write so far.
public struct MissingTag: Equatable, Sendable {
    let token: String
    let key: String
    let writes: Int
    let header: String?
    let path: String?

    public var advice: String {
        path == nil
            ? "Make the proxy send the header, or take the tag from GeoIP with geo_tags."
            : "Check the path in geo_tags. Behind a proxy, list it in trusted_proxies."
    }

    public var message: String {
        let causes = [
            header.map { "the header \($0) has not come from one of trusted_proxies" },
            path.map { "geoip has no \($0.quoted) for the clients' addresses" },
        ]
        return "The tag \(key.quoted) has had no value in \(Rounded.count(writes, "write")) of the token "
            + "\(token.quoted): \(causes.compactMap { $0 }.joined(separator: ", and "))."
    }
}
