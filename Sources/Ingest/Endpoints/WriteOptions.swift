import WeirHTTP

/// What the headers of a write ask for. Nothing here points into the head, whose storage the next request
/// reuses.
struct WriteOptions {
    private static let maxKeyBytes = 512

    var isDryRun: Bool
    /// Unix milliseconds.
    var sentAt: Int64?
    var idempotencyKey: [UInt8]?
    var headerTags: [(key: String, value: String)] = []
    /// The identifier of the key that the body is sealed to.
    var bodyKey: String?

    var isSealed: Bool { bodyKey != nil }

    /// A value that is not understood is an error, since a guess could store wrong times or a dry run.
    init(_ head: RequestHead) throws(RequestError) {
        isDryRun = try parseFlag(head["dry-run"], named: "Dry-Run") ?? false
        if let text = head["sent-at"] {
            guard let milliseconds = text.decimalValue else {
                throw .badParameter("Sent-At must be the Unix time in whole milliseconds")
            }
            sentAt = Int64(milliseconds)
        }
        if let key = head["idempotency-key"], !key.isEmpty {
            guard key.count <= Self.maxKeyBytes else {
                throw .badParameter("Idempotency-Key is longer than \(Self.maxKeyBytes) bytes")
            }
            idempotencyKey = Array(key)
        }
    }
}

/// Reads a boolean header or parameter. Nil if it is absent.
func parseFlag(_ text: ArraySlice<UInt8>?, named name: String) throws(RequestError) -> Bool? {
    guard let text else { return nil }
    if text.equalsIgnoringCase("true") || text.equals("1") { return true }
    if text.equalsIgnoringCase("false") || text.equals("0") { return false }
    throw .badParameter("\(name) must be true or false")
}
