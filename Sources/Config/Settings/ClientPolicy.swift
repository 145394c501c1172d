/// A token's `client_policy`: what the gateway asks of the apps that write with it.
public struct ClientPolicy: Equatable, Sendable {
    public var isEnabled: Bool
    /// The share of points to record, from 0 to 1.
    public var sampleRate: Double

    public init(isEnabled: Bool = true, sampleRate: Double = 1) {
        self.isEnabled = isEnabled
        self.sampleRate = sampleRate
    }

    /// The value of `Weir-Policy`.
    public var header: String { "enabled=\(isEnabled ? 1 : 0), sample_rate=\(sampleRate.plainDecimal)" }
}
