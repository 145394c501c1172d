import WeirPlatform

/// The alerts' access to the spool. They read the points log, but unlike other consumers they never keep
/// clients from using its space.
public final class AlertsHandle: Sendable {
    private let points: Log
    private let checkpointer: Checkpointer
    private let watchers: Watchers

    init(points: Log, checkpointer: Checkpointer, watchers: Watchers) {
        (self.points, self.checkpointer, self.watchers) = (points, checkpointer, watchers)
    }

    public func watch(wake: @escaping @Sendable () -> Void) { watchers.watch(for: .alerts, wake: wake) }

    /// Reads the watched points from `cursor` on. Without one, it reads those that are yet to come.
    public func reader(from cursor: Cursor?) -> LogReader {
        let end = points.tip.cursor(of: .alerts)
        // Alerts keep their cursor in their own state, so it can outlive the log that it pointed into.
        let start = cursor.flatMap { $0.position <= end.position && $0.total <= end.total ? $0 : nil }
        // A hole is no sign of damage here, since the spool may have needed the space.
        return LogReader(points, for: .alerts, from: start ?? end) { _ in }
    }

    /// Says how far the reader has got, so that the text after that stays in memory for longer.
    public func noteRead(upTo position: Position) { points.noteReader(.alerts, at: position) }

    /// Lets the points before `cursor` be freed. Call it once the state that counts them is durable.
    public func release(upTo cursor: Cursor) { checkpointer.alertsCursor = cursor }
}
