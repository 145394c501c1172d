import Synchronization

/// A limit on memory, from which threads reserve bytes without a lock.
public final class MemoryBudget: Sendable {
    public let limit: Int
    private let parent: MemoryBudget?
    private let reserve: Int
    private let guaranteed = Atomic(0)
    private let taken = Atomic(0)

    /// Bytes that are reserved from this budget are also reserved from `parent`. The last `reserve` bytes of
    /// the limit go only to budgets within this one that are still inside their guarantee.
    public init(limit: Int, reserve: Int = 0, within parent: MemoryBudget? = nil) {
        (self.limit, self.reserve, self.parent) = (limit, reserve, parent)
    }

    public var used: Int { taken.load(ordering: .relaxed) }

    /// Gives this budget one of `count` equal parts of its parent's reserve, which no other can use up.
    public func guaranteeShare(among count: Int) {
        guaranteed.store((parent?.reserve ?? 0) / max(count, 1), ordering: .relaxed)
    }

    fileprivate func take(_ bytes: Int, mayUseReserve: Bool = false) -> Bool {
        let total = taken.add(bytes, ordering: .relaxed).newValue
        if total <= (mayUseReserve ? limit : limit - reserve),
            parent?.take(bytes, mayUseReserve: total <= guaranteed.load(ordering: .relaxed)) ?? true
        {
            return true
        }
        taken.subtract(bytes, ordering: .relaxed)
        return false
    }

    fileprivate func release(_ bytes: Int) {
        taken.subtract(bytes, ordering: .relaxed)
        parent?.release(bytes)
    }
}

/// Bytes reserved from a budget. They are released when the reservation is destroyed.
public struct Reservation: ~Copyable, Sendable {
    public let budget: MemoryBudget
    public private(set) var bytes = 0

    public init(from budget: MemoryBudget) { self.budget = budget }

    deinit { if bytes > 0 { budget.release(bytes) } }

    /// Returns false, and changes nothing, if the budget lacks the room.
    public mutating func grow(to wanted: Int) -> Bool {
        guard wanted > bytes else { return true }
        guard wanted <= budget.limit, budget.take(wanted - bytes) else { return false }
        bytes = wanted
        return true
    }

    public mutating func shrink(to wanted: Int) {
        guard wanted < bytes else { return }
        budget.release(bytes - wanted)
        bytes = wanted
    }
}
