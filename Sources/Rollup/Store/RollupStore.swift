/// Where the rollup state lives: keys and values, ordered by the keys' bytes, with atomic commits.
///
/// Reads see the changes made since the last commit. After any error the caller closes the store and
/// opens it again; a commit that threw may or may not have taken effect. One thread uses it at a time.
public protocol RollupStore: AnyObject {
    /// Creates the store if there is none.
    func open() throws(StoreError)
    /// Drops what is not committed. Does nothing if the store is closed.
    func close()
    /// Moves a closed store's contents out of the way, so that it next opens empty.
    func setAside() throws(StoreError)

    func value(for key: [UInt8]) throws(StoreError) -> [UInt8]?
    /// The entry with the least key that is `key` or after it.
    func firstEntry(from key: [UInt8]) throws(StoreError) -> (key: [UInt8], value: [UInt8])?
    func set(_ value: [UInt8], for key: [UInt8]) throws(StoreError)
    func remove(_ key: [UInt8]) throws(StoreError)
    /// Returns once every change since the last commit is durable.
    func commit() throws(StoreError)
}

public enum StoreError: Error, Equatable, Sendable, CustomStringConvertible {
    /// The disk is full or failing. Trying again may work.
    case failing(String)
    /// What is stored is damaged.
    case unreadable(String)
    case newerFormat(path: String, version: Int)

    public var description: String {
        switch self {
        case .failing(let cause): "cannot use the rollup state: \(cause)"
        case .unreadable(let cause): "the rollup state is unreadable: \(cause)"
        case .newerFormat(let path, let version):
            "\(path) has format \(version), which a newer weir wrote; run that version, or a later one"
        }
    }
}
