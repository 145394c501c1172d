import WeirCompression
import WeirConfig
import WeirLineProtocol
import WeirPlatform
import WeirSpool

/// Decides what one upstream is sent, and what its answers mean. The caller makes the requests.
///
/// It reads a little way ahead in both logs and sorts what it finds into lanes. A lane that cannot go
/// on has its lines moved to a side log, so that the others can.
public final class Courier {
    static let mostInFlight = 8
    /// Past this many, a bucket that would be held has its lines dead-lettered.
    static let mostSideLogs = 1024
    /// How many lanes may have a batch from their side logs in memory.
    static let mostSideBatches = 12

    public private(set) var upstream: Upstream
    let spool: Spool
    let time: any TimeSource
    let logger: Logger
    let report: (HookEvent) -> Void
    var random: SeededRandom

    /// Its feeds are brought up to date by `save()`.
    var progress: Progress
    /// Empty until the lanes are rebuilt from `progress`.
    var readers: [Stream: LogReader] = [:]
    var lanes: [Lane.Key: Lane] = [:]
    var inFlight: [Int: (lane: Lane, sentAt: Instant)] = [:]
    /// Streams with more to read than there is room for.
    var congested: Set<Stream> = []
    /// A size below `batch_bytes` that a 413 or timeouts have taught.
    var learntLimit: (bytes: Int, until: Instant)?
    var scouts: [Stream: Scout] = [:]
    /// When to step again for work that had to be left.
    var resumeAt: Instant?
    /// For failures that are the whole upstream's, whichever bucket met them.
    var backoff = Backoff()
    var isHeld = false
    /// When the newest request that has succeeded was sent.
    var lastSuccessSent = Instant(nanoseconds: .min)
    /// After the spool's disk has failed a read or a write.
    var diskBackoff = Backoff()
    var tally = UpstreamTally()
    private var nextSettings: Upstream?
    private var nextParcelID = 0

    public init(
        _ upstream: Upstream, spool: Spool, time: any TimeSource, logger: Logger, seed: UInt64,
        report: @escaping (HookEvent) -> Void = { _ in }
    ) {
        self.upstream = upstream
        self.spool = spool
        self.time = time
        self.logger = logger
        self.report = report
        random = SeededRandom(seed: seed)
        progress = spool.progress(of: upstream.name)
    }

    var name: String { upstream.name }
    var batchBytes: Int { learntLimit?.bytes ?? upstream.batchBytes }
    var sideBatchCount: Int { lanes.values.count { $0.batch != nil && !$0.sideIDs.isEmpty } }
    var orderedLanes: [Lane] { lanes.values.sorted { $0.key < $1.key } }

    /// New settings apply once the requests in flight have ended, so that none is overtaken.
    public func reconfigure(_ settings: Upstream) {
        (nextSettings, learntLimit) = (settings == upstream ? nil : settings, nil)
    }

    /// Does what is due. Returns the requests to make, and when to be called again at the latest; it
    /// also needs a call after each answer, and when the spool has news.
    public func step() -> (parcels: [Parcel], wakeAt: Instant?) {
        let now = time.now
        resumeAt = nil
        if let limit = learntLimit, limit.until <= now { learntLimit = nil }
        if inFlight.isEmpty, let settings = nextSettings.take() {
            // The lanes are rebuilt from `progress`, so it must know of the last answers.
            save()
            (upstream, backoff) = (settings, Backoff())
            (readers, scouts, lanes) = ([:], [:], [:])
        }
        if now >= diskBackoff.until {
            usingDisk {
                if readers.isEmpty { try restore() }
                if upstream.whenFull == .dropOldest { try shed() }
                try readAhead()
                try moveBlockingLanesAside()
                diskBackoff = Backoff()
            }
        }
        let parcels = nextSettings == nil ? dispatch(at: now) : []
        lanes = lanes.filter { !$0.value.isEmpty }
        save()
        return (parcels, nextWake(after: now))
    }

    /// Stops at the first failure, which leaves everything as it was, and waits before the next try.
    func usingDisk(_ work: () throws -> Void) {
        do { try work() } catch {
            logger.error("delivery cannot use the spool", ["upstream": name, "error": "\(error)"])
            diskBackoff.fail(at: time.now, most: .seconds(2), using: &random)
        }
    }

    /// Hands the spool cursors and counters that agree with each other.
    func save() {
        for (stream, reader) in readers {
            let unsettled = lanes.values.filter { $0.key.stream == stream }.flatMap(\.unsettled)
            progress[stream] = Progress.Feed(
                cursor: reader.cursor, unsettled: unsettled.sorted { $0.bucket < $1.bucket })
        }
        spool.record(progress, of: name)
    }

    /// The lane that has waited longest for its turn goes first.
    private func dispatch(at now: Instant) -> [Parcel] {
        var parcels: [Parcel] = []
        let due = dueTimes.filter { $0.time <= now }.map(\.lane)
        for lane in due.sorted(by: { ($0.lastSent, $0.key) < ($1.lastSent, $1.key) }) where hasFreeSlot {
            guard lane.batch != nil || lane.sideIDs.isEmpty || sideBatchCount < Self.mostSideBatches else {
                continue
            }
            do {
                guard let errand = try nextErrand(of: lane) else { continue }
                nextParcelID += 1
                (lane.isInFlight, lane.lastSent) = (true, now)
                inFlight[nextParcelID] = (lane, now)
                parcels.append(Parcel(id: nextParcelID, bucket: lane.key.bucket, errand: errand))
            } catch {
                retry(lane, .bucket, "weir cannot use its spool: \(error)")
            }
        }
        return parcels
    }

    /// An upstream that is failing as a whole is tried with one request at a time.
    private var hasFreeSlot: Bool { inFlight.count < (backoff.failures > 0 ? 1 : Self.mostInFlight) }

    /// The lanes that have something to send, and need not wait for an answer first.
    private var dueTimes: [(lane: Lane, time: Instant)] {
        let mayLoad = sideBatchCount < Self.mostSideBatches
        return lanes.values
            .filter { !$0.isInFlight && !$0.isEmpty && (mayLoad || $0.batch != nil || $0.sideIDs.isEmpty) }
            .map { ($0, dueTime(of: $0)) }
    }

    private func dueTime(of lane: Lane) -> Instant {
        let allowed = max(lane.backoff.until, backoff.until)
        guard lane.batch == nil, lane.sideIDs.isEmpty, !congested.contains(lane.key.stream),
            lane.waitingPoints < upstream.batchPoints, lane.waitingBytes < batchBytes,
            let oldest = lane.waiting.first
        else { return allowed }
        return max(allowed, oldest.since + upstream.flushInterval)
    }

    private func nextErrand(of lane: Lane) throws -> Parcel.Errand? {
        switch lane.detour {
        case .findingOrganization: return .findOrganization
        case .creating(let organizationID): return .createBucket(organizationID: organizationID)
        case .checking: return .write(.text([UInt8(ascii: "\n")]))
        case nil: break
        }
        if lane.batch == nil {
            lane.batch = lane.sideIDs.isEmpty ? batchFromMemory(of: lane) : try batchFromSides(of: lane)
        }
        guard lane.batch?.isFinished == false else {
            try settle(lane)
            resumeAt = time.now
            return nil
        }
        return (lane.batch?.nextPayload(limitBytes: batchBytes)).map(Parcel.Errand.write)
    }

    private func batchFromMemory(of lane: Lane) -> Batch {
        var bytes = 0
        let sections = lane.waiting.prefix { item in
            defer { bytes += item.section.run.textBytes }
            return bytes == 0 || bytes + item.section.run.textBytes <= batchBytes
        }
        return Batch(sections.map(\.section), from: .waiting, signsUnsigned: upstream.api == .v1)
    }

    private func nextWake(after now: Instant) -> Instant? {
        var times = [announceLastingChange(at: now), resumeAt]
        if diskBackoff.failures > 0 { times.append(diskBackoff.until) }
        if hasFreeSlot, nextSettings == nil { times += dueTimes.map(\.time) }
        // Held lines are moved a flush interval's worth at a time.
        for lane in lanes.values where lane.isHeld && !lane.isInFlight {
            times.append(
                lane.waiting.first.map { max($0.since + upstream.flushInterval, diskBackoff.until) }.flatMap {
                    $0 > now ? $0 : nil
                })
        }
        return times.compactMap { $0 }.min()
    }
}
