import LineProtocol
import Platform

// Two hash tables with open addressing, which only grow. Clients choose the keys, so both are seeded.

/// Numbers byte strings 0, 1, 2… as they are first seen. Equal strings in different scopes differ.
struct NameTable: ~Copyable {
    struct Slot: BitwiseCopyable {
        var hash: UInt32 = 0
        var number = UInt32.max
    }

    struct Entry: BitwiseCopyable {
        let start: Int
        let length: UInt32
        let scope: UInt32
    }

    private let seed: UInt64
    private var slots = Arena(repeating: Slot(), count: 8)
    private var entries = Arena<Entry>()
    private var bytes = Arena<UInt8>()

    init(seed: UInt64) { self.seed = seed }

    var count: Int { entries.count }
    var usedBytes: Int { slots.usedBytes &+ entries.usedBytes &+ bytes.usedBytes }

    @_lifetime(borrow self) @inline(__always)
    func name(_ number: Int) -> Span<UInt8> {
        let entry = entries[number]
        let name = bytes.span.extracting(entry.start..<entry.start &+ Int(entry.length))
        return _overrideLifetime(name, borrowing: self)
    }

    func scope(_ number: Int) -> Int { Int(entries[number].scope) }

    func number(of key: Span<UInt8>, in scope: Int) -> Int? {
        number(of: key, in: scope, hash: hash(key, in: scope))
    }

    // A look-up reads a slot, an entry and the bytes. Each of these three needs the one before it done.

    @inline(__always) func prefetchSlot(hash: UInt32) { slots.prefetch(Int(hash) & (slots.count &- 1)) }

    /// Returns the number that the key most likely has.
    @inline(__always) func prefetchEntry(hash: UInt32) -> Int? {
        var index = Int(hash) & (slots.count &- 1)
        while slots[index].number != .max {
            if slots[index].hash == hash {
                entries.prefetch(Int(slots[index].number))
                return Int(slots[index].number)
            }
            index = (index &+ 1) & (slots.count &- 1)
        }
        return nil
    }

    @inline(__always) func prefetchName(_ number: Int) {
        bytes.prefetch(entries[number].start, count: min(Int(entries[number].length), 512))
    }

    @inline(__always) func number(of key: Span<UInt8>, in scope: Int, hash: UInt32) -> Int? {
        var index = Int(hash) & (slots.count &- 1)
        while slots[index].number != .max {
            let number = Int(slots[index].number)
            if slots[index].hash == hash, entries[number].scope == scope,
                key.holds(name(number), at: key.indices)
            {
                return number
            }
            index = (index &+ 1) & (slots.count &- 1)
        }
        return nil
    }

    /// The key must be new in its scope.
    @discardableResult mutating func insert(_ key: Span<UInt8>, in scope: Int) -> Int {
        let number = entries.append(
            Entry(start: bytes.count, length: UInt32(key.count), scope: UInt32(scope)))
        bytes.append(key)
        Self.place(Slot(hash: hash(key, in: scope), number: UInt32(number)), in: &slots)
        guard entries.count * 2 > slots.count else { return number }
        var larger = Arena(repeating: Slot(), count: slots.count * 2)
        for old in 0..<slots.count where slots[old].number != .max { Self.place(slots[old], in: &larger) }
        slots = larger
        return number
    }

    @inline(__always) func hash(_ key: Span<UInt8>, in scope: Int) -> UInt32 {
        UInt32(truncatingIfNeeded: hash64(key, seed: seed &+ UInt64(truncatingIfNeeded: scope)))
    }

    private static func place(_ slot: Slot, in slots: inout Arena<Slot>) {
        var index = Int(slot.hash) & (slots.count - 1)
        while slots[index].number != .max { index = (index + 1) & (slots.count - 1) }
        slots[index] = slot
    }
}

/// Maps an owner's number and a key to another number.
struct PairTable: ~Copyable {
    struct Slot: BitwiseCopyable {
        var key: Int64 = 0
        var owner: UInt32 = 0
        var value = UInt32.max
    }

    private let seed: UInt64
    private var slots = Arena(repeating: Slot(), count: 8)
    private var count = 0

    init(seed: UInt64) { self.seed = seed }

    var usedBytes: Int { slots.usedBytes }

    @inline(__always) func value(of owner: Int, _ key: Int64) -> Int? {
        let slot = slots[Self.index(of: UInt32(truncatingIfNeeded: owner), key, in: slots, seed: seed)]
        return slot.value == .max ? nil : Int(slot.value)
    }

    @inline(__always) func prefetch(_ owner: Int, _ key: Int64) {
        slots.prefetch(
            Self.hash(UInt32(truncatingIfNeeded: owner), key, seed: seed) & (slots.count &- 1), count: 2)
    }

    /// The pair must be new.
    mutating func insert(_ value: Int, of owner: Int, _ key: Int64) {
        let slot = Slot(key: key, owner: UInt32(owner), value: UInt32(value))
        slots[Self.index(of: slot.owner, key, in: slots, seed: seed)] = slot
        count += 1
        guard count * 8 > slots.count * 5 else { return }
        var larger = Arena(repeating: Slot(), count: slots.count * 2)
        for old in 0..<slots.count where slots[old].value != .max {
            larger[Self.index(of: slots[old].owner, slots[old].key, in: larger, seed: seed)] = slots[old]
        }
        slots = larger
    }

    /// Where the pair is, or would go.
    @inline(__always)
    private static func index(of owner: UInt32, _ key: Int64, in slots: borrowing Arena<Slot>, seed: UInt64)
        -> Int
    {
        var index = hash(owner, key, seed: seed) & (slots.count &- 1)
        while slots[index].value != .max, slots[index].owner != owner || slots[index].key != key {
            index = (index &+ 1) & (slots.count &- 1)
        }
        return index
    }

    @inline(__always) private static func hash(_ owner: UInt32, _ key: Int64, seed: UInt64) -> Int {
        Int(truncatingIfNeeded: mix(mix(UInt64(bitPattern: key) ^ seed) &+ UInt64(owner)))
    }

    @inline(__always) private static func mix(_ value: UInt64) -> UInt64 {
        let product = value.multipliedFullWidth(by: 0x9E37_79B9_7F4A_7C15)
        return product.high ^ product.low
    }
}
