import Foundation

/// Moves points from the inbox to the disk, and from the disk to the gateway, one upload at a time.
///
/// All of its state belongs to one serial queue. It is not an actor, because it blocks on the disk, and
/// that must not happen on the app's few cooperative threads.
final class UploadWorker: @unchecked Sendable {
    /// How long points gather in memory for one write: the most that a kill can lose.
    private static let writeDelay: TimeInterval = 0.1
    private static let storageRetryDelay: TimeInterval = 5

    private struct Flush {
        /// It waits for the batches up to this one, so that steady recording cannot keep it waiting.
        let lastSequence: UInt64
        let isAllOnDisk: Bool
        /// Only an upload that began after the call shows that the network does not allow it.
        var hasSeenUploadStart = false
        let completion: @Sendable (Bool) -> Void
    }

    private struct Upload {
        /// Nil for an empty write, which only asks for the gateway's policy.
        let batch: BatchName?
        let cancel: Transport.Cancel
        var deadline: TimeInterval
    }

    private let claim: FolderClaim
    private let timer: any DispatchSourceTimer
    private let inbox: Inbox
    private let endpoint: Endpoint
    private let transport: any Transport
    private let options: WeirClient.Options
    private let environment: Environment
    private let report: @Sendable (Diagnostic) -> Void

    /// Both are nil until the folder has been read, and once the worker is closed.
    private var queue: DiskQueue?
    private var remote: RemotePolicyStore?
    private var schedule: Schedule
    private var networks: WeirClient.Policy.Networks
    /// Taken from the inbox, and refused by the disk so far.
    private var unwritten = EncodedLines()
    private var upload: Upload?
    private var flushes: [Flush] = []

    init(
        inbox: Inbox, claim: FolderClaim, endpoint: Endpoint, transport: any Transport,
        options: WeirClient.Options, environment: Environment
    ) {
        self.inbox = inbox
        self.endpoint = endpoint
        self.transport = transport
        self.claim = claim
        self.options = options
        self.environment = environment
        report = options.diagnostics ?? { _ in }
        networks = inbox.policy.networks
        schedule = Schedule(flushPoints: options.flushPoints, flushInterval: options.flushInterval)
        timer = DispatchSource.makeTimerSource(queue: claim.serial)
        timer.setEventHandler { [weak self] in self?.advance() }
        timer.activate()
        serial.async { self.open() }
    }

    private var serial: DispatchQueue { claim.serial }
    private var date: Date { Date(timeIntervalSince1970: Double(environment.wallClock()) / 1e9) }

    func wake(_ urgency: Inbox.Urgency) {
        switch urgency {
        case .now: serial.async { self.advance() }
        case .soon: serial.asyncAfter(deadline: .now() + Self.writeDelay) { self.advance() }
        }
    }

    @Sendable func flush(completion: @escaping @Sendable (Bool) -> Void) {
        serial.async { [self] in
            guard let queue else { return completion(false) }
            write(to: queue)
            let isSynced = queue.sealAndSync()
            flushes.append(
                Flush(
                    lastSequence: queue.lastSequence, isAllOnDisk: isSynced && unwritten.isEmpty,
                    completion: completion))
            advance()
        }
    }

    /// Writes what is in memory, and gives up the folder.
    func close() {
        claim.release { [self] in
            if let queue { write(to: queue) }
            (queue, remote) = (nil, nil)
            timer.cancel()
            upload?.cancel()
            endFlushes { _ in true }
        }
    }

    /// Reads what an earlier launch left.
    private func open() {
        let folder = claim.folder
        folder.excludeFromBackup()
        let remote = RemotePolicyStore(folder: folder, askInterval: environment.askInterval, report: report)
        inbox.followFromStart(remote.policy)
        self.remote = remote
        queue = DiskQueue(
            folder: folder, maxBytes: options.maxQueueBytes, maxAge: options.maxQueueAge, report: report)
        advance()
    }

    /// Runs after every event, and does whatever is due.
    private func advance() {
        guard let queue else { return }
        write(to: queue)
        endFlushes { !queue.holdsBatch(upTo: $0.lastSequence) }
        var wakeAt = upload == nil ? sendIfDue(from: queue) : cancelIfOverdue()
        if upload == nil { endFlushes { _ in true } }
        if !unwritten.isEmpty { wakeAt = min(wakeAt ?? .infinity, uptime() + Self.storageRetryDelay) }
        // Looking again within the hour keeps an endless interval out of Dispatch's arithmetic.
        timer.schedule(deadline: wakeAt.map { .now() + min($0 - uptime(), 3600) } ?? .distantFuture)
    }

    private func write(to queue: DiskQueue) {
        // An opt-out must be seen before anything more is written, so the inbox comes first.
        let wasStuck = !unwritten.isEmpty
        let contents = inbox.take(leavingPoints: wasStuck)
        let now = environment.wallClock() / 1_000_000_000
        contents.diagnostics.forEach(report)
        if contents.erasesQueue {
            upload?.cancel()
            queue.erase()
        }
        if contents.erasesQueue || !wasStuck { unwritten = contents.lines }
        unwritten = queue.append(unwritten, now: now)
        queue.trim(now: now, except: upload?.batch)
        if wasStuck, unwritten.isEmpty { write(to: queue) }
    }

    /// Returns when to look again, if no other event comes first.
    private func sendIfDue(from queue: DiskQueue) -> TimeInterval? {
        let policy = inbox.policy
        if policy.networks != networks { schedule.resetBackoff() }
        networks = policy.networks
        guard policy.isEnabled, networks != .none, let remote else { return nil }

        let step = schedule.next(
            now: uptime(), hasBatches: queue.hasBatches, open: queue.waiting, isFlushing: !flushes.isEmpty)
        switch remote.policy.isEnabled ? step : .idle {
        case .idle:
            guard let delay = remote.delayBeforeAsking(now: date) else { return nil }
            return delay > 0 ? uptime() + delay : startUpload(of: nil, EncodedLines())
        case .wait(let time):
            return time
        case .send:
            guard let (batch, lines) = queue.next() else { return uptime() + Self.storageRetryDelay }
            return startUpload(of: batch, lines)
        }
    }

    /// Returns the upload's deadline.
    private func startUpload(of batch: BatchName?, _ lines: EncodedLines) -> TimeInterval {
        let finish: @Sendable (UploadResult) -> Void = { [self] answer in
            serial.async { self.finishUpload(of: batch, lines, with: answer) }
        }
        let cancel: Transport.Cancel
        do {
            let request = try endpoint.request(
                for: lines, key: batch?.key, sentAt: environment.wallClock(), allowsCellular: networks == .any
            )
            cancel = transport.send(request, completion: finish)
        } catch {
            finish(.failure("the batch could not be sealed: \(error)"))
            cancel = {}
        }
        let deadline = uptime() + environment.uploadTimeLimit
        upload = Upload(batch: batch, cancel: cancel, deadline: deadline)
        remote?.uploadStarted(now: date)
        for index in flushes.indices { flushes[index].hasSeenUploadStart = true }
        return deadline
    }

    /// A request's own timeout does not run while a session waits for connectivity, which can take days.
    private func cancelIfOverdue() -> TimeInterval? {
        guard let upload, upload.deadline <= uptime() else { return upload?.deadline }
        self.upload?.deadline = .infinity
        upload.cancel()
        return nil
    }

    private func finishUpload(of batch: BatchName?, _ lines: EncodedLines, with answer: UploadResult) {
        upload = nil
        defer { advance() }
        let action = UploadAction(answer, to: lines, at: endpoint, now: date)
        if case .response(let response, _) = answer, endpoint.matches(response.url), let remote {
            remote.update(from: response, isSuccess: endpoint.isSuccess(response))
            inbox.follow(remote.policy)
        }
        // After an opt-out the batch is gone, and halving it would bring it back.
        guard let queue, let batch, queue.contains(batch) else { return }

        switch action {
        case .delete(let diagnostics):
            schedule.resetBackoff()
            queue.remove(batch)
            diagnostics.forEach(report)
        case .halve:
            if !queue.halve(batch, lines) { backOff(retryAfter: nil) }
        case .keep(let reason, let retryAfter):
            report(Diagnostic(.sendFailed, points: lines.count, reason))
            backOff(retryAfter: retryAfter)
        }
    }

    private func backOff(retryAfter: TimeInterval?) {
        schedule.failed(now: uptime(), retryAfter: retryAfter, jitter: .random(in: 0...1))
        endFlushes(where: \.hasSeenUploadStart)
    }

    private func endFlushes(where hasEnded: (Flush) -> Bool) {
        let ended = flushes.filter(hasEnded)
        flushes.removeAll(where: hasEnded)
        for flush in ended {
            flush.completion(flush.isAllOnDisk && queue?.holdsBatch(upTo: flush.lastSequence) == false)
        }
    }
}
