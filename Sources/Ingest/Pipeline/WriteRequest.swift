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
    /// When the client sent it, in Unix milliseconds by the client's clock.
    var sentAt: Int64?
    /// Values for the token's `header_tags`, by tag key and not escaped. Only a trusted proxy's belong here.
    var headerTags: [(key: String, value: String)] = []
    /// A dry run uses none of `max_series`, keeps all its lines in one output, and reports far more errors.
    var isDryRun = false
}
