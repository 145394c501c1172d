import WeirConfig
import WeirHTTPClient
import WeirPlatform
import WeirSpool

/// Runs the alerts: it reads points, evaluates rules, saves the outcome, and then hands out the requests that
/// announce it. It has no thread and no network. Its owner calls `step`, makes the requests, and calls `finish`.
public final class AlertEngine {
    public struct Step {
        /// Each with the number to give to `finish`.
        public var requests: [(id: Int, notifier: String, request: OutgoingRequest)] = []
        /// How long the next step can wait, unless points or answers arrive. Nil is for ever.
        public var wait: Duration?
    }

    private let spool: AlertsHandle
    private let store: AlertStore
    private let time: any TimeSource
    private let pace: AlertPace
    private let logger: Logger
    private var random: SeededRandom

    private var settings: AlertSettings
    private var evaluator: Evaluator
    private var feed: PointFeed
    private var health: HealthAlerts
    private var refusals: RefusalWatch
    private var outboxes: [Outbox]
    private var requestsInFlight: [Int: Outbox] = [:]
    private var nextRequestID = 0

    /// The wall clock at the last step.
    private var lastStep: Int64
    /// A time in which no step was made. It shrinks as points turn up that were accepted in it.
    private var outage: Range<Int64>?
    private var hasUnsavedMessages = false
    private var nextSave: Instant
    private var skips = AlertsStatus.Skips()
    private var errors: (reading: FileError?, saving: FileError?)

    /// `folder` is the spool's. Call it before the spool takes writes.
    public init(
        _ settings: AlertSettings, spool: AlertsHandle, folder: String, disk: any Disk, time: any TimeSource,
        pace: AlertPace = AlertPace(), seed: UInt64, logger: Logger
    ) throws(NewerAlertFormat) {
        (self.settings, self.spool, self.time, self.pace, self.logger) = (settings, spool, time, pace, logger)
        (store, random) = (AlertStore(folder: folder, disk: disk), SeededRandom(seed: seed))
        let (saved, now) = (try store.load(logger: logger), time.wallNanoseconds)
        evaluator = Evaluator(
            settings.rules, tokenCount: settings.tokens.count, now: now, continuing: saved.rules,
            blindSpots: saved.blindSpots, seed: random.next())
        feed = PointFeed(
            spool, from: saved.rules.isEmpty ? nil : saved.cursor, acceptedUpTo: saved.time ?? now, pace: pace
        )
        health = HealthAlerts(notify: saved.healthNotify, firing: saved.healthAlerts, startedAt: time.now)
        refusals = RefusalWatch(now: now)
        outboxes = settings.notifiers.map {
            Outbox($0, queue: saved.queues[$0.name] ?? MessageQueue(), logger: logger)
        }
        (lastStep, nextSave) = (saved.time ?? now, time.now)
        noteClock(now, maxGap: 0)
        finishConfiguring()
        if !settings.isIdle || saved.time != nil { save() }
    }

    public func configure(_ edited: AlertSettings) {
        guard edited != settings else { return }
        let (now, wasIdle) = (time.wallNanoseconds, settings.isIdle)
        if settings.rules.isEmpty { feed = PointFeed(spool, from: nil, acceptedUpTo: now, pace: pace) }
        if wasIdle { (lastStep, refusals) = (now, RefusalWatch(now: now)) }
        settings = edited
        evaluator = Evaluator(
            edited.rules, tokenCount: edited.tokens.count, now: now,
            continuing: evaluator.states.map(\.saved),
            blindSpots: evaluator.blindSpots, seed: random.next())
        for gone in outboxes
        where gone.status.waiting > 0 && !edited.notifiers.contains(where: { $0.name == gone.notifier.name })
        {
            logger.warn("a notifier was removed with messages waiting", ["notifier": gone.notifier.name])
        }
        outboxes = edited.notifiers.map { notifier in
            let running = outboxes.first { $0.notifier.name == notifier.name }
            running?.reconfigure(notifier)
            return running ?? Outbox(notifier, queue: MessageQueue(), logger: logger)
        }
        finishConfiguring()
        guard !(wasIdle && edited.isIdle) else { return }
        // A notifier that is new must not inherit the progress of one that had its name.
        saveProgress()
        save()
    }

    /// Resolves the alerts of what has left the configuration.
    private func finishConfiguring() {
        let now = time.wallNanoseconds
        for var rule in evaluator.takeRetired() {
            let alerts = exchange(&rule.firing, with: [])
            announce(
                alerts.map { $0.resolved(at: now, because: "its rule was edited or removed") }, from: rule)
        }
        if settings.healthNotify.isEmpty {
            let resolved = health.resolveAll(at: now)
            announce(resolved, from: health)
        }
        health.notify = settings.healthNotify
        evaluator.blindSpots.keep(tokens: settings.tokens)
    }

    /// Call it about once a tick, while `wantsSurroundings`.
    public func observe(_ surroundings: Surroundings) {
        let now = time.wallNanoseconds
        refusals.look(at: surroundings, now: now, noting: &evaluator.blindSpots)
        guard !health.notify.isEmpty else { return }
        let changes = health.update(with: surroundings.problems, now: time.now, wallNanoseconds: now)
        announce(changes, from: health)
    }

    public var wantsSurroundings: Bool { !settings.isIdle }

    public func step() -> Step {
        let isCaughtUp = readAndEvaluate()
        // If the disk refuses, the messages go out all the same. That is when they are needed most.
        if hasUnsavedMessages || (!settings.rules.isEmpty && time.now >= nextSave) { save() }

        var step = Step()
        let (now, wall) = (time.now, time.wallNanoseconds)
        for outbox in outboxes {
            let name = outbox.notifier.name
            guard
                let request = outbox.nextRequest(
                    now: now, wallNanoseconds: wall, firing: { firing(for: name) })
            else { continue }
            nextRequestID += 1
            requestsInFlight[nextRequestID] = outbox
            step.requests.append((nextRequestID, name, request))
        }
        var waits = outboxes.compactMap { $0.wakeAt.map { $0 - now } }
        if !settings.isIdle { waits.append(pace.tick) }
        if errors.reading == nil, !settings.rules.isEmpty {
            waits.append(isCaughtUp ? .nanoseconds(evaluator.dueAt.saturatingSubtract(wall)) : .zero)
        }
        step.wait = waits.min().map { max($0, .zero) }
        return step
    }

    public func finish(_ id: Int, with result: Result<Reply, NoReply>) {
        guard let outbox = requestsInFlight.removeValue(forKey: id) else { return }
        let before = outbox.queue.settledNumber
        outbox.finish(with: NotifierAnswer(result), now: time.now, using: &random)
        if outbox.queue.settledNumber != before { saveProgress() }
    }

    public var hasRequestsInFlight: Bool { !requestsInFlight.isEmpty }

    public func close() { if !settings.isIdle { save() } }

    public var status: AlertsStatus {
        AlertsStatus(
            rules: evaluator.states.map(\.status), notifiers: outboxes.map(\.status),
            backlog: settings.rules.isEmpty ? 0 : feed.backlog, skips: skips,
            diskError: (errors.reading ?? errors.saving)?.description)
    }

    /// With at most `limit` groups for each rule.
    public func report(limit: Int) -> AlertsReport {
        AlertsReport(
            alerts: evaluator.states.map { AlertsReport.Rule($0, limit: limit) },
            health: health.firing.map(\.summary),
            notifiers: outboxes.map(\.status))
    }

    // MARK: Evaluating

    /// Returns whether it has caught up.
    private func readAndEvaluate() -> Bool {
        // Read first: once the log is read to its end, every point that was accepted by this time is in.
        let now = time.wallNanoseconds
        noteClock(now, maxGap: pace.maxGap)
        guard !settings.rules.isEmpty else { return true }
        do {
            let isCaughtUp = try feed.read(
                into: evaluator, now: time.now, wallNanoseconds: now, skips: &skips, advance: advance)
            errors.reading = nil
            if isCaughtUp { advance(to: now) }
            return isCaughtUp
        } catch {
            logger.error("alerts cannot read the spool", ["error": error.description])
            errors.reading = error
            return false
        }
    }

    private func noteClock(_ now: Int64, maxGap: Int64) {
        defer { lastStep = now }
        if now < lastStep - pace.maxGap {
            outage = nil
            evaluator.rewind(to: now)
        } else if now > lastStep + maxGap {
            if let outage { evaluator.blindSpots.add(from: outage.lowerBound, to: outage.upperBound) }
            outage = lastStep..<now
        }
    }

    /// Every point that was accepted before `moment` has been added.
    private func advance(to moment: Int64) {
        if let gap = outage.take() {
            if moment < gap.upperBound {
                outage = max(moment, gap.lowerBound)..<gap.upperBound
            } else {
                evaluator.blindSpots.add(from: gap.lowerBound, to: gap.upperBound)
            }
        }
        evaluator.evaluate(through: moment) { announce($1, from: $0) }
    }

    private func announce(_ changes: [Alert], from source: some AlertSource) {
        for (status, alerts) in Dictionary(grouping: changes, by: \.status).sorted(by: { $0.key < $1.key }) {
            logger.info("alert \(status)", ["count": "\(alerts.count)", "summary": alerts[0].summary])
        }
        for outbox in outboxes {
            guard source.notify.contains(outbox.notifier.name) else { continue }
            if outbox.post(changes, from: source, now: time.wallNanoseconds) { hasUnsavedMessages = true }
        }
    }

    private func firing(for notifier: String) -> [Alert] {
        let sources: [any AlertSource] = evaluator.states + [health]
        return sources.filter { $0.notify.contains(notifier) }.flatMap(\.firing)
    }

    // MARK: Saving

    private func save() {
        var saved = SavedAlerts(
            time: lastStep, cursor: feed.cursor, blindSpots: evaluator.blindSpots,
            rules: evaluator.states.map(\.saved),
            healthNotify: health.notify, healthAlerts: health.firing,
            queues: Dictionary(outboxes.map { ($0.notifier.name, $0.queue) }) { $1 })
        if let outage { saved.blindSpots.add(from: outage.lowerBound, to: outage.upperBound) }
        (hasUnsavedMessages, nextSave) = (false, time.now + pace.saveInterval)
        do {
            // About a megabyte a second, at most.
            nextSave = max(nextSave, time.now + .microseconds(try store.save(saved)))
            spool.release(upTo: feed.cursor)
            errors.saving = nil
        } catch {
            noteFailedSave(error)
        }
    }

    private func saveProgress() {
        do { try store.save(settled: outboxes.map { ($0.notifier.name, $0.queue.settledNumber) }) } catch {
            noteFailedSave(error)
        }
    }

    private func noteFailedSave(_ error: FileError) {
        logger.error("cannot save the alerts' state", ["error": error.description])
        errors.saving = error
    }
}
