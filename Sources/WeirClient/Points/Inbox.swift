/// Where points wait in memory, between the thread that records them and the one that writes them.
///
/// The first few wait as they are, so that an app which records now and then does not pay for encoding.
/// In a burst the callers encode, which keeps them from outrunning the writer and keeps the backlog small.
/// The lock is never held across encoding or I/O.
final class Inbox: Sendable {
    /// Reached only when the disk stalls or fails.
    private static let capacityBytes = 8 << 20
    /// Worth a write without waiting for more.
    private static let writeBytes = 64 << 10
    private static let maxUnencoded = 128
    private static let maxInvalidPointReports = 100

    enum Urgency { case soon, now }

    struct Contents {
        var lines = EncodedLines()
        /// The user opted out: whatever was recorded before `lines` must be deleted.
        var erasesQueue = false
        private var invalidPoints: [Diagnostic] = []
        private var furtherInvalidPoints = 0
        private var overflowedPoints = 0

        var diagnostics: [Diagnostic] {
            let totals = [
                Diagnostic(.invalidPoint, points: furtherInvalidPoints, "more points could not be written"),
                Diagnostic(
                    .queueFull, points: overflowedPoints, "points came faster than the disk took them"),
            ]
            return invalidPoints + totals.filter { $0.points > 0 }
        }

        fileprivate mutating func add(_ encoded: Result<[UInt8], InvalidPoint>, of point: Point) {
            switch encoded {
            case .success(let line) where lines.text.count + line.count <= capacityBytes:
                lines.append(line[...])
            case .success:
                overflowedPoints += 1
            case .failure(let error) where invalidPoints.count < maxInvalidPointReports:
                let message = "a point of \(point.measurement.quoted) was dropped: \(error.reason)"
                invalidPoints.append(Diagnostic(.invalidPoint, points: 1, message))
            case .failure:
                furtherInvalidPoints += 1
            }
        }
    }

    private struct Entry {
        let point: Point
        let commonTags: [String: String]
        let stamp: Int64

        var encoded: Result<[UInt8], InvalidPoint> {
            Result { () throws(InvalidPoint) in
                try LineEncoder.encode(point, commonTags: commonTags, stamp: stamp)
            }
        }
    }

    private struct State {
        var policy: WeirClient.Policy
        var remotePolicy = RemotePolicy()
        /// Older than any of `contents.lines`.
        var unencoded: [Entry] = []
        var contents = Contents()
        var timestamps = UniqueTimestamps()
        var isWriterNotified = false

        /// By the stricter of the two policies.
        var sampleRate: Double {
            policy.isEnabled && remotePolicy.isEnabled ? min(policy.sampleRate, remotePolicy.sampleRate) : 0
        }

        mutating func notifyWriter() -> Urgency? {
            defer { isWriterNotified = true }
            return isWriterNotified ? nil : .soon
        }

        mutating func adopt(_ policy: WeirClient.Policy) {
            self.policy = policy
            guard !policy.isEnabled else { return }
            unencoded = []
            contents = Contents()
            contents.erasesQueue = true
        }
    }

    private let state: Locked<State>
    private let wallClock: WallClock

    init(policy: WeirClient.Policy, wallClock: @escaping WallClock) {
        state = Locked(State(policy: policy))
        self.wallClock = wallClock
        self.policy = policy
    }

    var policy: WeirClient.Policy {
        get { state.withLock { $0.policy } }
        set { state.withLock { $0.adopt(newValue) } }
    }

    var isRecording: Bool { state.withLock { $0.sampleRate > 0 } }

    func follow(_ remotePolicy: RemotePolicy) { state.withLock { $0.remotePolicy = remotePolicy } }

    /// For the policy of an earlier launch, which also covers what was recorded while it was being read.
    func followFromStart(_ remotePolicy: RemotePolicy) {
        state.withLock { state in
            let before = state.sampleRate
            state.remotePolicy = remotePolicy
            let share = state.sampleRate / before
            guard share < 1 else { return }
            state.unencoded.removeAll { _ in !isSampled(at: share) }
            state.contents.lines = EncodedLines(state.contents.lines.filter { _ in isSampled(at: share) })
        }
    }

    /// Returns how soon the writer should run, or nil if it has been notified already.
    func add(_ point: Point) -> Urgency? {
        let (toEncode, urgency): (Entry?, Urgency?) = state.withLock { state in
            guard isSampled(at: state.sampleRate) else { return (nil, nil) }
            let stamp = state.timestamps.next(now: wallClock())
            let entry = Entry(point: point, commonTags: state.policy.tags, stamp: stamp)
            guard state.unencoded.count < Self.maxUnencoded, state.contents.lines.isEmpty else {
                return (entry, nil)
            }
            state.unencoded.append(entry)
            return (nil, state.notifyWriter())
        }
        guard let encoded = toEncode?.encoded else { return urgency }

        return state.withLock { state in
            guard state.sampleRate > 0 else { return nil }
            let wasSmall = state.contents.lines.text.count < Self.writeBytes
            state.contents.add(encoded, of: point)
            return wasSmall && state.contents.lines.text.count >= Self.writeBytes
                ? .now : state.notifyWriter()
        }
    }

    /// Empties the inbox. While the disk fails, the points stay here, where `capacityBytes` limits them.
    func take(leavingPoints: Bool) -> Contents {
        let (unencoded, contents) = state.withLock { state in
            var taken = (unencoded: [Entry](), contents: Contents())
            swap(&taken.contents, &state.contents)
            if leavingPoints, !taken.contents.erasesQueue {
                swap(&taken.contents.lines, &state.contents.lines)
            } else {
                swap(&taken.unencoded, &state.unencoded)
            }
            state.isWriterNotified = false
            return taken
        }
        var taken = contents
        taken.lines = EncodedLines()
        for entry in unencoded { taken.add(entry.encoded, of: entry.point) }
        for line in contents.lines { taken.lines.append(line) }
        return taken
    }
}

private func isSampled(at rate: Double) -> Bool { rate >= 1 || Double.random(in: 0..<1) < rate }

/// Gives each point a time of its own, since InfluxDB keeps only one point for a series and a time.
struct UniqueTimestamps {
    private var last: Int64 = 0

    mutating func next(now: Int64) -> Int64 {
        // A longer step back is the clock being set, which must be followed.
        let isSameTick = now <= last && now > last - 1_000_000
        last = isSameTick ? last + 1 : now
        return last
    }
}
