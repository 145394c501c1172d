import WeirPlatform

/// The memory for what connections hold between events: unfinished heads, pipelined requests and unsent
/// answers. Nobody has shown a token for it, so it gets less than the half that one token leaves. Small
/// holdings have a share of their own, so that hoarders cannot fail a head that came in two packets.
struct ConnectionMemory {
    private static let smallBytes = 2 << 10

    private let small: MemoryBudget
    private let large: MemoryBudget
    let handshakes: MemoryBudget

    init(within budget: MemoryBudget) {
        small = MemoryBudget(limit: budget.limit / 4, within: budget)
        large = MemoryBudget(limit: budget.limit / 8, within: budget)
        handshakes = MemoryBudget(limit: max(budget.limit / 8, Handshakes.bytesEach), within: budget)
    }

    fileprivate func budget(forHolding bytes: Int) -> MemoryBudget {
        bytes <= Self.smallBytes ? small : large
    }
}

/// A queue of bytes that is charged for, and that takes no memory while it is empty.
struct HeldBytes: ~Copyable {
    /// What is still queued starts at `start`.
    private(set) var storage: [UInt8] = []
    private(set) var start = 0
    private var reservation: Reservation?

    var isEmpty: Bool { storage.isEmpty }

    /// Returns false, and adds nothing, if the memory for it is used up.
    mutating func append(_ bytes: Span<UInt8>, chargedTo memory: ConnectionMemory) -> Bool {
        let total = storage.count - start + bytes.count
        let budget = memory.budget(forHolding: total)
        if start == 0, reservation?.budget === budget {
            guard reservation?.grow(to: total) == true else { return false }
        } else {
            var replacement = Reservation(from: budget)
            guard replacement.grow(to: total) else { return false }
            reservation = consume replacement
            (storage, start) = (Array(storage[start...]), 0)
        }
        storage.append(bytes)
        return true
    }

    mutating func removeFirst(_ count: Int) {
        start += count
        if start == storage.count { removeAll() }
    }

    mutating func removeAll() {
        (storage, start) = ([], 0)
        reservation = nil
    }
}
