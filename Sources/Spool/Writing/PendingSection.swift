import WeirCompression
import WeirLineProtocol
import WeirPlatform

/// Lines on their way to becoming a section of a record.
///
/// All joining, splitting and compressing of lines happens here, and so every size that shapes a section
/// is here too. An HTTP loop does what it can while the text is in its CPU's cache (`coalesce` and
/// `compressEarly`), and the spool's writer does the rest (`split`, `join` and `section`). Either may be
/// skipped or refused without harm: it only changes how well the lines compress.
public struct PendingSection: Sendable {
    private enum Content {
        case text([UInt8])
        /// The text is kept only if the rollup or the alerts will read it.
        case compressed(DeflateRun, text: [UInt8]?)
    }

    /// Copying a write up to this size costs a loop less than submitting it separately.
    private static let maxShortWriteBytes = 16 << 10
    /// Text of this size compresses well alone, so the writer does not copy it to join other text.
    private static let standaloneBytes = 64 << 10
    /// Beyond this, coalesced writes compress no better and no longer fit the CPU's cache.
    private static let maxCoalescedBytes = 256 << 10
    /// Compressing this much holds a loop for about a millisecond.
    private static let maxEarlyCompressionBytes = 512 << 10
    /// An upstream's batch is made of whole sections, so they are kept well under a batch's usual size.
    static let targetBytes = 1 << 20

    public private(set) var route: Route
    public private(set) var points: Int
    /// How many of the points a rollup rule takes.
    public private(set) var rollupPoints: Int
    public private(set) var hasUnsigned: Bool
    private var content: Content

    public init(_ lines: consuming Lines) {
        route = lines.route
        (points, rollupPoints, hasUnsigned) = (lines.points, lines.rollupPoints, lines.hasUnsigned)
        content = .text(lines.text)
    }

    /// The size of the lines before compression.
    public var textBytes: Int {
        switch content {
        case .text(let text): text.count
        case .compressed(let run, _): run.textBytes
        }
    }

    /// Nil once the lines are compressed, unless the rollup or the alerts will read them.
    public var text: [UInt8]? {
        switch content {
        case .text(let text): text
        case .compressed(_, let text): text
        }
    }

    private var isReadAsText: Bool { rollupPoints > 0 || route.isWatched }

    // MARK: On an HTTP loop

    /// Whether these are few enough lines to be worth coalescing with another write's.
    public var isShort: Bool { textBytes <= Self.maxShortWriteBytes }

    /// Appends a short write. Returns false, and changes nothing, if it does not belong here or the two
    /// would pass `maxBytes`. `typicalBytes` is what recent writes were coalesced to, and sizes the buffer.
    public mutating func coalesce(_ other: borrowing PendingSection, maxBytes: Int, typicalBytes: Int) -> Bool
    {
        let (needed, limit) = (textBytes + other.textBytes, min(maxBytes, Self.maxCoalescedBytes))
        guard needed <= limit, hasUnsigned == other.hasUnsigned else { return false }
        return append(other, capacity: min(max(needed, typicalBytes) * 4, limit))
    }

    /// Compresses text that will be a section by itself. Doing so on the loop that made it shares the work
    /// among the loops.
    public mutating func compressEarly(with deflater: @autoclosure () -> Deflater) {
        guard case .text(let text) = content,
            (Self.standaloneBytes...Self.maxEarlyCompressionBytes).contains(text.count)
        else { return }
        content = .compressed(deflater().compress(text.span), text: isReadAsText ? text : nil)
    }

    // MARK: On the spool's writer

    /// The same lines for no consumer that counts them: the rollup, the alerts or a hub. Nil if that leaves none.
    func uncounted(hubs: [String]) -> PendingSection? {
        var lines = self
        lines.route.upstreams.removeAll(where: hubs.contains)
        guard !lines.route.upstreams.isEmpty else { return nil }
        // With another route, they cannot join a section that the rollup or the alerts read.
        (lines.route.rules, lines.route.isWatched, lines.rollupPoints) = (.unruled, false, 0)
        return lines
    }

    /// Calls `body` with these lines, cut into pieces of about `targetBytes` if they are larger.
    func split(_ body: (PendingSection) -> Void) {
        guard case .text(let text) = content, text.count > Self.targetBytes else { return body(self) }
        var (start, end, points) = (0, 0, 0)
        while end < text.count {
            end = endOfFinishedLine(in: text.span, from: end)
            points += 1
            guard end - start >= Self.targetBytes || end == text.count else { continue }
            // A section records only whether it may hold points for the rollup, so an upper bound will do.
            let lines = Lines(
                route: route, text: Array(text[start..<end]), points: points,
                rollupPoints: min(rollupPoints, points), hasUnsigned: hasUnsigned)
            body(PendingSection(lines))
            (start, points) = (end, 0)
        }
    }

    /// Appends `other` if both are too small to compress well alone, and returns whether it did.
    /// `expectedBytes` is how much text may still be appended, and sizes the buffer.
    mutating func join(_ other: borrowing PendingSection, expectedBytes: Int) -> Bool {
        guard max(textBytes, other.textBytes) < Self.standaloneBytes else { return false }
        let capacity = expectedBytes > 0 ? min(textBytes + expectedBytes, 2 * Self.standaloneBytes) : 0
        return append(other, capacity: capacity)
    }

    func section(acceptedAt: Int64, with deflater: Deflater) -> Section {
        let run =
            switch content {
            case .text(let text): deflater.compress(text.span)
            case .compressed(let run, _): run
            }
        var consumers = route.upstreams.map(Consumer.upstream)
        if rollupPoints > 0 { consumers.append(.rollup) }
        if route.isWatched { consumers.append(.alerts) }
        return Section(
            bucket: route.bucket, token: route.token, consumers: consumers,
            rules: route.rules, points: points, hasUnsigned: hasUnsigned, acceptedAt: acceptedAt,
            run: run, recentText: isReadAsText ? text : nil)
    }

    /// False, and nothing changes, if the routes differ or either is compressed.
    private mutating func append(_ other: borrowing PendingSection, capacity: Int) -> Bool {
        guard route == other.route, case .text(let added) = other.content, case .text(var text) = content
        else { return false }
        // With a second reference to the buffer, each append would copy all of it.
        content = .text([])
        if text.count + added.count > text.capacity { text.reserveCapacity(capacity) }
        text += added
        content = .text(text)
        points += other.points
        rollupPoints += other.rollupPoints
        if other.hasUnsigned { hasUnsigned = true }
        return true
    }
}
