import WeirPlatform

/// How fast the upstreams' backlog is growing, from a minute of samples.
struct GrowthEstimate {
    private static let minSamples = 4
    private static let maxSamples = 60

    private var samples: [(bytes: Int, instant: Instant)] = []

    mutating func add(_ bytes: Int, at instant: Instant) {
        // A backlog that shrinks is being delivered, so the trend starts again.
        if let last = samples.last, bytes < last.bytes { samples = [] }
        samples = samples.suffix(Self.maxSamples - 1) + [(bytes, instant)]
    }

    var bytesPerSecond: Double? {
        // One sample can catch a batch on its way out; growth has to last.
        let rises = zip(samples, samples.dropFirst()).count { $0.bytes < $1.bytes }
        guard rises >= Self.minSamples - 1, let first = samples.first, let last = samples.last else {
            return nil
        }
        return Double(last.bytes - first.bytes) / (last.instant - first.instant).inSeconds
    }
}
