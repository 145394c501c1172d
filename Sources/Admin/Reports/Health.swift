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
            // In the order in which one trouble leads to the next, so that reports put the cause first.
            case upstreams, spool, writes, rollup
            case deadLetters = "dead_letters"
            case dropped, tokens, series, tags, senders, alerts, notifiers, certificate, configuration
        }

        public let name: Name
        public let status: Status
        public let message: String
        /// What to do about it, unless it passes.
        public var advice: String?
        public var upstream: String?
        public var notifier: String?
        /// The evidence, which may quote a client or an upstream. Only `/stats` shows it.
        var detail: String?

        private enum CodingKeys: CodingKey { case name, status, message, advice, upstream, notifier }
    }

    /// The worst of the checks.
    public let status: Status
    /// Whether data flows, in a few words.
    public let headline: String
    /// The rates in and out, and how long until the spool is full.
    public let summary: String
    public let checks: [Check]

    init(_ snapshot: Snapshot, rates: Stats.Rates, wallSeconds: Int) {
        let recent = RecentPast(wallSeconds: wallSeconds)
        var checks = [Self.writes(snapshot, recent), Self.spool(snapshot.spool)]
        checks += snapshot.upstreams.map(Self.upstream)
        checks += Self.rollup(snapshot.rollup, recent) + Self.collidingRows(snapshot.ingest)
        checks += Self.deadLetters(snapshot.upstreams, recent) + Self.dropped(snapshot.upstreams, recent)
        checks += Self.tokens(snapshot) + Self.tags(snapshot.ingest) + Self.senders(snapshot.ingest)
        checks += Self.alerts(snapshot.alerts, recent) + snapshot.alerts.notifiers.map(Self.notifier)
        if let expiry = snapshot.ingest.certificateExpiry {
            checks.append(Self.certificate(secondsLeft: Double(expiry) - Double(wallSeconds)))
        }
        checks.append(Self.configuration(snapshot.lastReload))

        self.checks = checks
        status = checks.map(\.status).max() ?? .pass
        headline = Self.headline(status, of: checks, snapshot, rates)
        summary = Self.summary(snapshot, rates)
    }

    /// The checks that do not pass, with causes before their symptoms.
    var problems: [Check] {
        Check.Name.allCases.flatMap { name in checks.filter { $0.name == name && $0.status != .pass } }
    }

    /// The conditions are tested from the most serious to the least.
    private static func headline(
        _ status: Status, of checks: [Check], _ snapshot: Snapshot, _ rates: Stats.Rates
    ) -> String {
        func warns(_ name: Check.Name) -> Bool { checks.contains { $0.name == name && $0.status != .pass } }
        let upstreams = snapshot.upstreams
        if status == .fail {
            return snapshot.ingest.isDraining ? "Draining: writes are refused" : "Writes are being refused"
        }
        if rates.dropped > 0 || warns(.dropped) { return "Accepted points are being dropped" }
        if warns(.deadLetters) { return "Accepted points are becoming dead letters" }
        if warns(.tokens) || warns(.writes) {
            return rates.accepted > 0 || !snapshot.tokensOverShare.isEmpty
                ? "Some writes are being refused" : "Ready, but all that arrives is refused"
        }
        if upstreams.contains(where: { $0.state != .ok }) {
            if upstreams.allSatisfy({ $0.state == .paused }) {
                return "Writes are safe, but delivery is paused"
            }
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

/// The last minute. A check warns of an event for this long, and then passes again by itself.
struct RecentPast {
    let wallSeconds: Int

    func contains(_ wallNanoseconds: Int64) -> Bool {
        abs(wallSeconds - Int(wallNanoseconds / 1_000_000_000)) < 60
    }
}

extension Health {
    private static func writes(_ snapshot: Snapshot, _ recent: RecentPast) -> Check {
        func failing(_ cause: String, _ advice: String) -> Check {
            Check(name: .writes, status: .fail, message: "Writes get 503: \(cause).", advice: advice)
        }
        if snapshot.ingest.isDraining {
            return failing(
                "weir is draining", "Stop it once nothing is pending. A restart makes it take writes again.")
        }
        if snapshot.spool.isFolderDeleted {
            return failing("the spool's folder has been deleted", "Writes resume after a restart.")
        }
        if let refusal = snapshot.spool.refusal { return failing(refusal.message, refusal.advice) }
        // These are refused before their token is known, so no token's check can show them.
        if let refusal = snapshot.ingest.recentRefusals.first(where: {
            $0.token == nil && $0.cause == .request(.overloaded) && recent.contains($0.wallNanoseconds)
        }) {
            return Check(
                name: .writes, status: .warn, message: "Some requests get 503: \(refusal.message).",
                advice: "Raise that limit and restart, or find the client that uses it up.")
        }
        return Check(name: .writes, status: .pass, message: "Writes are accepted.")
    }

    private static func spool(_ spool: SpoolStatus) -> Check {
        if spool.isFolderDeleted {
            return Check(
                name: .spool, status: .warn, message: "The spool's folder has been deleted.",
                advice:
                    "Points that are still pending will not survive a restart. Let the upstreams catch up if "
                    + "they can, and then restart weir.", detail: spool.diskError)
        }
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
                advice: "Find it in the log, and check the disk.", detail: spool.diskError)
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
                upstream: upstream.name, detail: upstream.currentError)
        }
        switch upstream.state {
        case .paused:
            return check("is paused", advice: "Run `weir resume \(upstream.name)` before the spool fills.")
        case .retrying:
            return check(
                "is down or overloaded",
                advice: "Check that it runs and can be reached. weir keeps trying, and catches up by itself.")
        case .held where !upstream.heldBuckets.isEmpty:
            return check(
                "has \(Rounded.count(upstream.heldBucketCount, "bucket")) held",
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

    private static func rollup(_ rollup: RollupStatus, _ recent: RecentPast) -> [Check] {
        var warnings: [Check] = []
        func warn(_ message: String, advice: String, detail: String? = nil) {
            warnings.append(
                Check(name: .rollup, status: .warn, message: message, advice: advice, detail: detail))
        }
        let waiting = rollup.backlog > 0 ? ", with \(Rounded.count(rollup.backlog, "point")) waiting" : ""
        if let error = rollup.lastError {
            warn(
                "Rollups are stalled\(waiting).",
                advice: "The cause is usually a full spool or disk. They resume by themselves.", detail: error
            )
        } else if rollup.lagSeconds >= 60 {
            warn(
                "Rollups are \(Rounded.time(seconds: rollup.lagSeconds)) behind\(waiting).",
                advice:
                    "If the lag is not falling, give the rules fewer groups or stats, or raise rollup_memory."
            )
        }
        if let evictions = rollup.earlyEvictions, recent.contains(evictions.lastAt) {
            warn(
                "The rollup's state is full, so windows are evicted early, and their late points become supplements.",
                advice: "Raise rollup_state_size and restart, shorten revise_for, or group by fewer tags.",
                detail: describe(bucket: evictions.bucket, token: evictions.token))
        }
        return warnings.isEmpty
            ? [Check(name: .rollup, status: .pass, message: "Rollups are running.")] : warnings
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

extension UpstreamStatus {
    fileprivate var currentError: String? { state == .retrying || state == .held ? lastError : nil }
}
