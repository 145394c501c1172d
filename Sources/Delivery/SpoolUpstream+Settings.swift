import WeirConfig
import WeirSpool

extension SpoolUpstream {
    public init(_ upstream: Upstream) {
        self.init(name: upstream.name, dropsOldest: upstream.whenFull == .dropOldest) {
            upstream.takes(.rollups, of: $0)
        }
    }
}
