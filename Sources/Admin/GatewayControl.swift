import WeirAlerts
import WeirConfig
import WeirDelivery
import WeirIngest

/// The gateway, as the admin routes see it. Any thread may call it, and several may at once.
public protocol GatewayControl: AnyObject, Sendable {
    // These are called on the admin loop, and return at once.

    /// The configuration in use.
    var configuration: Configuration { get }
    /// Gives access to the dead letters.
    var delivery: DeliveryService { get }
    var alerts: AlertService { get }
    func snapshot() -> Snapshot
    /// Nil if there is no such token.
    func tap(token: String) -> Tap?
    /// Nil if too many watches are open.
    func watchTraffic() -> TrafficWatch?

    // These may block: each call has a thread of its own. What they throw is shown to the operator.

    /// Writes get 503 from now on.
    func startDraining()
    /// Returns once all that was accepted is rolled up, and every changed window's row is in the spool.
    func flush() throws
    func reload() -> ReloadOutcome
    /// Reloads, and discards the data of an upstream that was removed from the configuration. Returns the
    /// number of pending points that were discarded.
    func forget(upstream: String) throws -> Int
}

public enum ReloadOutcome: Equatable, Sendable {
    case applied(needsRestart: [String])
    /// Nothing has changed.
    case refused(cause: String)
}
