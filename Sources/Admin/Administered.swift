import WeirConfig
import WeirDelivery
import WeirIngest

/// The gateway, as the admin routes see it. Any thread may call it, and several may at once.
public protocol Administered: AnyObject, Sendable {
    // These are called on the admin loop, and return at once.

    /// What is in force.
    var configuration: Configuration { get }
    /// For its dead letters.
    var delivery: DeliveryService { get }
    func snapshot() -> Snapshot
    /// Nil if there is no such token.
    func tap(token: String) -> Tap?

    // These may block: each call has a thread of its own. What they throw is shown to the operator.

    /// Writes get 503 from now on.
    func startDraining()
    /// Returns once all that was accepted is rolled up, and every changed window's row is in the spool.
    func flush() throws
    func reload() -> ReloadOutcome
    /// Reloads, discarding what is kept for an upstream that has left the file. Returns its pending points.
    func forget(upstream: String) throws -> Int
}

public enum ReloadOutcome: Equatable, Sendable {
    case applied(needsRestart: [String])
    /// Nothing has changed.
    case refused(cause: String)
}
