import WeirIngest
import WeirPlatform

extension Health {
    /// Empty unless some bucket's rows overwrite each other.
    static func collidingRows(_ ingest: IngestStatus) -> [Check] {
        guard ingest.bucketsWithCollidingRows > 0 else { return [] }
        let buckets = Rounded.count(ingest.bucketsWithCollidingRows, "bucket")
        return [
            Check(
                name: .rollup, status: .warn,
                message:
                    "Rollup rows overwrite each other in \(buckets) that clients write to under two names, such as db and db/autogen.",
                advice: "Give the rule a to_bucket, which makes one row of both. The log has the names.")
        ]
    }
}
