/// Where the rollup state lives: keys and values, ordered by the keys' bytes, with atomic commits.
///
/// Reads see the changes made since the last commit. After any error the caller closes the store and
/// opens it again; a commit that threw may or may not have taken effect. One thread uses it at a time.
public protocol RollupStore: AnyObject {
    /// False if `open` would have to create the store.
    var exists: Bool { get }
    /// Creates the store if there is none. Returns the format that its keys and values have.
    @discardableResult func open() throws(StoreError) -> StoreVersion
    /// Drops what is not committed. Does nothing if the store is closed.
    func close()
    /// Moves a closed store's contents out of the way, so that it next opens empty.
    func setAside() throws(StoreError)

    func value(for key: [UInt8]) throws(StoreError) -> [UInt8]?
    /// The entry with the smallest key that is `key` or after it.
    func firstEntry(from key: [UInt8]) throws(StoreError) -> (key: [UInt8], value: [UInt8])?
    /// The entry with the largest key that is before `key`.
    func lastEntry(before key: [UInt8]) throws(StoreError) -> (key: [UInt8], value: [UInt8])?
    func set(_ value: [UInt8], for key: [UInt8]) throws(StoreError)
    func remove(_ key: [UInt8]) throws(StoreError)
    /// Returns once every change since the last commit is durable.
    func commit() throws(StoreError)
}

/// The formats of the rollup state that this weir can read. A version covers the meaning of all keys and values.
public enum StoreVersion: Int, Sendable {
    case v1 = 1
    case v2 = 2

    /// The format of a new store. An older one is raised to it by its first commit.
    public static let current = StoreVersion.v2
}

public enum StoreError: Error, Equatable, Sendable, CustomStringConvertible {
    /// The disk is full or failing. Trying again may work.
    case failing(String)
    /// What is stored is damaged.
    case unreadable(String)
    case newerFormat(path: String, version: Int)
    case newerRules(place: String, version: Int)

    /// Such data must be left as it is, for the version that can read it.
    var isFromNewerVersion: Bool {
        switch self {
        case .failing, .unreadable: false
        case .newerFormat, .newerRules: true
        }
    }

    public var description: String {
        switch self {
        case .failing(let cause): "cannot use the rollup state: \(cause)"
        case .unreadable(let cause): "the rollup state is unreadable: \(cause)"
        case .newerFormat(let path, let version):
            "\(path) has format \(version), which a newer weir wrote; run that version, or a later one"
        case .newerRules(let place, let version):
            "\(place) has rollup rules in format \(version), which a newer weir wrote; "
                + "run that version, or a later one"
        }
    }
}
