import WeirPlatform

struct Housekeeper {
    var files: CheckpointFiles
    var lastCheckpoint: Instant
    var lastMeasurement: Instant
    /// When the checkpoint last had news.
    var lastChange: Instant
    /// The last round could not free all that it might have, or left the segments being written.
    var hasLeftovers = true

    init(files: CheckpointFiles, now: Instant) {
        self.files = files
        (lastCheckpoint, lastMeasurement, lastChange) = (now, now, now)
    }
}

extension Spool {
    private static let checkpointInterval = Duration.milliseconds(200)
    private static let measurementInterval = Duration.seconds(1)
    /// After this long without news, even the segment being written is freed if it is delivered.
    private static let quietInterval = Duration.seconds(2)

    /// Checkpoints if there is news, and frees what is no longer needed. Returns how long to wait
    /// before the next call.
    @discardableResult
    public func keepHouse() -> Duration {
        housekeeper.withLock { housekeeper in
            let now = time.now
            if now - housekeeper.lastMeasurement >= Self.measurementInterval {
                housekeeper.lastMeasurement = now
                measureDisk()
                measureGrowth(at: now)
            }
            let isUrgent = state.withLock(isShortOfRoom)
            let wait = housekeeper.lastCheckpoint + Self.checkpointInterval - now
            guard isUrgent || wait <= .zero else { return wait }

            if hasNews() {
                (housekeeper.lastCheckpoint, housekeeper.lastChange, housekeeper.hasLeftovers) = (
                    now, now, true
                )
                guard (try? save(with: &housekeeper.files)) != nil else { return Self.checkpointInterval }
            }
            if housekeeper.hasLeftovers {
                let isThorough = isUrgent || now - housekeeper.lastChange >= Self.quietInterval
                // Spares do not count against `max_size`, so they go long before it is reached.
                let isRoomy = state.withLock { usedBytes($0) } < limits.maxBytes / 2
                let isFreed = free(includingLastSegments: isThorough, keepingSpares: isRoomy && !isThorough)
                housekeeper.hasLeftovers = !(isFreed && isThorough)
                if isUrgent { writerSignal.notify() }
            }
            if isUrgent || wantsSpace { wakeWatchers() }
            return Self.checkpointInterval
        }
    }

    /// Makes everybody's progress durable now, and frees what that allows.
    public func checkpoint() throws(FileError) {
        try housekeeper.withLock { housekeeper throws(FileError) in
            housekeeper.hasLeftovers = true
            try save(with: &housekeeper.files)
            free(includingLastSegments: false)
        }
    }

    private func hasNews() -> Bool {
        state.withLock { state in
            !state.isConfigurationDurable || snapshot(state) != state.durable
                || state.checkpoint.keysSavedBefore < points.tip.end
        }
    }

    /// Tips are read after progress, so no cursor is ever past its log's tip.
    func snapshot(_ state: State) -> Checkpoint {
        var checkpoint = state.checkpoint
        (checkpoint.points, checkpoint.rows) = (points.tip, rows.tip)
        return checkpoint
    }

    func save(with files: inout CheckpointFiles) throws(FileError) {
        do {
            try finishRecovery()
            // A checkpoint names only what is synced.
            for log in [points, rows] where log.syncedTip.end < log.tip.end {
                try log.confirm()
                wakeWatchers()
            }
            let copied = keys.copyKeys(
                before: points.tip.end, nowSeconds: StoredKey.seconds(time.wallNanoseconds))
            let checkpoint = state.withLock { state in
                (state.checkpoint.keys, state.checkpoint.keysSavedBefore) = copied
                forgetSpentRules(in: &state.checkpoint)
                return snapshot(state)
            }
            try files.save(checkpoint)
            state.withLock {
                ($0.durable, $0.isConfigurationDurable, $0.checkpointError) = (checkpoint, true, nil)
            }
        } catch {
            logger.error("cannot save the spool's checkpoint", ["error": error.description])
            state.withLock { $0.checkpointError = error }
            throw error
        }
    }

    private func forgetSpentRules(in checkpoint: inout Checkpoint) {
        // A few outdated rule sets are always kept, for requests that were under way during a reload.
        let spare = 8
        let needed = rollupNeed(in: checkpoint, tip: points.tip)
        while checkpoint.rules.count > spare, checkpoint.rules[spare].since <= needed {
            checkpoint.rules.removeFirst()
        }
    }

    /// Goes by the durable checkpoint alone, since that is where a crash would start again.
    @discardableResult
    func free(includingLastSegments: Bool, keepingSpares: Bool = false) -> Bool {
        let (durable, upstreamLogs) = state.withLock { ($0.durable, Array($0.upstreamLogs)) }
        defer {
            state.withLock { state in
                measureSideLogs(&state)
                if !isShortOfRoom(&state) { state.shortOfRoomSince = nil }
            }
        }
        do {
            for stream in Stream.allCases {
                try log(of: stream).release(
                    before: need(of: stream, in: durable), includingLast: includingLastSegments,
                    keepingSpares: keepingSpares && stream == .points)
            }
            if !keepingSpares { try points.spares.removeAll() }
            try keysLog.release(before: durable.keys.lowerBound, includingLast: true)
            var starts: [LogName: Position] = [:]
            for (upstream, progress) in durable.upstreams {
                for (name, start, _) in progress.logs(of: upstream) { starts[name] = start.position }
            }
            for (name, log) in upstreamLogs.sorted(by: { $0.key.folder < $1.key.folder }) {
                if let start = starts[name] {
                    try log.release(before: start, includingLast: true)
                } else if !durable.mayYetName(name) {
                    try log.destroy()
                    state.withLock { $0.upstreamLogs[name] = nil }
                }
            }
            return true
        } catch {
            logger.error("cannot free a delivered segment", ["error": error.description])
            return false
        }
    }
}

extension Checkpoint {
    /// A side log is made before the checkpoint that first names it.
    fileprivate func mayYetName(_ log: LogName) -> Bool {
        guard case .side(let upstream, _, let id) = log, let progress = upstreams[upstream] else {
            return false
        }
        return id >= progress.nextSideID
    }
}
