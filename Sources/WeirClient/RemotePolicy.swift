import Foundation

/// What the gateway asks of this app, in the header `Weir-Policy: enabled=1, sample_rate=0.1`.
struct RemotePolicy: Equatable, Sendable {
    var isEnabled = true
    var sampleRate = 1.0

    /// Such an app makes no upload whose answer could bring a new policy, so it has to ask.
    var recordsNothing: Bool { !isEnabled || sampleRate == 0 }

    var header: String { "enabled=\(isEnabled ? 1 : 0), sample_rate=\(sampleRate)" }
}

extension RemotePolicy {
    /// Nil if a value is not understood. A key that a later gateway adds is skipped.
    init?(header: String) {
        self.init()
        for member in header.split(separator: ",") {
            let parts = member.split(separator: "=", maxSplits: 1, omittingEmptySubsequences: false)
                .map { $0.trimmingCharacters(in: .whitespacesAndNewlines) }
            guard parts.count == 2 else { return nil }
            if parts[0] == "enabled" {
                guard ["0", "1"].contains(parts[1]) else { return nil }
                isEnabled = parts[1] == "1"
            } else if parts[0] == "sample_rate" {
                guard let rate = Double(parts[1]), (0...1).contains(rate) else { return nil }
                sampleRate = rate
            }
        }
    }
}
