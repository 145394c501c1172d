import WeirIngest
import WeirPlatform

extension Health {
    /// Empty unless a hub has lately stored lines that it may have had before.
    static func senders(_ ingest: IngestStatus) -> [Check] {
        ingest.tokensWithUncertainLines.map { token in
            Check(
                name: .senders, status: .warn,
                message:
                    "An edge with the token \(token) sent lines that this hub may have had before. They were stored, and may count twice.",
                advice:
                    "This is expected once after the hub's folder is lost or an edge's url is changed. Otherwise the "
                    + "hub has forgotten a sender; give each group of edges a token of its own.")
        }
    }
}
