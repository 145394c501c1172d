import Synchronization

/// A number of bytes that threads draw on without a lock.
public final class MemoryBudget: Sendable {
    public let limit: Int
    private let parent: MemoryBudget?
    private let taken = Atomic(0)

    /// What is drawn on a share is also drawn on the budget that it is `within`.
    public init(limit: Int, within parent: MemoryBudget? = nil) {
        self.limit = limit
        self.parent = parent
    }

    public var used: Int { taken.load(ordering: .relaxed) }

    fileprivate func take(_ bytes: Int) -> Bool {
        if taken.add(bytes, ordering: .relaxed).newValue <= limit, parent?.take(bytes) ?? true { return true }
        taken.subtract(bytes, ordering: .relaxed)
        return false
    }

    fileprivate func giveBack(_ bytes: Int) {
        taken.subtract(bytes, ordering: .relaxed)
        parent?.giveBack(bytes)
    }
}

/// The bytes that one holder has drawn. They go back when it goes.
public struct Reservation: ~Copyable, Sendable {
    public let budget: MemoryBudget
    public private(set) var bytes = 0

    public init(from budget: MemoryBudget) { self.budget = budget }

    deinit { if bytes > 0 { budget.giveBack(bytes) } }

    /// Returns false, and changes nothing, if the budget lacks the room.
    public mutating func grow(to wanted: Int) -> Bool {
        guard wanted > bytes else { return true }
        guard wanted <= budget.limit, budget.take(wanted - bytes) else { return false }
        bytes = wanted
        return true
    }

    public mutating func shrink(to wanted: Int) {
        guard wanted < bytes else { return }
        budget.giveBack(bytes - wanted)
        bytes = wanted
    }
}
