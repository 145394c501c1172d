import WeirPlatform

/// How much room there is, who is using it, and who could give some up.
extension Spool {
    func usedBytes(_ state: State) -> Int { points.bytes + rows.bytes + state.sideBytes }

    func measureSideLogs(_ state: inout State) {
        state.sideBytes = state.upstreamLogs.reduce(0) {
            $0 + ($1.key.countsAgainstMaxSize ? $1.value.bytes : 0)
        }
    }

    func measureDisk() {
        guard let free = try? disk.freeBytes(at: directory) else { return }
        state.withLock { $0.freeBytes = free }
    }

    func isShortOfRoom(_ state: inout State) -> Bool {
        usedBytes(state) + state.wantedBytes > limits.writableBytes || state.freeBytes < limits.minFreeBytes
    }

    /// The oldest position of a main log that anybody needs.
    func need(of stream: Stream, in checkpoint: Checkpoint) -> Position {
        let upstreams =
            upstreamNeeds(of: stream, in: checkpoint).values.min() ?? checkpoint.tip(of: stream).end
        guard stream == .points else { return upstreams }
        return min(upstreams, rollupNeed(in: checkpoint, tip: checkpoint.points), checkpoint.keysSavedBefore)
    }

    /// A reader that has had all its points needs nothing, however far behind its cursor is.
    private func upstreamNeeds(of stream: Stream, in checkpoint: Checkpoint) -> [String: Position] {
        var needs: [String: Position] = [:]
        for (name, progress) in checkpoint.upstreams where checkpoint.isActive(name) {
            let (feed, tip) = (progress[stream], checkpoint.tip(of: stream).cursor(of: .upstream(name)))
            needs[name] = feed.unsettled.isEmpty && feed.cursor.total >= tip.total ? tip.position : feed.start
        }
        return needs
    }

    func rollupNeed(in checkpoint: Checkpoint, tip: Tip) -> Position {
        checkpoint.rollupCursor.total >= tip.cursor(of: .rollup).total
            ? tip.end : checkpoint.rollupCursor.position
    }

    /// The spool is filling, and a commit by the rollup would let some of it be freed.
    public var wantsSpace: Bool {
        state.withLock { state in
            guard usedBytes(state) > limits.maxBytes / 2 || isShortOfRoom(&state) else { return false }
            let now = snapshot(state)
            return points.bytes(before: upstreamsNeed(of: .points, in: now))
                > points.bytes(before: rollupNeed(in: now, tip: now.points))
        }
    }

    private func upstreamsNeed(of stream: Stream, in checkpoint: Checkpoint) -> Position {
        upstreamNeeds(of: stream, in: checkpoint).values.min() ?? checkpoint.tip(of: stream).end
    }

    /// What the logs will hold once the rollup and a checkpoint have caught up with the upstreams.
    private func bytesOnceFreed(_ state: State, _ now: Checkpoint) -> (all: Int, side: Int) {
        var side = 0
        for (upstream, progress) in now.upstreams {
            for (name, start, _) in progress.logs(of: upstream) where name.countsAgainstMaxSize {
                if let log = state.upstreamLogs[name] {
                    side += log.bytes - log.bytes(before: start.position)
                }
            }
        }
        let main = Stream.allCases.reduce(0) { sum, stream in
            sum + log(of: stream).bytes - log(of: stream).bytes(before: upstreamsNeed(of: stream, in: now))
        }
        return (main + side, side)
    }

    /// True if a write that does not fit now should fit in a moment. Clients give up after three seconds,
    /// so room that has not come in two is not counted on.
    func isRoomComingSoon(_ state: inout State) -> Bool {
        let now = snapshot(state)
        let isComing =
            bytesOnceFreed(state, now).all + state.wantedBytes <= limits.writableBytes
            || state.upstreams.contains { $0.dropsOldest && sacrifice(of: $0.name, state, now) != nil }
        state.shortOfRoomSince = isComing ? state.shortOfRoomSince ?? time.now : nil
        return state.shortOfRoomSince.map { time.now - $0 < .seconds(2) } ?? false
    }

    /// Lines that an upstream with `drop_oldest` is to give up.
    public enum Sacrifice: Equatable, Sendable {
        case main(Stream, before: Position)
        case side(id: Int, before: Position)
    }

    /// What `upstream` should drop next, or nil if there is room or dropping would make none.
    public func nextSacrifice(of upstream: String) -> Sacrifice? {
        state.withLock { state in
            let mightBeOver = usedBytes(state) + state.wantedBytes > limits.writableBytes
            guard mightBeOver || state.sideBytes > limits.maxBytes / 2 else { return nil }
            let now = snapshot(state)
            let bytes = bytesOnceFreed(state, now)
            if bytes.all + state.wantedBytes > limits.writableBytes {
                return sacrifice(of: upstream, state, now)
            }
            guard bytes.side > limits.maxBytes / 2 else { return nil }
            return oldestSide(of: upstream, .points, state, now)
                ?? oldestSide(of: upstream, .rows, state, now)
        }
    }

    private func sacrifice(of upstream: String, _ state: State, _ now: Checkpoint) -> Sacrifice? {
        for stream in Stream.allCases {
            if let side = oldestSide(of: upstream, stream, state, now) { return side }
            let needs = upstreamNeeds(of: stream, in: now)
            guard let own = needs[upstream], own < log(of: stream).syncedTip.end else { continue }
            // Only the oldest segment can be freed, and only if all who need it let it go. While raw
            // points wait for that, rows are not touched.
            let boundary = log(of: stream).endOfSegment(at: upstreamsNeed(of: stream, in: now))
            let isKept = state.upstreams.contains { !$0.dropsOldest && needs[$0.name] ?? boundary < boundary }
            return own < boundary && !isKept ? .main(stream, before: boundary) : nil
        }
        return nil
    }

    /// The first segment of the upstream's largest side log, so that a bucket's flood costs only itself.
    private func oldestSide(of upstream: String, _ stream: Stream, _ state: State, _ now: Checkpoint)
        -> Sacrifice?
    {
        let sides = (now.upstreams[upstream]?.sides ?? []).filter { $0.stream == stream }
        guard
            let side = sides.max(by: {
                $0.end.position - $0.cursor.position < $1.end.position - $1.cursor.position
            }),
            let log = state.upstreamLogs[.side(upstream: upstream, stream, id: side.id)]
        else { return nil }
        return .side(id: side.id, before: log.endOfSegment(at: side.cursor.position))
    }

    func measureGrowth(at instant: Instant) {
        state.withLock { state in
            let now = snapshot(state)
            let backlog = Stream.allCases.reduce(state.sideBytes) {
                $0 + (now.tip(of: $1).end - upstreamsNeed(of: $1, in: now))
            }
            state.growth.add(backlog, at: instant)
        }
    }
}

/// How fast the upstreams' backlog is growing, from a minute of samples.
struct GrowthEstimate {
    private static let leastSamples = 4
    private static let mostSamples = 60

    private var samples: [(bytes: Int, instant: Instant)] = []

    mutating func add(_ bytes: Int, at instant: Instant) {
        // A backlog that shrinks is being delivered, so the trend starts again.
        if let last = samples.last, bytes < last.bytes { samples = [] }
        samples = samples.suffix(Self.mostSamples - 1) + [(bytes, instant)]
    }

    var bytesPerSecond: Double? {
        // One sample can catch a batch on its way out; growth has to last.
        let rises = zip(samples, samples.dropFirst()).count { $0.bytes < $1.bytes }
        guard rises >= Self.leastSamples - 1, let first = samples.first, let last = samples.last else {
            return nil
        }
        return Double(last.bytes - first.bytes) / (last.instant - first.instant).inSeconds
    }
}
