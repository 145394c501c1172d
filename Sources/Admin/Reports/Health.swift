import WeirDelivery
import WeirIngest
import WeirPlatform
import WeirRollup
import WeirSpool

/// The answer to `GET /health`. Anyone may read it, so it quotes no client, upstream or file.
public struct Health: Codable, Sendable {
    public enum Status: String, Codable, CaseIterable, Comparable, Sendable {
        case pass, warn, fail

        var level: Int { Self.allCases.firstIndex(of: self) ?? 0 }

        public static func < (left: Status, right: Status) -> Bool { left.level < right.level }
    }

    public struct Check: Codable, Sendable {
        public enum Name: String, Codable, CaseIterable, Sendable {
            case writes, spool, upstreams, rollup, tags, certificate, configuration
        }

        public let name: Name
        public let status: Status
        public let message: String
        /// What to do about it, unless it passes.
        public var advice: String?
        public var upstream: String?
    }

    /// The worst of the checks.
    public let status: Status
    /// Whether data flows, in a few words.
    public let headline: String
    /// The rates in and out, and how long until the spool is full.
    public let summary: String
    public let checks: [Check]

    init(_ snapshot: Snapshot, rates: Stats.Rates, wallSeconds: Int) {
        checks =
            [Self.writes(snapshot), Self.spool(snapshot.spool)] + snapshot.upstreams.map(Self.upstream)
            + [Self.rollup(snapshot)]
            + (snapshot.ingest.certificateExpiry.map {
                [Self.certificate(secondsLeft: Double($0) - Double(wallSeconds))]
            } ?? [])
            + Self.tags(snapshot.ingest) + [Self.configuration(snapshot.lastReload)]
        status = checks.map(\.status).max() ?? .pass

        headline = Self.headline(status, snapshot, rates)
        summary = Self.summary(snapshot, rates)
    }

    /// The conditions are tested from the most serious to the least.
    private static func headline(_ status: Status, _ snapshot: Snapshot, _ rates: Stats.Rates) -> String {
        let upstreams = snapshot.upstreams
        if status == .fail {
            return snapshot.ingest.isDraining ? "Draining: writes are refused" : "Writes are being refused"
        }
        if rates.dropped > 0 { return "Accepted points are being dropped" }
        if upstreams.contains(where: { $0.state != .ok }) {
            let isAll = upstreams.allSatisfy { $0.state != .ok && $0.heldBuckets.isEmpty }
            return "Writes are safe, but \(isAll ? "nothing is" : "not all are") being delivered"
        }
        if rates.accepted == 0, rates.rejected + rates.refusedRequests > 0 {
            return "Ready, but all that arrives is refused"
        }
        // An upstream that hangs is still `ok` until the request times out.
        if rates.delivered == 0, upstreams.contains(where: { $0.lagSeconds >= 10 }) {
            return "Writes are safe, and waiting for delivery"
        }
        let flow = rates.accepted + rates.delivered > 0 ? "Data is flowing" : "Ready, but no data is arriving"
        return flow + (status == .warn ? "; something needs attention" : "")
    }

    private static func summary(_ snapshot: Snapshot, _ rates: Stats.Rates) -> String {
        let outlook = snapshot.spool.secondsUntilFull.map {
            $0 > 0
                ? "At this rate the spool is full in \(Rounded.time(seconds: $0))." : "The spool has no room."
        }
        let scope = snapshot.upstreams.count > 1 ? " to all upstreams together" : ""
        return
            "\(Rounded.number(rates.accepted)) points a second in, \(Rounded.number(rates.delivered)) out\(scope). "
            + (outlook ?? "The spool is not filling.")
    }
}

extension Health {
    private static func writes(_ snapshot: Snapshot) -> Check {
        func failing(_ cause: String, _ advice: String) -> Check {
            Check(name: .writes, status: .fail, message: "Writes get 503: \(cause).", advice: advice)
        }
        if snapshot.ingest.isDraining {
            return failing(
                "weir is draining", "Stop it once nothing is pending. A restart makes it take writes again.")
        }
        guard let refusal = snapshot.spool.refusal else {
            return Check(name: .writes, status: .pass, message: "Writes are accepted.")
        }
        let advice =
            switch refusal {
            case .spoolFull, .bucketHeld, .tooLarge, .overShare, .tooManyBuckets, .rollupBehind:
                #"Bring the upstreams back, raise max_size, or set when_full = "drop_oldest"."#
            case .diskLow: "Free space on that disk, or lower min_free. Writes resume by themselves."
            case .diskFailing: "Find the disk's error in the log. Writes resume by themselves once it works."
            case .stopping, .unroutable: "Send writes to another replica until this one is back."
            }
        return failing(refusal.message, advice)
    }

    private static func spool(_ spool: SpoolStatus) -> Check {
        let percent = 100 * Double(spool.bytes) / Double(max(spool.maxBytes, 1))
        let level = "The spool is \(Rounded.number(percent))% full"
        let advice =
            "Fix the upstream that is behind, or free some space. Writes stop at 90% of max_size, or at min_free."
        if let left = spool.secondsUntilFull, left < 3600 {
            let outlook = left > 0 ? "will be full in \(Rounded.time(seconds: left))" : "has no room"
            return Check(name: .spool, status: .warn, message: "\(level), and \(outlook).", advice: advice)
        }
        if percent > 80 { return Check(name: .spool, status: .warn, message: "\(level).", advice: advice) }
        if spool.diskError != nil {
            return Check(
                name: .spool, status: .warn, message: "The spool's disk has reported an error.",
                advice: "Find it in the log, and check the disk.")
        }
        return Check(name: .spool, status: .pass, message: "\(level).")
    }

    private static func upstream(_ upstream: UpstreamStatus) -> Check {
        func check(_ state: String, advice: String? = nil) -> Check {
            let waiting =
                advice == nil ? "" : ", with \(Rounded.count(upstream.ledger.pending, "point")) waiting"
            return Check(
                name: .upstreams, status: advice == nil ? .pass : .warn,
                message: "The upstream \(upstream.name) \(state)\(waiting).", advice: advice,
                upstream: upstream.name)
        }
        switch upstream.state {
        case .paused:
            return check("is paused", advice: "Resume it before the spool fills.")
        case .retrying:
            return check(
                "is down or overloaded",
                advice: "Check that it runs and can be reached. weir keeps trying, and catches up by itself.")
        case .held where !upstream.heldBuckets.isEmpty:
            return check(
                "has \(Rounded.count(upstream.heldBuckets.count, "bucket")) held",
                advice:
                    "Create the bucket or allow writes to it, or set create_buckets or bucket_map and reload."
            )
        case .held:
            return check(
                "is held",
                advice:
                    "The upstream refuses weir's requests. Fix its url, credentials or ca_file, and reload; `weir check --connect` tests them."
            )
        case .ok where upstream.lagSeconds >= 300:
            return check(
                "is \(Rounded.time(seconds: upstream.lagSeconds)) behind",
                advice:
                    "If the lag is not falling, the upstream stores points more slowly than they arrive. Give it more capacity."
            )
        case .ok:
            return check("is keeping up")
        }
    }

    private static func rollup(_ snapshot: Snapshot) -> Check {
        guard snapshot.rollup.lastError != nil else {
            return Check(name: .rollup, status: .pass, message: "Rollups are running.")
        }
        return Check(
            name: .rollup, status: .warn,
            message: "Rollups are stalled, with \(Rounded.count(snapshot.rollup.backlog, "point")) waiting.",
            advice:
                "Find the cause in the log; it is usually a full spool or disk. They resume by themselves.")
    }

    private static func certificate(secondsLeft: Double) -> Check {
        let message =
            secondsLeft > 0
            ? "The certificate expires in \(Rounded.time(seconds: secondsLeft))."
            : "The certificate has expired."
        guard secondsLeft < 14 * 86_400 else {
            return Check(name: .certificate, status: .pass, message: message)
        }
        return Check(
            name: .certificate, status: .warn, message: message,
            advice: "Renew tls_cert and tls_key, and reload.")
    }

    /// It always passes: a refused reload changes nothing, and the gateway is as healthy as before.
    private static func configuration(_ reload: ReloadOutcome?) -> Check {
        let message =
            switch reload {
            case .refused: "The last reload was refused, so the previous configuration is still in use."
            case .applied(let keys) where !keys.isEmpty:
                "These settings take effect at the next restart: \(keys.joined(separator: ", "))."
            case .applied, nil: "The configuration is loaded."
            }
        return Check(name: .configuration, status: .pass, message: message)
    }
}
