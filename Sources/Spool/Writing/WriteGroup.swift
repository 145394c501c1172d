import WeirCompression
import WeirLineProtocol
import WeirPlatform

/// Decides about the requests that share a sync, and makes their record.
struct WriteGroup {
    /// What stands between a request and the log.
    struct Gate {
        var upstreams: [SpoolUpstream]
        var buckets: BucketGate
        var throttledTokens: Set<String>
        var tokensOverShare: Set<String> = []
        var isKnown: (Receipt) -> Bool
        var earlier: (IdempotencyKey) -> IdempotencyKey?
    }

    private enum Decision {
        case settled(WriteOutcome)
        /// Its outcome if the record is stored.
        case dependsOnRecord(WriteOutcome)
    }

    private struct KeyName: Hashable {
        let token: String
        let digest: UInt64
    }

    private let gate: Gate
    private var decisions: [Decision] = []
    private var sections: SectionBuilder
    private var keys: [IdempotencyKey] = []
    private var keysByName: [KeyName: IdempotencyKey] = [:]
    private var receipts: [Receipt] = []
    /// Those that have a receipt in this group.
    private var senders: Set<KeyName> = []
    private var lastOpenRoute: Route?
    private(set) var needsRecord = false

    init(_ submissions: [Submission], textBytes: Int, gate: Gate) {
        self.gate = gate
        sections = SectionBuilder(expectedBytes: textBytes)
        decisions.reserveCapacity(submissions.count)
        for submission in submissions { decisions.append(decide(submission)) }
    }

    func record(acceptedAt: Int64, with deflater: Deflater) -> Record {
        Record(
            acceptedAt: acceptedAt,
            keys: keys.map { StoredKey(key: $0, storedAtSeconds: StoredKey.seconds(acceptedAt)) },
            receipts: receipts, sections: sections.finish(acceptedAt: acceptedAt, with: deflater),
            rollupPoints: sections.rollupPoints)
    }

    /// `refusal` is nil if the record was stored.
    func outcomes(refusal: SpoolRefusal?) -> [WriteOutcome] {
        decisions.map { decision in
            switch decision {
            case .settled(let outcome): outcome
            case .dependsOnRecord(let outcome): refusal.map(WriteOutcome.refused) ?? outcome
            }
        }
    }

    private mutating func decide(_ submission: Submission) -> Decision {
        if let key = submission.key {
            if let stored = gate.earlier(key) {
                return key.isOfBody ? decide(resend: submission) : .settled(stored.outcome(for: key))
            }
            if let twin = keysByName[KeyName(token: key.token, digest: key.digest)] {
                guard key.isOfBody else { return .dependsOnRecord(twin.outcome(for: key)) }
                // Even with nothing of its own to store, it is not on disk until its twin is.
                if case .settled(.refused(let refusal)) = decide(resend: submission) {
                    return .settled(.refused(refusal))
                }
                return .dependsOnRecord(.stored)
            }
        }
        // A request with no lines only asks after its key, which stays free for a corrected one.
        guard !submission.parts.isEmpty || !submission.receipts.isEmpty else { return .settled(.stored) }
        // An edge sends a sender's lines one request at a time, so one of the two is a resend.
        for receipt in submission.receipts
        where senders.contains(KeyName(token: receipt.token, digest: receipt.sender)) || gate.isKnown(receipt)
        {
            return .settled(.overtaken)
        }
        for lines in submission.parts {
            if let refusal = refusal(of: lines) { return .settled(.refused(refusal)) }
        }
        for lines in submission.parts { sections.add(lines) }
        if let key = submission.key {
            keys.append(key)
            keysByName[KeyName(token: key.token, digest: key.digest)] = key
        }
        for receipt in submission.receipts {
            receipts.append(receipt)
            senders.insert(KeyName(token: receipt.token, digest: receipt.sender))
        }
        needsRecord = true
        return .dependsOnRecord(.stored)
    }

    private mutating func decide(resend: Submission) -> Decision {
        let hubs = gate.upstreams.filter(\.isHub).map(\.name)
        return decide(Submission(sections: resend.parts.compactMap { $0.uncounted(hubs: hubs) }))
    }

    private mutating func refusal(of lines: PendingSection) -> SpoolRefusal? {
        let route = lines.route
        if gate.tokensOverShare.contains(route.token) { return .overShare }
        if lines.rollupPoints > 0, gate.throttledTokens.contains(route.token) { return .rollupBehind }
        guard route != lastOpenRoute, !route.upstreams.isEmpty else { return nil }
        // A reload may have come since the request was routed.
        guard gate.upstreams.contains(where: { route.upstreams.contains($0.name) }) else {
            return lines.rollupPoints < lines.points ? .unroutable : nil
        }
        if let refusal = gate.buckets.refusal(of: route) { return refusal }
        lastOpenRoute = route
        return nil
    }
}
