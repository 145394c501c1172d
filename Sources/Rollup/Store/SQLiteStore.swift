import Glibc
import WeirPlatform

/// The rollup state in one SQLite file, with a write-ahead log that is synced at each commit.
/// The file's `user_version` is its `StoreVersion`.
public final class SQLiteStore: RollupStore {
    private let path: String
    private var connection: SQLiteConnection?
    private var isOlderFormat = false
    private var hasTriedVacuum = false

    /// Touches nothing until `open`.
    public init(path: String) { self.path = path }

    public var exists: Bool { access(path, F_OK) == 0 }

    @discardableResult public func open() throws(StoreError) -> StoreVersion {
        close()
        let hasLog = access(path + "-wal", F_OK) == 0
        let connection = try SQLiteConnection(path: path)
        // Closing would merge a crashed writer's log into the file. Data from a newer weir must stay
        // untouched, so that is turned off until the first write.
        connection.setCheckpointsOnClose(!hasLog)
        // Exclusive mode needs no shared-memory file, whose mapping can raise SIGBUS on a full disk.
        try connection.execute("PRAGMA locking_mode = EXCLUSIVE")
        let version = try connection.integer("PRAGMA user_version")
        guard version <= StoreVersion.current.rawValue else {
            throw .newerFormat(path: path, version: version)
        }
        let stored = StoreVersion(rawValue: version)
        try connection.execute(
            """
            PRAGMA page_size = 16384;
            \(stored == nil ? "PRAGMA auto_vacuum = INCREMENTAL;" : "")
            PRAGMA journal_mode = WAL;
            PRAGMA synchronous = FULL;
            PRAGMA secure_delete = OFF;
            PRAGMA cache_size = -1024;
            PRAGMA wal_autocheckpoint = 512;
            PRAGMA journal_size_limit = 16777216;
            """)
        if stored == nil {
            // With row ids the keys have an index of their own, so a search never reads a large value.
            try connection.execute(
                """
                BEGIN;
                CREATE TABLE state (key BLOB NOT NULL UNIQUE, value BLOB NOT NULL);
                PRAGMA user_version = \(StoreVersion.current.rawValue);
                COMMIT;
                """)
        }
        self.connection = connection
        isOlderFormat = (stored ?? .current) != .current
        return stored ?? .current
    }

    public func close() { connection = nil }

    /// Only the latest unreadable state is kept, so that repeated damage cannot fill the disk.
    public func setAside() throws(StoreError) {
        // The file is renamed first: SQLite discards a log that has no file, but would trust a file that has
        // lost its log.
        for suffix in ["", "-wal"] {
            let target = path + ".unreadable" + suffix
            if rename(path + suffix, target) == 0 { continue }
            guard Errno.current == .noSuchFile else {
                throw .failing("cannot rename \(path + suffix): \(Errno.current)")
            }
            if !suffix.isEmpty { unlink(target) }
        }
    }

    public func value(for key: [UInt8]) throws(StoreError) -> [UInt8]? {
        try opened().run("SELECT value FROM state WHERE key = ?", key)?.first
    }

    public func firstEntry(from key: [UInt8]) throws(StoreError) -> (key: [UInt8], value: [UInt8])? {
        let row = try opened().run("SELECT key, value FROM state WHERE key >= ? ORDER BY key LIMIT 1", key)
        return row.map { ($0[0], $0[1]) }
    }

    public func lastEntry(before key: [UInt8]) throws(StoreError) -> (key: [UInt8], value: [UInt8])? {
        let row = try opened().run(
            "SELECT key, value FROM state WHERE key < ? ORDER BY key DESC LIMIT 1", key)
        return row.map { ($0[0], $0[1]) }
    }

    public func set(_ value: [UInt8], for key: [UInt8]) throws(StoreError) {
        try writing().run(
            "INSERT INTO state VALUES (?, ?) ON CONFLICT (key) DO UPDATE SET value = excluded.value", key,
            value)
    }

    public func remove(_ key: [UInt8]) throws(StoreError) {
        try writing().run("DELETE FROM state WHERE key = ?", key)
    }

    public func commit() throws(StoreError) {
        let connection = try opened()
        guard connection.isInTransaction else { return }
        if isOlderFormat { try connection.execute("PRAGMA user_version = \(StoreVersion.current.rawValue)") }
        try connection.run("COMMIT")
        isOlderFormat = false
        // The commit stands even if the disk has no room for moving pages.
        try? returnFreeSpace(of: connection)
    }

    /// Shrinks the file once much of it is free. Some is left, since every cycle frees pages and needs them again.
    private func returnFreeSpace(of connection: SQLiteConnection) throws(StoreError) {
        let (free, all) = (
            try connection.integer("PRAGMA freelist_count"), try connection.integer("PRAGMA page_count")
        )
        let sparePages = 1024
        guard free > sparePages + all / 4 else { return }
        if try connection.integer("PRAGMA auto_vacuum") != 0 {
            try connection.execute("PRAGMA incremental_vacuum")
        } else {
            // A file from format 1 has to be rewritten once before it can shrink.
            guard !hasTriedVacuum else { return }
            hasTriedVacuum = true
            try connection.execute("PRAGMA auto_vacuum = INCREMENTAL; VACUUM")
        }
        try connection.execute("PRAGMA wal_checkpoint(TRUNCATE)")
    }

    private func opened() throws(StoreError) -> SQLiteConnection {
        guard let connection else { throw .failing("\(path) is not open") }
        return connection
    }

    private func writing() throws(StoreError) -> SQLiteConnection {
        let connection = try opened()
        if !connection.isInTransaction {
            connection.setCheckpointsOnClose(true)
            try connection.run("BEGIN")
        }
        return connection
    }
}
