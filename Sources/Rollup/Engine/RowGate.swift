import WeirPlatform
import WeirSpool

/// Keeps a token's rows out of the spool while they would take other tokens' room, and lets them in afterwards.
///
/// Use it only while everything in the store is committed. It commits what it changes.
struct RowGate {
    private static var retryInterval: Duration { .milliseconds(500) }

    private let windows: WindowStore
    private let spool: RollupHandle
    /// How much it may let in before the lanes have their next step. Deferring adds to it, so that a queue
    /// shrinks even while its token makes more rows.
    private var allowance = 0
    /// Set while no token with deferred rows had room at the last look.
    private(set) var blockedUntil: Instant?

    init(windows: WindowStore, spool: RollupHandle) { (self.windows, self.spool) = (windows, spool) }

    func isBlocked(at now: Instant) -> Bool { blockedUntil.map { now < $0 } ?? false }

    /// Defers the rows of the oldest waiting batch that must wait. Returns whether there were any.
    mutating func deferRows(in batch: RowBatch) throws(StoreError) -> Bool {
        guard !batch.wasDeferred else { return false }
        // A token's rows stay in order, or an old row could overwrite its correction.
        let queued = batch.rows.map(\.token).filter { windows.deferredRows.bytes[$0] != nil }
        let tokens = spool.tokensWithoutRoom(for: batch.rows).union(queued)
        guard !tokens.isEmpty else { return false }
        try windows.pendingRows.removeRows(of: tokens) { token, sequence, rows throws(StoreError) in
            try windows.deferredRows.add(rows, of: token, sequence: sequence)
            allowance = min(allowance + rows.bytes, windows.limits.waitingRowBytes)
        }
        try windows.commit()
        return true
    }

    /// Puts one deferred batch back among the waiting ones, of which there must be none. Returns whether it did.
    mutating func admitRows(now: Instant) throws(StoreError) -> Bool {
        let isOverLimit = windows.deferredRows.totalBytes > windows.limits.deferredRowBytes
        if isBlocked(at: now), !isOverLimit { return false }
        guard allowance >= 0 || isOverLimit else {
            allowance = 0
            return false
        }
        for token in windows.deferredRows.tokens {
            let oldest = try windows.deferredRows.oldest(of: token)
            guard isOverLimit || spool.tokensWithoutRoom(for: oldest.batch.rows).isEmpty else { continue }
            try windows.deferredRows.remove(oldest, of: token)
            try windows.pendingRows.enqueue(deferred: oldest.batch)
            try windows.commit()
            (allowance, blockedUntil) = (max(allowance - oldest.batch.bytes, -1), nil)
            return true
        }
        blockedUntil = windows.deferredRows.bytes.isEmpty ? nil : now + Self.retryInterval
        return false
    }
}
