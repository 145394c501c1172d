import WeirLineProtocol
import WeirPlatform
import WeirRouting
import WeirSpool

/// What the pipeline must know about a write, apart from its token and its lines.
struct WriteRequest {
    var routes: BucketRoutes
    /// The version of the rollup rules that `routes` was made from.
    var ruleGeneration: RuleGeneration
    var precision: Precision
    /// When the write arrived, in nanoseconds since the Unix epoch.
    var arrival: Int64
    var now: Instant
    /// Only `weir top` and the warning about `max_series` show it.
    var client = IPAddress(bits: 0)
    /// When the client sent it, in Unix milliseconds by the client's clock.
    var sentAt: Int64?
    /// Values for the token's `header_tags` and `geo_tags`, by tag key and not escaped. None is the client's own.
    var headerTags: [(key: String, value: String)] = []
    /// A dry run uses none of `max_series`, keeps the order of all its lines, and reports far more errors.
    var isDryRun = false
    /// Whether a tap is open, which shows a few of the lines that transforms drop.
    var isTapped = false
}
