import WeirPlatform

public struct SpoolStatus: Equatable, Sendable {
    /// What counts against `max_size`.
    public var bytes = 0
    public var maxBytes = 0
    /// The part of `bytes` that is in side logs.
    public var heldBytes = 0
    public var deadLetterBytes = 0
    public var diskFreeBytes = 0
    /// Nil unless the backlog is growing.
    public var secondsUntilFull: Double?
    public var corruptRecords = 0
    public var refusal: Refusal?
    /// The disk's last complaint, until it next succeeds.
    public var diskError: String?
    public var syncTimes = LatencyHistogram()

    public init() {}
}

extension Spool {
    /// Why writes cannot be taken now.
    public var refusal: Refusal? {
        if queue.withLock({ $0.isClosed }) { return .stopping }
        return state.withLock { state in
            if state.writeError != nil || !state.isConfigurationDurable { return .diskFailing }
            if state.freeBytes < limits.minFreeBytes { return .diskLow }
            return isShortOfRoom(&state) && !isRoomComingSoon(&state) ? .spoolFull : nil
        }
    }

    public var status: SpoolStatus {
        var status = SpoolStatus()
        status.refusal = refusal
        status.maxBytes = limits.maxBytes
        state.withLock { state in
            status.bytes = usedBytes(state)
            status.heldBytes = state.sideBytes
            status.deadLetterBytes = state.upstreamLogs.values.reduce(-state.sideBytes) { $0 + $1.bytes }
            status.diskFreeBytes = state.freeBytes
            status.corruptRecords = state.checkpoint.corruptRecords
            status.diskError = (state.writeError ?? state.checkpointError)?.description
            status.syncTimes.merge(state.syncTimes)
            let room = min(limits.writableBytes - status.bytes, state.freeBytes - limits.minFreeBytes)
            status.secondsUntilFull = state.growth.bytesPerSecond.map { Double(max(room, 0)) / $0 }
        }
        if status.refusal == .spoolFull || status.refusal == .diskLow { status.secondsUntilFull = 0 }
        return status
    }

    public func ledger(of upstream: String) -> Ledger {
        state.withLock { state in
            guard let progress = state.durable.upstreams[upstream] else { return Ledger() }
            return Ledger(of: upstream, progress, tips: [points.syncedTip, rows.syncedTip])
        }
    }
}
