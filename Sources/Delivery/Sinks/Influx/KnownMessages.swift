/// What the start of an error message means.
enum Meaning: Equatable, Sendable {
    /// A specific fault in the data.
    enum Fault: Sendable { case syntax, typeConflict, columnConflict, tooOld, tagLimit, other }

    /// The cause follows. `otherwise` applies if that is not known.
    indirect case prefix(otherwise: Meaning?)
    case badData(Fault)
    /// Lines were refused, for a cause that is left open. Unlike `badData`, it counts for nothing in a 500.
    case refusedLines
    case emptyWrite
    case tooLarge
    case missingBucket
    case unusableBucket
    /// The address or the credentials are wrong.
    case badRequest
    case serverTrouble
    /// A cluster has the lines, and will pass them on.
    case queued

    static let prefix = Meaning.prefix(otherwise: nil)
}

/// Every message that weir knows, under the servers and versions that it was taken from.
///
/// Servers echo URLs, names and lines, so a message counts only at the start of an error, or right after a
/// known prefix. `#` stands for a number. `*` stands for text that no client can choose, up to what follows it.
let knownMessages: [(source: String, messages: KeyValuePairs<String, Meaning>)] = [
    (
        "InfluxDB 1.6 to 1.12, and 2.9 after a prefix of its own",
        [
            "partial write:": .prefix,
            "engine:": .prefix,
            "unable to parse '": .badData(.syntax),
            "field type conflict": .badData(.typeConflict),
            "points beyond retention policy": .badData(.tooOld),
            "dropped # points outside retention policy": .badData(.tooOld),
            "max-values-per-tag limit exceeded": .badData(.tagLimit),
            "max-series-per-database limit exceeded": .badData(.other),
            "invalid tag key: input tag": .badData(.other),
            "invalid field name: input field": .badData(.other),
            "input field \"": .badData(.other),
            "key contains invalid ": .badData(.other),
            "proto: field \"tsdb.*\" contains invalid UTF-8": .badData(.other),
            "database not found": .missingBucket,
            "retention policy not found": .missingBucket,
            "database is required": .unusableBucket,
            "cache-max-memory-size exceeded": .serverTrouble,
            "engine is closed": .serverTrouble,
            "timeout": .serverTrouble,
            "unable to parse authentication credentials": .badRequest,
            "authorization failed": .badRequest,
            "Client sent an HTTP request to an HTTPS server": .badRequest,
        ]
    ),
    (
        "InfluxDB Enterprise 1.x",
        [
            "write failed:": .prefix,
            "write failed for shard #:": .prefix,
            "hinted handoff queue not empty": .queued,
            "queue is full": .serverTrouble,
        ]
    ),
    (
        "InfluxDB 2.9",
        [
            "failure writing points to database:": .prefix,
            "unexpected error writing points to database:": .prefix(otherwise: .serverTrouble),
            "bucket \"": .missingBucket,
            "bucket not found": .missingBucket,
            "no dbrp mapping found": .missingBucket,
            "organization name \"": .badRequest,
            "organization not found": .badRequest,
        ]
    ),
    (
        "InfluxDB 3.0 to 3.10",
        [
            // On /api/v2/write, every failure of the write buffer is a 400, even a full disk.
            "write buffer error:": .prefix(otherwise: .serverTrouble),
            "catalog update error:": .prefix(otherwise: .serverTrouble),
            "line protocol parsing error:": .prefix(otherwise: .refusedLines),
            "line protocol parse error:": .prefix(otherwise: .refusedLines),
            "parsing for line protocol failed": .refusedLines,
            "invalid column type for column '": .badData(.columnConflict),
            "column type mismatch for column ": .badData(.other),
            "Update to schema would exceed ": .badData(.other),
            "Schema update for table '": .badData(.other),
            "body content is not valid utf8": .badData(.other),
            "incoming write was empty": .emptyWrite,
            "Adding a new database would exceed limit": .unusableBucket,
            "invalid character in database": .unusableBucket,
            "db name ": .unusableBucket,
            "database name error:": .unusableBucket,
            "error validating namespace name:": .unusableBucket,
            "object store error": .serverTrouble,
            "error from wal": .serverTrouble,
            "this service is overloaded": .serverTrouble,
            "Authorization header was malformed": .badRequest,
            "unacceptable content-encoding": .badRequest,
        ]
    ),
    (
        "InfluxDB Cloud (TSM, Serverless and Dedicated) and Clustered",
        [
            "partial write error (# *):": .prefix,
            "failed to parse line protocol:": .prefix,
            "no data written,": .prefix,
            "partial write has occurred,": .prefix,
            "errors encountered on line(s):": .prefix,
            "error parsing line # (1-based):": .refusedLines,
            "line #:": .refusedLines,
            "empty write payload": .emptyWrite,
        ]
    ),
    (
        "VictoriaMetrics 1.79",
        [
            // weir percent-encodes the bucket, so the URI holds no space.
            "remoteAddr: *; requestURI: *; ": .prefix,
            "cannot read influx line protocol data:": .prefix(otherwise: .serverTrouble),
            "too long line: more than # bytes": .badData(.other),
            "error when processing imported data:": .serverTrouble,
            "cannot store metrics:": .serverTrouble,
            "unsupported path requested:": .badRequest,
        ]
    ),
    (
        "VictoriaMetrics from 1.122",
        [
            "cannot process influx line protocol data:": .prefix,
            "incorrect influx line ": .refusedLines,
            "too big request;": .tooLarge,
        ]
    ),
    (
        "weir",
        [
            "# of # lines refused": .refusedLines,
            // InfluxDB's clients look for these words, so servers that stand in for it say them.
            "unable to parse": .refusedLines,
        ]
    ),
]

/// An error message, read against `knownMessages`.
struct Diagnosis {
    private static let patterns = knownMessages.flatMap(\.messages).map { (Array($0.key.utf8), $0.value) }
    /// The most that one pattern can cover. A URI with a percent-encoded bucket is the longest.
    private static let maxMatchBytes = 4096
    private static let maxPrefixes = 8

    /// Nil if the message is not known. Never `.prefix`.
    private(set) var meaning: Meaning?
    /// The message after its prefixes.
    private(set) var cause: ArraySlice<UInt8>

    init(_ message: String) {
        cause = Array(message.utf8)[...]
        for _ in 0...Self.maxPrefixes {
            cause = cause.drop { $0 <= UInt8(ascii: " ") }
            let start = cause.prefix(Self.maxMatchBytes)
            let matches = Self.patterns.compactMap { pattern, meaning in
                Self.end(of: pattern[...], atStartOf: start).map { (end: $0, meaning: meaning) }
            }
            guard let longest = matches.max(by: { $0.end < $1.end }) else { return }
            guard case .prefix(let otherwise) = longest.meaning else {
                meaning = longest.meaning
                return
            }
            (meaning, cause) = (otherwise ?? meaning, cause[longest.end...])
        }
    }

    private static func end(of pattern: ArraySlice<UInt8>, atStartOf text: ArraySlice<UInt8>) -> Int? {
        var (pattern, text) = (pattern, text)
        while let symbol = pattern.popFirst() {
            switch symbol {
            case UInt8(ascii: "#"):
                guard text.takeNumber() != nil else { return nil }
            case UInt8(ascii: "*"):
                let next = pattern.prefix { !"#*".utf8.contains($0) }
                guard let found = text.first(String(decoding: next, as: UTF8.self)) else { return nil }
                text = text[found.lowerBound...]
            default:
                guard text.popFirst() == symbol else { return nil }
            }
        }
        return text.startIndex
    }
}
