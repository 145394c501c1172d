/// Where lines are written: a 2.x bucket, a 3.x database, or a 1.x `db` or `db/rp`.
///
/// Names compare by their bytes. `String` would merge the composed and decomposed spellings of a
/// letter, which InfluxDB keeps apart.
public struct Bucket: Hashable, Comparable, Sendable, CustomStringConvertible {
    public let name: String
    private let isASCII: Bool

    public init(_ name: String) {
        self.name = name
        isASCII = name.utf8.allSatisfy { $0 < 0x80 }
    }

    /// A name that came from a client. Nil unless it is UTF-8, of at most 255 bytes, with no control character.
    public init?(validating name: ArraySlice<UInt8>) {
        guard !name.contains(where: { $0 < 32 || $0 == 127 }),
            let text = String(validating: name, as: UTF8.self)
        else { return nil }
        self.init(text)
        guard withoutExplicitAutogen.name.utf8.count <= 255 else { return nil }
    }

    public var description: String { name }

    /// Whether a client may use this name.
    public var isValidName: Bool {
        (1...255).contains(name.utf8.count) && !name.utf8.contains { $0 < 32 || $0 == 127 }
    }

    public static func == (left: Bucket, right: Bucket) -> Bool {
        left.isASCII && right.isASCII
            ? left.name == right.name : left.name.utf8.elementsEqual(right.name.utf8)
    }

    public static func < (left: Bucket, right: Bucket) -> Bool {
        left.name.utf8.lexicographicallyPrecedes(right.name.utf8)
    }

    public func hash(into hasher: inout Hasher) { hasher.combine(name) }
}

/// InfluxDB 1.x's spellings.
///
/// A write to `db=m&rp=autogen` counts as one to `m` for every rule, and for every upstream but 1.x. There
/// it must reach `autogen`, even if another policy is the default. So its points are stored under a third
/// name, `m/autogen or default`.
extension Bucket {
    private static let explicitAutogenSuffix = "/autogen or default"

    /// The parts before and after the first slash.
    public var databaseAndPolicy: (database: String, policy: String?) {
        let parts = name.utf8.split(
            separator: UInt8(ascii: "/"), maxSplits: 1, omittingEmptySubsequences: false
        )
        .map { String(decoding: $0, as: UTF8.self) }
        return (parts.first ?? name, parts.dropFirst().first { !$0.isEmpty })
    }

    /// `m` for `m/autogen`, and nil for any other name.
    public var databaseIfAutogen: Bucket? { database(before: "/autogen") }

    /// `m` for `m/autogen or default`, and nil for any other name.
    public var databaseIfExplicitAutogen: Bucket? { database(before: Self.explicitAutogenSuffix) }

    /// The name that rules, schemas and maps match.
    public var withoutExplicitAutogen: Bucket { databaseIfExplicitAutogen ?? self }

    /// `m/autogen or default` for `m`. A name that has a policy stays as it is.
    public var withExplicitAutogen: Bucket {
        name.utf8.contains(UInt8(ascii: "/")) ? self : Bucket(name + Self.explicitAutogenSuffix)
    }

    private func database(before suffix: String) -> Bucket? {
        guard let slash = name.utf8.firstIndex(of: UInt8(ascii: "/")), slash > name.startIndex,
            name.utf8[slash...].elementsEqual(suffix.utf8)
        else { return nil }
        return Bucket(String(decoding: name.utf8[..<slash], as: UTF8.self))
    }
}
