import CWeirSQLite
import WeirPlatform

/// An open SQLite database whose parameters and results are all bytes.
final class SQLiteConnection {
    private let path: String
    private var handle: OpaquePointer?
    private var statements: [String: OpaquePointer] = [:]

    init(path: String) throws(StoreError) {
        self.path = path
        let flags = SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE | SQLITE_OPEN_NOMUTEX
        try check(sqlite3_open_v2(path, &handle, flags, nil))
    }

    deinit {
        for statement in statements.values { sqlite3_finalize(statement) }
        sqlite3_close_v2(handle)
    }

    var isInTransaction: Bool { sqlite3_get_autocommit(handle) == 0 }

    func setCheckpointsOnClose(_ isEnabled: Bool) { weir_sqlite_checkpoint_on_close(handle, isEnabled) }

    /// Runs any number of statements, and ignores their results.
    func execute(_ script: String) throws(StoreError) {
        try check(sqlite3_exec(handle, script, nil, nil, nil))
    }

    /// Runs one statement, which is kept prepared, and returns the columns of its first row.
    @discardableResult
    func run(_ sql: String, _ first: [UInt8] = [], _ second: [UInt8] = []) throws(StoreError) -> [[UInt8]]? {
        let statement = try prepared(sql)
        var row: [[UInt8]]?
        let code = first.withUnsafeBytes { first in
            second.withUnsafeBytes { second in
                // SQLite borrows the parameters, so it must release them before this closure ends.
                defer {
                    sqlite3_reset(statement)
                    sqlite3_clear_bindings(statement)
                }
                let count = sqlite3_bind_parameter_count(statement)
                var code = count >= 1 ? Self.bind(first, to: statement, at: 1) : SQLITE_OK
                if count >= 2, code == SQLITE_OK { code = Self.bind(second, to: statement, at: 2) }
                if code == SQLITE_OK { code = sqlite3_step(statement) }
                if code == SQLITE_ROW { row = Self.columns(of: statement) }
                return code
            }
        }
        try check(code)
        return row
    }

    /// The number that a statement returns, or 0.
    func integer(_ sql: String) throws(StoreError) -> Int {
        Int(String(decoding: try run(sql)?.first ?? [], as: UTF8.self)) ?? 0
    }

    private func prepared(_ sql: String) throws(StoreError) -> OpaquePointer? {
        if let statement = statements[sql] { return statement }
        var statement: OpaquePointer?
        try check(sqlite3_prepare_v2(handle, sql, -1, &statement, nil))
        statements[sql] = statement
        return statement
    }

    private static func bind(
        _ bytes: UnsafeRawBufferPointer, to statement: OpaquePointer?, at index: Int32
    ) -> Int32 {
        if bytes.isEmpty { return sqlite3_bind_zeroblob(statement, index, 0) }
        return sqlite3_bind_blob64(statement, index, bytes.baseAddress, UInt64(bytes.count), nil)
    }

    private static func columns(of statement: OpaquePointer?) -> [[UInt8]] {
        (0..<sqlite3_column_count(statement)).map { column in
            guard let start = sqlite3_column_blob(statement, column) else { return [] }
            return Array(
                UnsafeRawBufferPointer(start: start, count: Int(sqlite3_column_bytes(statement, column))))
        }
    }

    private func check(_ code: Int32) throws(StoreError) {
        if code == SQLITE_OK || code == SQLITE_ROW || code == SQLITE_DONE { return }
        let cause = "\(path): \(String(cString: sqlite3_errstr(code)))"
        switch code {
        // The statements are fixed and known to be valid, so an error in one means a damaged schema.
        case SQLITE_CORRUPT, SQLITE_NOTADB, SQLITE_ERROR, SQLITE_CONSTRAINT, SQLITE_MISMATCH, SQLITE_TOOBIG:
            throw .unreadable(cause)
        case SQLITE_IOERR, SQLITE_CANTOPEN:
            let number = sqlite3_system_errno(handle)
            throw .failing(number == 0 ? cause : "\(cause) (\(Errno(code: number)))")
        default:
            throw .failing(cause)
        }
    }
}
