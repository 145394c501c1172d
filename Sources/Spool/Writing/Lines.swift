import WeirCompression
import WeirPlatform

/// Finished lines, each ending in a newline.
public struct Lines: Sendable {
    /// Text of this size compresses well alone, and is not copied to join other text.
    static let selfSufficientBytes = 64 << 10
    /// Compressing this much takes about a millisecond. It is less than a section may hold, so text that is
    /// compressed early is never split, nor joined.
    private static let mostEarlyBytes = 512 << 10

    public var route: Route
    /// Empty once it is compressed, unless the rollup will read it.
    public private(set) var text: [UInt8]
    public private(set) var points: Int
    /// How many of them some rule takes.
    public private(set) var rollupPoints: Int
    public private(set) var hasUnsigned: Bool
    private var run: DeflateRun?

    public init(route: Route, text: [UInt8], points: Int, rollupPoints: Int, hasUnsigned: Bool) {
        self.route = route
        self.text = text
        self.points = points
        self.rollupPoints = rollupPoints
        self.hasUnsigned = hasUnsigned
    }

    public var textBytes: Int { run?.textBytes ?? text.count }

    /// Appends lines of the same route. Neither may be compressed. If it must grow, it makes room for `capacity`.
    public mutating func join(_ other: borrowing Lines, growingTo capacity: Int) {
        precondition(run == nil && other.run == nil)
        if text.count + other.text.count > text.capacity { text.reserveCapacity(capacity) }
        text += other.text
        points += other.points
        rollupPoints += other.rollupPoints
        if other.hasUnsigned { hasUnsigned = true }
    }

    /// Compresses text that will be a section by itself. Doing so where it was made finds it still in the
    /// CPU's cache, and shares the work among the loops.
    public mutating func compressEarly(with deflater: @autoclosure () -> Deflater) {
        guard (Self.selfSufficientBytes...Self.mostEarlyBytes).contains(text.count) else { return }
        run = compressed(with: deflater())
        if rollupPoints == 0 { text = [] }
    }

    func section(acceptedAt: Int64, with deflater: Deflater) -> Section {
        let isRolledUp = rollupPoints > 0
        return Section(
            bucket: route.bucket,
            consumers: route.upstreams.map(Consumer.upstream) + (isRolledUp ? [.rollup] : []),
            rules: route.rules, points: points, hasUnsigned: hasUnsigned, acceptedAt: acceptedAt,
            run: compressed(with: deflater), recentText: isRolledUp ? text : nil)
    }

    private func compressed(with deflater: Deflater) -> DeflateRun {
        run ?? deflater.compress(text.span)
    }
}
