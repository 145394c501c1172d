import WeirHTTP
import WeirLineProtocol

/// What the parameters of a write ask for.
struct WriteParameters {
    let dialect: Dialect
    private(set) var precision: Precision
    let acceptsPartial: Bool

    /// A value that is not understood is refused: a guess could store wrong times.
    init(_ head: RequestHead, dialect: Dialect) throws(RequestRefusal) {
        self.dialect = dialect
        let query = head.query
        precision = dialect == .v3 ? .auto : .nanoseconds
        if let spelling = query["precision"], !spelling.isEmpty {
            guard let named = Precision(spelling.text) else {
                throw .badParameter("precision must be ns, us, ms, s, m, h or auto")
            }
            precision = named
        }
        acceptsPartial = try flag(query["accept_partial"], named: "accept_partial") ?? true
    }

    static func bucketName(in head: RequestHead, _ dialect: Dialect) throws(RequestRefusal)
        -> ArraySlice<UInt8>
    {
        let query = head.query
        guard let name = query[dialect == .v2 ? "bucket" : "db"], !name.isEmpty else {
            throw .badParameter(
                dialect == .v2 ? "bucket is required: add ?bucket=NAME" : "database is required: add ?db=NAME"
            )
        }
        guard dialect == .v1, let policy = query["rp"], !policy.isEmpty, !policy.equals("autogen") else {
            return name
        }
        return (Array(name) + "/".utf8 + policy)[...]
    }
}

/// What the headers of a write ask for. Nothing here points into the head, whose storage the next request
/// reuses.
struct WriteOptions {
    private static let longestKey = 512

    var isDryRun: Bool
    /// Unix milliseconds.
    var sentAt: Int64?
    var idempotencyKey: [UInt8]?
    var headerTags: [(key: String, value: String)] = []

    /// A value that is not understood is refused: a guess could store wrong times, or a dry run.
    init(_ head: RequestHead) throws(RequestRefusal) {
        isDryRun = try flag(head["dry-run"], named: "Dry-Run") ?? false
        if let text = head["sent-at"] {
            guard let milliseconds = text.decimalValue else {
                throw .badParameter("Sent-At must be the Unix time in whole milliseconds")
            }
            sentAt = Int64(milliseconds)
        }
        if let key = head["idempotency-key"], !key.isEmpty {
            guard key.count <= Self.longestKey else {
                throw .badParameter("Idempotency-Key is longer than \(Self.longestKey) bytes")
            }
            idempotencyKey = Array(key)
        }
    }
}

private func flag(_ text: ArraySlice<UInt8>?, named name: String) throws(RequestRefusal) -> Bool? {
    guard let text else { return nil }
    if text.equalsIgnoringCase("true") || text.equals("1") { return true }
    if text.equalsIgnoringCase("false") || text.equals("0") { return false }
    throw .badParameter("\(name) must be true or false")
}
