import WeirCompression
import WeirConfig
import WeirHTTP
import WeirLineProtocol
import WeirPlatform
import WeirSpool

/// Why a request was refused whole. The raw value is the label in metrics.
public enum RequestErrorCause: String, CaseIterable, Sendable {
    case malformed
    case unknownRoute = "unknown_route"
    case badParameter = "bad_parameter"
    case unauthorized, forbidden
    /// The token takes only sealed bodies.
    case unsealed
    case unknownKey = "unknown_key"
    /// A sealed body failed to open.
    case badSeal = "bad_seal"
    case noUpstream = "no_upstream"
    case timeout
    case tooLarge = "too_large"
    case encoding
    case keyConflict = "key_conflict"
    /// Two requests from an edge brought the same lines at once.
    case overtaken
    case rateLimit = "rate_limit"
    /// No request memory, or no room for another connection.
    case overloaded
    case spoolFull = "spool_full"
    case diskLow = "disk_low"
    case diskFailing = "disk_failing"
    case bucketHeld = "bucket_held"
    case spoolShare = "spool_share"
    case tooManyBuckets = "too_many_buckets"
    case rollupBehind = "rollup_behind"
    case draining, stopping
}

/// An error that fails a whole request, so that none of its lines is stored.
///
/// A message never quotes a header or a parameter, which might be a misplaced secret; a bucket's name is
/// the exception. The messages of 429 and 503 quote nothing at all, since some clients drop a batch, whatever
/// the status, on finding a phrase such as `partial write`.
struct RequestError: Error, Equatable {
    let status: Int
    let cause: RequestErrorCause
    let message: String
    var retryAfterSeconds: Int?

    init(_ status: Int, _ cause: RequestErrorCause, _ message: String, retryAfterSeconds: Int? = nil) {
        (self.status, self.cause, self.message) = (status, cause, message)
        self.retryAfterSeconds = retryAfterSeconds
    }

    init(_ failure: RequestFailure) {
        switch failure.status {
        case 408: self.init(408, .timeout, failure.message)
        case 431: self.init(431, .tooLarge, failure.message)
        case 503: self.init(503, .overloaded, failure.message, retryAfterSeconds: 1)
        default: self.init(failure.status, .malformed, failure.message)
        }
    }

    init(_ refusal: SpoolRefusal) {
        switch refusal {
        case .tooLarge: self.init(413, .tooLarge, refusal.message)
        case .spoolFull: self.init(503, .spoolFull, refusal.message, retryAfterSeconds: 5)
        case .diskLow: self.init(503, .diskLow, refusal.message, retryAfterSeconds: 5)
        case .diskFailing: self.init(503, .diskFailing, refusal.message, retryAfterSeconds: 5)
        case .bucketHeld: self.init(503, .bucketHeld, refusal.message, retryAfterSeconds: 5)
        case .overShare: self.init(503, .spoolShare, refusal.message, retryAfterSeconds: 5)
        case .tooManyBuckets: self.init(503, .tooManyBuckets, refusal.message, retryAfterSeconds: 5)
        case .rollupBehind: self.init(503, .rollupBehind, refusal.message, retryAfterSeconds: 1)
        // A retry is routed by the new configuration.
        case .unroutable: self.init(503, .noUpstream, refusal.message, retryAfterSeconds: 1)
        case .stopping: self.init(503, .stopping, refusal.message, retryAfterSeconds: 1)
        }
    }

    static let badBucketName = badParameter(
        "a bucket's name must be UTF-8, with no control character, and at most 255 bytes long")
    static let unsupportedQuery = badParameter(
        "weir answers only CREATE DATABASE, SHOW DATABASES and SHOW RETENTION POLICIES itself; "
            + "send queries to InfluxDB, or give the token pass_through")
    static let dotSegment = Self(400, .malformed, "the path has a . or .. segment")
    static let repeated = badParameter(
        "partial write: this repeats a request of which some lines were refused; nothing was stored again")
    static let noSecret = Self(
        401, .unauthorized, "authorization failed: no secret was sent; add Authorization: Token SECRET")
    static let unknownSecret = Self(401, .unauthorized, "authorization failed: no token has this secret")
    static let unknownOrigin = Self(403, .forbidden, "this origin is not in cors_origins")
    static let unknownPath = Self(
        404, .unknownRoute,
        "no such route; write to /write, /api/v2/write or /api/v3/write_lp; "
            + "send Prometheus remote write to /api/v1/write, and OTLP metrics to /v1/metrics")
    static let unknownLength = Self(
        411, .malformed, "the body's length is unknown; send Content-Length, or Transfer-Encoding: chunked")
    static let unknownEncoding = Self(
        415, .encoding,
        "Content-Encoding must be gzip, deflate or identity, followed by hpke if the body is sealed")
    static let unsealed = Self(
        403, .unsealed, "this token takes only sealed bodies, with Content-Encoding: hpke")
    // These two are 401, on which a client keeps its batch: the operator may yet put the key back.
    static let noBodyKey = Self(401, .unknownKey, "a sealed body needs the header Weir-Key")
    static let unknownBodyKey = Self(401, .unknownKey, "Weir-Key names no key of body_keys")
    static let badSeal = Self(
        400, .badSeal,
        "the sealed body does not open: it is damaged, or was sealed with another key, secret, bucket, "
            + "precision, Sent-At or Idempotency-Key")
    static let keyConflict = Self(
        422, .keyConflict, "this Idempotency-Key came earlier with another bucket or body")
    static let overtaken = Self(
        503, .overtaken, "an earlier try of this write was stored while it was being read; send it again")
    static let outOfMemory = Self(
        503, .overloaded, "request memory (max_in_flight) is used up", retryAfterSeconds: 1)
    static let draining = Self(503, .draining, "this replica is draining", retryAfterSeconds: 1)

    static func badParameter(_ message: String) -> Self { Self(400, .badParameter, message) }

    static func wrongMethod(allowed methods: String) -> Self {
        Self(405, .unknownRoute, "this route takes only \(methods)")
    }

    static func invalidCompression(_ format: Inflater.Format, cause: String) -> Self {
        Self(400, .encoding, "the body is not valid \(format == .gzip ? "gzip" : "deflate"): \(cause)")
    }

    static func forbidden(_ bucket: Bucket) -> Self {
        Self(403, .forbidden, "this token may not write to \"\(bucket.name.showingInvisibles)\"")
    }

    /// Telegraf's 1.x output keeps its batch on "database not found". Its 2.x and 3.x outputs drop it on any 404.
    static func noUpstream(_ bucket: Bucket) -> Self {
        Self(
            404, .noUpstream,
            "database not found: no upstream takes the bucket \"\(bucket.name.showingInvisibles)\"")
    }

    static func exceedsMemoryShare(bytes: Int) -> Self {
        let limit = "a token's half of max_in_flight, \(Units.text(bytes: bytes))"
        return Self(413, .tooLarge, "the body and its rewritten lines need more memory than \(limit)")
    }

    static func throttled(_ debt: Debt) -> Self {
        let seconds = Int(min(debt.secondsToRepay.rounded(.up), 86_400))
        return Self(
            429, .rateLimit, "over the limit \(debt.limit); nothing was stored", retryAfterSeconds: seconds)
    }
}
