// The health checks for tokens whose writes are refused while weir itself is taking writes.

import WeirIngest
import WeirPlatform
import WeirSpool

extension Health {
    /// One warning for each cause, however many tokens it affects.
    static func tokens(_ snapshot: Snapshot) -> [Check] {
        let (ingest, overShare) = (snapshot.ingest, snapshot.tokensOverShare)
        guard snapshot.spool.refusal == nil, !ingest.isDraining else {
            return [
                Check(name: .tokens, status: .pass, message: "Every token is refused; see the writes check.")
            ]
        }
        var warnings: [Check] = []
        func warn(_ message: String, advice: String, about token: String?, _ cause: RefusalCause?) {
            let latest = ingest.recentRefusals.first { $0.token == token && $0.cause == cause }
            warnings.append(
                Check(
                    name: .tokens, status: .warn, message: message, advice: advice,
                    detail: latest.map { "\($0.message); client \($0.client)" }))
        }

        if ingest.isEveryWriteUnauthorized {
            let cause = RefusalCause.request(.unauthorized)
            warn(
                "Every write gets 401, since none has a known secret.", advice: cause.advice, about: nil,
                cause)
        }
        for (refusal, names) in grouped(overShare) {
            warn(
                "Writes of \(list(names)) get 503: \(refusal.message).", advice: refusal.advice, about: nil,
                nil)
        }
        for (cause, names) in grouped(ingest.failingTokens.filter { overShare[$0.key] == nil }) {
            let what = if case .line = cause { "line" } else { "request" }
            warn(
                "Every \(what) of \(list(names)) is refused, for the cause \(cause.label).",
                advice: cause.advice,
                about: names.first, cause)
        }
        return warnings.isEmpty
            ? [Check(name: .tokens, status: .pass, message: "No token is shut out.")] : warnings
    }

    private static func grouped<Cause: Hashable>(_ causes: [String: Cause]) -> [(Cause, [String])] {
        Dictionary(grouping: causes, by: \.value).map { ($0, $1.map(\.key).sorted()) }
            .sorted { $0.1.lexicographicallyPrecedes($1.1) }
    }

    private static func list(_ tokens: [String]) -> String {
        let named = tokens.prefix(5).joined(separator: ", ")
        return tokens.count == 1
            ? "the token \(named)"
            : "\(Rounded.count(tokens.count)) tokens (\(named)\(tokens.count > 5 ? ", …" : ""))"
    }
}

extension Snapshot {
    /// The spool alone cannot tell: a write is also refused if only its own size would take its token over.
    var tokensOverShare: [String: SpoolRefusal] {
        spool.refusedTokens.merging(ingest.tokensOverShare) { current, _ in current }
    }
}

extension SpoolRefusal {
    var advice: String {
        switch self {
        case .spoolFull, .tooLarge:
            #"Bring the upstreams back, raise max_size and reload, or set when_full = "drop_oldest"."#
        case .overShare:
            "Fix the upstream that is behind, raise max_size and reload, or run `weir spool drop`."
        case .bucketHeld, .tooManyBuckets:
            "Fix the upstream, create the buckets that it lacks, or discard them with `weir spool drop`."
        case .rollupBehind: "Slow the sender down, or give its rules fewer groups or stats."
        case .diskLow: "Free space on that disk, or lower min_free. Writes resume by themselves."
        case .diskFailing: "Find the disk's error in the log. Writes resume by themselves once it works."
        case .stopping, .unroutable: "Send writes to another replica until this one is back."
        }
    }
}

extension RefusalCause {
    fileprivate var advice: String {
        switch self {
        case .request(.unauthorized): "Give the clients a token's secret, or put theirs back and reload."
        case .request(.forbidden): "Correct the client's bucket, or add it to the token's buckets and reload."
        case .request(.unsealed): "Give the app the public key, or remove sealed from the token and reload."
        case .request(.unknownKey): "Put the key that the app seals to back into body_keys, and reload."
        case .request(.badSeal):
            "Check that no proxy changes the body, the URL or the headers that are sealed."
        case .request(.noUpstream):
            "Correct the client's bucket, or add it to an upstream's buckets and reload."
        case .request(.unknownRoute): "Correct the client's URL. `weir status` shows the path that it uses."
        case .request(.rateLimit): "Slow the sender down, or raise the token's limits and reload."
        case .request(.tooLarge):
            "Make the client send smaller batches, or raise the limit that the refusal names."
        case .line(.maxSeries): "Find the tag with too many values, or raise max_series and reload."
        case .line(.tooOld), .line(.tooNew), .line(.timestampRange):
            "Check the client's precision and its clock."
        case .line:
            "`weir tap` shows the lines and why each is refused. Fix the sender, or the rule that refuses them."
        case .request(let cause):
            SpoolRefusal(rawValue: cause.rawValue)?.advice
                ?? "`weir status` shows the refusal and the client's address."
        }
    }
}
