import WeirHTTP
import WeirPlatform

/// Charges one write to its token's request memory and rate limits.
///
/// The number of points is not known until the body is decoded. So a write is admitted on its decoder's
/// estimate, and the difference is settled afterwards.
struct WriteQuota: ~Copyable {
    /// An allowance for the write's own bookkeeping.
    private static let overheadBytes = 1 << 10
    /// A key agreement costs the same for any body, and far more than a short write.
    private static let leastSealedCost = Cost(points: 10, bytes: 1 << 10)

    let client: IPAddress
    /// Nil for a token with no rate limit. A reload may change it before the write is admitted.
    var rates: RateLimits?
    private let account: TokenAccount
    private var memory: Reservation
    private var estimatedPoints = 0
    private var chargedBytes = 0
    /// What was paid before the body was opened. The write never costs less.
    private var deposit = Cost(points: 0, bytes: 0)

    init(of account: TokenAccount, rates: RateLimits?, client: IPAddress) {
        self.account = account
        self.rates = rates
        self.client = client
        memory = Reservation(from: account.memory)
    }

    // MARK: Memory

    /// Sets the memory that the write holds to `bytes`.
    mutating func hold(bytes: Int) throws(RequestError) {
        let needed = Self.overheadBytes + bytes
        guard !memory.grow(to: needed) else { return memory.shrink(to: needed) }
        // Asking for a retry would have the client repeat for ever what can never fit.
        throw needed > memory.budget.limit ? .exceedsMemoryShare(bytes: memory.budget.limit) : .outOfMemory
    }

    mutating func release(keepingBytes bytes: Int) { memory.shrink(to: Self.overheadBytes + bytes) }

    // MARK: Rate limits

    /// Throws if a limit is overdrawn. It charges nothing.
    func checkRateLimits(at now: Instant) throws(RequestError) {
        guard let rates else { return }
        let client = client
        if let debt = account.limiter.withLock({ $0.debt(of: client, under: rates, at: now) }) {
            throw .throttled(debt)
        }
    }

    /// Pays for opening a sealed body, whether or not it will open.
    mutating func admitSealed(bytes: Int, at now: Instant) throws(RequestError) {
        let least = Self.leastSealedCost
        try admit(Cost(points: least.points, bytes: max(bytes, least.bytes)), at: now)
        deposit = Cost(points: estimatedPoints, bytes: chargedBytes)
    }

    /// Checks and charges the limits in one step, so that writes on other loops see the debt at once.
    mutating func admit(_ estimate: Cost, at now: Instant) throws(RequestError) {
        guard let rates else { return }
        let (client, deposit) = (client, deposit)
        let cost = Cost(
            points: max(estimate.points, deposit.points), bytes: max(estimate.bytes, deposit.bytes))
        let debt = account.limiter.withLock {
            $0.admit(cost, replacing: deposit, from: client, under: rates, at: now)
        }
        if let debt { throw .throttled(debt) }
        (estimatedPoints, chargedBytes) = (cost.points, cost.bytes)
    }

    /// Each converted line repeats its labels, so a small body can stand for a great deal of text. A write
    /// pays for the larger of the two.
    mutating func charge(convertedBytes bytes: Int, at now: Instant) {
        guard bytes > chargedBytes else { return }
        charge(Cost(points: 0, bytes: bytes - chargedBytes), at: now)
        chargedBytes = bytes
    }

    /// Replaces the estimate with the number of points that the body really held.
    func settle(points: Int, at now: @autoclosure () -> Instant) {
        charge(Cost(points: max(points, deposit.points) - estimatedPoints, bytes: 0), at: now())
    }

    /// Charges a cost, whether or not a limit is overdrawn.
    func charge(_ cost: Cost, at now: @autoclosure () -> Instant) {
        guard let rates, cost != Cost(points: 0, bytes: 0) else { return }
        let (client, now) = (client, now())
        account.limiter.withLock { $0.charge(cost, to: client, under: rates, at: now) }
    }
}
