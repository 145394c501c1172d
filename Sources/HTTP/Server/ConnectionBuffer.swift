import WeirPlatform

/// The memory that connections may buffer between events: incomplete request heads, pipelined requests,
/// unsent responses and TLS handshakes.
///
/// A client can cause all of these without a token, so together they get only half of the server's budget.
/// Small buffers have a share of their own, so that clients with large buffers cannot make weir refuse an
/// ordinary head that arrives in two packets.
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

    fileprivate func budget(forBuffering bytes: Int) -> MemoryBudget {
        bytes <= Self.smallBytes ? small : large
    }
}

/// A queue of bytes that counts against `ConnectionMemory`. It takes no memory while it is empty.
struct ConnectionBuffer: ~Copyable {
    /// What is still queued starts at `start`.
    private(set) var storage: [UInt8] = []
    private(set) var start = 0
    private var reservation: Reservation?

    var isEmpty: Bool { storage.isEmpty }

    /// Returns false, and adds nothing, if the memory for it is used up.
    mutating func append(_ bytes: Span<UInt8>, chargedTo memory: ConnectionMemory) -> Bool {
        let total = storage.count - start + bytes.count
        let budget = memory.budget(forBuffering: total)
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
