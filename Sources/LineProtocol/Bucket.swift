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

    public var description: String { name }

    public static func == (left: Bucket, right: Bucket) -> Bool {
        left.isASCII && right.isASCII
            ? left.name == right.name : left.name.utf8.elementsEqual(right.name.utf8)
    }

    public static func < (left: Bucket, right: Bucket) -> Bool {
        left.name.utf8.lexicographicallyPrecedes(right.name.utf8)
    }

    public func hash(into hasher: inout Hasher) { hasher.combine(name) }
}
