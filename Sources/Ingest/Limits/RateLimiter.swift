import WeirConfig
import WeirPlatform

/// What a write uses up. A negative part is a refund.
struct Cost: Equatable {
    var points: Int
    var bytes: Int
}

struct Rate: Equatable {
    let perSecond: Double
    let burst: Double

    init(perSecond: Double, burst: Double? = nil) {
        self.perSecond = perSecond
        self.burst = burst ?? perSecond * 10
    }
}

/// The rates that a token is held to.
struct RateLimits: Equatable {
    let points: Rate?
    let bytes: Rate?
    let clientPoints: Rate?

    /// Nil if the token has none.
    init?(_ token: Token) {
        points = token.pointsPerSecond.map { Rate(perSecond: $0, burst: token.burstPoints) }
        bytes = token.bytesPerSecond.map { Rate(perSecond: Double($0)) }
        clientPoints = token.clientPointsPerSecond.map { Rate(perSecond: $0) }
        if points == nil, bytes == nil, clientPoints == nil { return nil }
    }
}

/// A limit that has been overdrawn.
struct Debt: Equatable {
    /// The limit's key in the configuration.
    let limit: String
    let secondsToRepay: Double
}

/// One token's balances. A write is admitted whole while none of them is below zero, and may then
/// overdraw them, so a batch larger than the burst passes and is paid for by waiting.
///
/// The rates are handed in with each call, so a reload changes them and resets nothing.
struct RateLimiter {
    /// A token bucket that starts full.
    private struct Balance {
        private var amount = Double.infinity
        private var asOf = Instant(nanoseconds: 0)

        func amount(at now: Instant, _ rate: Rate) -> Double {
            // Loops read the clock before they take the lock, so `now` can be a little behind.
            let seconds = Double(max(0, now.nanoseconds - asOf.nanoseconds)) / 1e9
            return min(rate.burst, amount + seconds * rate.perSecond)
        }

        mutating func spend(_ cost: Int, at now: Instant, _ rate: Rate) {
            amount = amount(at: now, rate) - Double(cost)
            asOf = max(asOf, now)
        }
    }

    /// Addresses are kept in two generations of this size, and the older is forgotten when the newer is
    /// full. A forgotten address just starts again with a full burst.
    static let clientsPerGeneration = 24_000
    /// An address is charged one point for this many bytes. Otherwise it could keep its token in debt at no
    /// cost to itself, with bodies of comments or blank lines.
    private static let bytesPerClientPoint = 16 << 10

    private var points = Balance()
    private var bytes = Balance()
    // `Dictionary` hashes with a seed chosen at startup, so clients cannot pick addresses that collide.
    private var recentClients: [UInt64: Balance] = [:]
    private var earlierClients: [UInt64: Balance] = [:]

    var rememberedClients: Int { recentClients.count + earlierClients.count }

    /// The debt that takes longest to repay.
    func debt(of client: IPAddress, under limits: RateLimits, at now: Instant) -> Debt? {
        var longest: Debt?
        func consider(_ balance: @autoclosure () -> Balance, _ rate: Rate?, _ name: @autoclosure () -> String)
        {
            guard let rate else { return }
            let seconds = -balance().amount(at: now, rate) / rate.perSecond
            if seconds > longest?.secondsToRepay ?? 0 {
                longest = Debt(limit: name(), secondsToRepay: seconds)
            }
        }
        consider(points, limits.points, "points_per_second")
        consider(bytes, limits.bytes, "bytes_per_second")
        consider(balance(ofClient: Self.key(for: client)), limits.clientPoints, "client_points_per_second")
        return longest
    }

    /// Charges the cost, unless there is a debt, which it returns. So one client's refused writes cost
    /// the token's other clients nothing.
    mutating func admit(_ cost: Cost, from client: IPAddress, under limits: RateLimits, at now: Instant)
        -> Debt?
    {
        if let debt = debt(of: client, under: limits, at: now) { return debt }
        charge(cost, to: client, under: limits, at: now)
        return nil
    }

    /// As `admit`, for a write that has paid a deposit. Its own deposit never keeps it out, and stays paid
    /// if it is refused.
    mutating func admit(
        _ cost: Cost, replacing deposit: Cost, from client: IPAddress, under limits: RateLimits,
        at now: Instant
    ) -> Debt? {
        guard deposit != Cost(points: 0, bytes: 0) else {
            return admit(cost, from: client, under: limits, at: now)
        }
        charge(Cost(points: -deposit.points, bytes: -deposit.bytes), to: client, under: limits, at: now)
        let debt = debt(of: client, under: limits, at: now)
        charge(debt == nil ? cost : deposit, to: client, under: limits, at: now)
        return debt
    }

    mutating func charge(_ cost: Cost, to client: IPAddress, under limits: RateLimits, at now: Instant) {
        if let rate = limits.points { points.spend(cost.points, at: now, rate) }
        if let rate = limits.bytes { bytes.spend(cost.bytes, at: now, rate) }
        guard let rate = limits.clientPoints else { return }
        let key = Self.key(for: client)
        var balance = balance(ofClient: key)
        balance.spend(cost.points + cost.bytes / Self.bytesPerClientPoint, at: now, rate)
        recentClients[key] = balance
        if recentClients.count >= Self.clientsPerGeneration {
            (earlierClients, recentClients) = (recentClients, [:])
        }
    }

    private func balance(ofClient key: UInt64) -> Balance {
        recentClients[key] ?? earlierClients[key] ?? Balance()
    }

    /// An IPv6 subscriber has a whole /64 to choose addresses from.
    private static func key(for client: IPAddress) -> UInt64 {
        UInt64(truncatingIfNeeded: client.isVersion4 ? client.bits : client.bits >> 64)
    }
}
