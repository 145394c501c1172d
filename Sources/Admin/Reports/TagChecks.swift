// The health checks about the tags of tokens' points. They appear only when they warn.

import WeirIngest

extension Health {
    static func tags(_ ingest: IngestStatus) -> [Check] {
        ingest.missingTags.map { Check(name: .tags, status: .warn, message: $0.message, advice: $0.advice) }
    }
}
