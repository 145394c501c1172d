import WeirAlerts
import WeirDelivery
import WeirIngest
import WeirRollup
import WeirSpool

/// The state of every part of the gateway, read at about the same moment.
public struct Snapshot: Sendable {
    public var ingest: IngestStatus
    public var spool: SpoolStatus
    public var rollup: RollupStatus
    public var upstreams: [UpstreamStatus]
    public var alerts = AlertsStatus.none
    public var lastReload: ReloadOutcome?

    public init(ingest: IngestStatus, spool: SpoolStatus, rollup: RollupStatus, upstreams: [UpstreamStatus]) {
        self.ingest = ingest
        self.spool = spool
        self.rollup = rollup
        self.upstreams = upstreams
    }
}
