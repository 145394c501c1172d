/// Where points wait in memory, between the thread that records them and the one that writes them.
///
/// Its lock is held only to copy a line in or to take the contents out, never across I/O.
final class Inbox: Sendable {
    /// Reached only when the disk stalls or fails.
    static let capacityBytes = 8 << 20
    /// Worth a write without waiting for more.
    static let writeBytes = 64 << 10
    private static let maxComplaints = 100

    enum Urgency { case soon, now }

    struct Contents {
        var lines = Lines()
        /// The user opted out: whatever was recorded before `lines` must go.
        var erasesQueue = false
        fileprivate var complaints: [Diagnostic] = []
        fileprivate var furtherInvalidPoints = 0
        fileprivate var overflowedPoints = 0

        var diagnostics: [Diagnostic] {
            let totals = [
                Diagnostic(.invalidPoint, points: furtherInvalidPoints, "more points could not be written"),
                Diagnostic(
                    .queueFull, points: overflowedPoints, "points came faster than the disk took them"),
            ]
            return complaints + totals.filter { $0.points > 0 }
        }
    }

    private struct State {
        var policy: WeirClient.Policy
        var contents = Contents()
        var stamps = Stamps()
        var isAnnounced = false
    }

    private let state: Locked<State>
    private let wallClock: WallClock

    init(policy: WeirClient.Policy, wallClock: @escaping WallClock) {
        state = Locked(State(policy: policy, contents: Contents(erasesQueue: !policy.isEnabled)))
        self.wallClock = wallClock
    }

    var policy: WeirClient.Policy {
        get { state.withLock { $0.policy } }
        set {
            state.withLock {
                $0.policy = newValue
                if !newValue.isEnabled { $0.contents = Contents(erasesQueue: true) }
            }
        }
    }

    /// Returns how soon the writer should come, unless it has been told already.
    func add(_ point: Point) -> Urgency? {
        let (policy, stamp) = state.withLock { ($0.policy, $0.stamps.next(now: wallClock())) }
        guard policy.isEnabled, policy.sampleRate >= 1 || Double.random(in: 0..<1) < policy.sampleRate
        else { return nil }
        let encoded = Result { try LineEncoder.encode(point, commonTags: policy.tags, stamp: stamp) }

        return state.withLock { state in
            guard state.policy.isEnabled else { return nil }
            let bytesBefore = state.contents.lines.text.count
            switch encoded {
            case .success(let line) where bytesBefore + line.count <= Self.capacityBytes:
                state.contents.lines.append(line[...])
            case .success:
                state.contents.overflowedPoints += 1
            case .failure(let error as InvalidPoint)
            where state.contents.complaints.count < Self.maxComplaints:
                let message = "a point of \(point.measurement.quoted) was dropped: \(error.reason)"
                state.contents.complaints.append(Diagnostic(.invalidPoint, points: 1, message))
            case .failure:
                state.contents.furtherInvalidPoints += 1
            }
            defer { state.isAnnounced = true }
            if bytesBefore < Self.writeBytes, state.contents.lines.text.count >= Self.writeBytes {
                return .now
            }
            return state.isAnnounced ? nil : .soon
        }
    }

    /// Empties the inbox. A writer that is stuck leaves the lines, so that their bound holds.
    func take(leavingLines: Bool) -> Contents {
        state.withLock { state in
            var taken = state.contents
            state.contents = Contents()
            state.isAnnounced = false
            if leavingLines, !taken.erasesQueue { swap(&taken.lines, &state.contents.lines) }
            return taken
        }
    }
}

/// Gives each point a time of its own, since InfluxDB keeps only one point for a series and a time.
struct Stamps {
    private var last: Int64 = 0

    mutating func next(now: Int64) -> Int64 {
        // A longer step back is the clock being set, which must be followed.
        let isSameTick = now <= last && now > last - 1_000_000
        last = isSameTick ? last + 1 : now
        return last
    }
}
