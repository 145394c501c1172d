import WeirPlatform

/// Tracks how much room the spool has, and applies `SpacePolicy` to it.
final class SpaceMonitor: Sendable {
    enum Room: Equatable {
        case now, later
        /// The record may be stored without these tokens' lines.
        case without(tokens: Set<String>)
        case never(SpoolRefusal)
    }

    private struct State {
        var diskFreeBytes = Int.max
        var lastMeasurement: Instant
        /// The size of the write that last found no room, until one finds some.
        var wantedBytes = 0
        /// Since when room has been on its way.
        var waitingSince: Instant?
        var recentWrites: [Stream: RecentWrites] = [:]
        var growth = GrowthEstimate()
        /// Tokens that are outrunning the rollup.
        var throttledTokens: Set<String> = []
    }

    private static let measurementInterval = Duration.seconds(1)
    /// Clients give up after three seconds, so room that has not come in two is not counted on.
    private static let maxWait = Duration.seconds(2)

    private let logs: LogSet
    private let progress: ProgressStore
    private let folder: SpoolFolder
    private let time: any TimeSource
    private let state: Locked<State>

    init(logs: LogSet, progress: ProgressStore, folder: SpoolFolder, time: any TimeSource) {
        (self.logs, self.progress, self.folder, self.time) = (logs, progress, folder, time)
        let free = (try? folder.disk.freeBytes(at: folder.path)) ?? .max
        state = Locked(State(diskFreeBytes: free, lastMeasurement: time.now))
    }

    var limits: SpoolLimits { logs.limits }
    var diskFreeBytes: Int { state.withLock { $0.diskFreeBytes } }
    var isHalfFull: Bool { logs.usedBytes > limits.maxBytes / 2 }
    var isShortOfRoom: Bool { state.withLock { isShortOfRoom($0) } }
    var bucketGate: BucketGate { BucketGate(progress.usage, limits: limits) }

    /// How much more can be stored before any token's writes are at risk.
    var spareBytes: Int {
        let limits = limits
        return state.withLock { state in
            guard !isShortOfRoom(state) else { return 0 }
            return max(
                min(limits.unsharedBytes - logs.usedBytes, state.diskFreeBytes - limits.minFreeBytes), 0)
        }
    }

    var throttledTokens: Set<String> {
        get { state.withLock { $0.throttledTokens } }
        set { state.withLock { $0.throttledTokens = newValue } }
    }

    /// Nil while the spool is at most half full, when there is nothing to decide.
    var policyUnderPressure: SpacePolicy? {
        state.withLock { isHalfFull || isShortOfRoom($0) ? policy($0) : nil }
    }

    /// Why no write can be taken now.
    var refusal: SpoolRefusal? {
        state.withLock { state in
            if state.diskFreeBytes < limits.minFreeBytes { return .diskLow }
            return isShortOfRoom(state) && !isRoomComingSoon(&state) ? .spoolFull : nil
        }
    }

    /// The tokens whose writes are refused, all or some, while others' are taken.
    var refusedTokens: [String: SpoolRefusal] {
        var refused = bucketGate.refusedTokens
        for token in throttledTokens { refused[token] = .rollupBehind }
        for token in policyUnderPressure?.tokensOverShare(adding: [:]) ?? [] { refused[token] = .overShare }
        return refused
    }

    var secondsUntilFull: Double? {
        state.withLock { state in
            let room = min(limits.writableBytes - logs.usedBytes, state.diskFreeBytes - limits.minFreeBytes)
            return state.growth.bytesPerSecond.map { Double(max(room, 0)) / $0 }
        }
    }

    /// Decides whether a record of clients' points may be appended.
    func claimRoom(for record: Record, bytes: Int) -> Room {
        let limits = limits
        guard bytes <= min(limits.writableBytes, 1 << 30) else { return .never(.tooLarge) }
        return state.withLock { state in
            guard state.diskFreeBytes >= limits.minFreeBytes else { return .never(.diskLow) }
            let needed = logs.usedBytes + bytes
            if needed > limits.maxBytes / 2 {
                let incoming = Dictionary(
                    record.sections.map { ($0.token, limits.bytesOnceMoved(of: $0.run)) }, uniquingKeysWith: +
                )
                let tokens = policy(state).tokensOverShare(adding: incoming).intersection(incoming.keys)
                if !tokens.isEmpty { return .without(tokens: tokens) }
            }
            guard needed > limits.writableBytes else {
                (state.wantedBytes, state.waitingSince) = (0, nil)
                return .now
            }
            state.wantedBytes = bytes
            if isRoomComingSoon(&state) { return .later }
            // One outsize write must not make the spool look full to everybody else.
            state.wantedBytes = min(bytes, limits.maxBytes / 16)
            return .never(.spoolFull)
        }
    }

    /// `bytes` is by token. A token that holds nothing always has room, so that no batch waits for ever.
    func tokensWithoutRoom(forRows bytes: [String: Int]) -> Set<String> {
        let policy = state.withLock { self.policy($0) }
        return policy.tokensOverShare(adding: bytes).filter { bytes[$0] != nil && policy.holdsLines($0) }
    }

    func noteAppended(_ record: Record, to stream: Stream, at range: Range<Position>) {
        let spanBytes = limits.maxBytes / 256
        state.withLock { state in
            state.diskFreeBytes -= range.upperBound - range.lowerBound
            state.recentWrites[stream, default: RecentWrites()].add(record, at: range, spanBytes: spanBytes)
        }
    }

    func noteFreed() {
        state.withLock { if !isShortOfRoom($0) { $0.waitingSince = nil } }
    }

    /// Samples the disk's free space and the backlog, once a second.
    func measureIfDue() {
        let now = time.now
        guard state.withLock({ now - $0.lastMeasurement >= Self.measurementInterval }) else { return }
        let free = try? folder.disk.freeBytes(at: folder.path)
        state.withLock { state in
            (state.lastMeasurement, state.diskFreeBytes) = (now, free ?? state.diskFreeBytes)
            state.growth.add(policy(state).backlogBytes, at: now)
        }
    }

    private func isShortOfRoom(_ state: State) -> Bool {
        let limits = limits
        return logs.usedBytes + state.wantedBytes > limits.writableBytes
            || state.diskFreeBytes < limits.minFreeBytes
    }

    private func isRoomComingSoon(_ state: inout State) -> Bool {
        state.waitingSince = policy(state).isRoomComing ? state.waitingSince ?? time.now : nil
        return state.waitingSince.map { time.now - $0 < Self.maxWait } ?? false
    }

    /// Tips are read after progress, so no cursor is ever past its log's tip.
    private func policy(_ state: State) -> SpacePolicy {
        let (upstreams, rollupCursor) = (progress.usage, progress.rollupCursor)
        return SpacePolicy(
            limits: limits, tokenCount: progress.configuration.tokenCount, upstreams: upstreams,
            points: .init(tip: logs.points.syncedTip, segments: logs.points.segments),
            rows: .init(tip: logs.rows.syncedTip, segments: logs.rows.segments), rollupCursor: rollupCursor,
            recentWrites: state.recentWrites, wantedBytes: state.wantedBytes, usedBytes: logs.usedBytes)
    }
}
