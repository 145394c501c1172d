// The health checks for accepted points that will not reach an upstream.

import WeirDelivery
import WeirSpool

extension Health {
    static func deadLetters(_ upstreams: [UpstreamStatus], _ recent: RecentPast) -> [Check] {
        let warnings = upstreams.compactMap { upstream -> Check? in
            // Once every letter has been replayed or purged, nothing is left to do.
            guard let loss = upstream.lastDeadLetter, recent.contains(loss.at),
                upstream.deadLetterPoints + upstream.lostDeadLetterPoints > 0
            else { return nil }
            return Check(
                name: .deadLetters, status: .warn,
                message: "The upstream \(upstream.name) is rejecting lines, which become dead letters.",
                advice:
                    "`weir dead ls` shows why. Fix the sender or add a [[schema]], then replay or purge them.",
                upstream: upstream.name,
                detail: [loss.reason, loss.origin].compactMap { $0 }.joined(separator: "; "))
        }
        return warnings.isEmpty
            ? [Check(name: .deadLetters, status: .pass, message: "No points are becoming dead letters.")]
            : warnings
    }

    static func dropped(_ upstreams: [UpstreamStatus], _ recent: RecentPast) -> [Check] {
        let warnings = upstreams.compactMap { upstream -> Check? in
            guard let loss = upstream.lastDrop, recent.contains(loss.at) else { return nil }
            // The reason for a drop is weir's own text, so anyone may read it.
            return Check(
                name: .dropped, status: .warn,
                message: "Points for the upstream \(upstream.name) were dropped: \(loss.reason).",
                advice: "They cannot be recovered. If the spool is full, fix the upstream or raise max_size. "
                    + "If it is damaged, check the disk.", upstream: upstream.name, detail: loss.origin)
        }
        return warnings.isEmpty
            ? [Check(name: .dropped, status: .pass, message: "No points are being dropped.")] : warnings
    }
}

extension UpstreamStatus.Loss {
    fileprivate var origin: String? { source.flatMap { describe(bucket: $0.bucket.name, token: $0.token) } }
}

/// What format 1 stored has no token, and its windows have no bucket either.
func describe(bucket: String, token: String) -> String? {
    bucket.isEmpty ? nil : "bucket \(bucket)" + (token.isEmpty ? "" : ", token \(token)")
}
