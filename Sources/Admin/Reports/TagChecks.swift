// The health checks about the tags of tokens' points. They appear only when they warn.

import WeirIngest
import WeirPlatform

extension Health {
    private static let seriesWarningPercent = 80

    static func tags(_ ingest: IngestStatus) -> [Check] {
        ingest.series.sorted { $0.key < $1.key }.compactMap { series(of: $0.key, $0.value) }
            + ingest.missingTags.map {
                Check(name: .tags, status: .warn, message: $0.message, advice: $0.advice)
            }
    }

    private static func series(of token: String, _ usage: SeriesUsage) -> Check? {
        let percent = 100 * usage.count / usage.limit
        guard percent >= seriesWarningPercent else { return nil }
        return Check(
            name: .series, status: .warn,
            message:
                "The token \(token) uses \(percent)% of its max_series of \(Rounded.count(usage.limit)).",
            advice:
                "`weir top` finds the tag with the most values. Drop or cap it with a transform, or raise max_series.",
            detail: usage.cause.map { cause in "\(cause)" + (cause.client.map { "; client \($0)" } ?? "") })
    }
}
