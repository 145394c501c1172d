import WeirPlatform

// Hash tables with open addressing, which only grow. Clients choose the keys, so all are seeded.

/// Maps the hashes of byte strings to numbers. Its owner stores the strings and compares them.
struct HashSlots: ~Copyable {
    struct Slot: BitwiseCopyable {
        var hash: UInt32 = 0
        var number = UInt32.max
    }

    private let seed: UInt64
    private var slots = Arena(repeating: Slot(), count: 8)
    private var count = 0

    init(seed: UInt64) { self.seed = seed }

    var usedBytes: Int { slots.usedBytes }

    @inline(always) func hash(_ key: Span<UInt8>, in scope: Int) -> UInt32 {
        UInt32(truncatingIfNeeded: hash64(key, seed: seed &+ UInt64(truncatingIfNeeded: scope)))
    }

    @inline(always) func prefetch(_ hash: UInt32) { slots.prefetch(Int(hash) & (slots.count &- 1)) }

    @inline(always) func first(withHash hash: UInt32, where isWanted: (Int) -> Bool) -> Int? {
        var index = Int(hash) & (slots.count &- 1)
        while slots[index].number != .max {
            if slots[index].hash == hash, isWanted(Int(slots[index].number)) {
                return Int(slots[index].number)
            }
            index = (index &+ 1) & (slots.count &- 1)
        }
        return nil
    }

    mutating func insert(_ number: Int, hash: UInt32) {
        Self.place(Slot(hash: hash, number: UInt32(number)), in: &slots)
        count += 1
        guard count * 2 > slots.count else { return }
        var larger = Arena(repeating: Slot(), count: slots.count * 2)
        for old in 0..<slots.count where slots[old].number != .max { Self.place(slots[old], in: &larger) }
        slots = larger
    }

    private static func place(_ slot: Slot, in slots: inout Arena<Slot>) {
        var index = Int(slot.hash) & (slots.count - 1)
        while slots[index].number != .max { index = (index + 1) & (slots.count - 1) }
        slots[index] = slot
    }
}

/// Numbers byte strings 0, 1, 2… as they are first seen. Equal strings in different scopes differ.
public struct Interner: ~Copyable {
    struct Entry: BitwiseCopyable {
        let start: UInt32
        let length: UInt32
        let scope: UInt32
    }

    private var slots: HashSlots
    private var entries = Arena<Entry>()
    private var bytes = Arena<UInt8>()

    public init(seed: UInt64) { slots = HashSlots(seed: seed) }

    var count: Int { entries.count }
    public var usedBytes: Int { slots.usedBytes &+ entries.usedBytes &+ bytes.usedBytes }

    @_lifetime(borrow self) @inline(always)
    func name(_ number: Int) -> Span<UInt8> {
        let entry = entries[number]
        let name = bytes.span.extracting(Int(entry.start)..<Int(entry.start) &+ Int(entry.length))
        return _overrideLifetime(name, borrowing: self)
    }

    func prefetchEntry(_ number: Int) { entries.prefetch(number) }

    func prefetchName(_ number: Int) {
        bytes.prefetch(Int(entries[number].start), count: min(Int(entries[number].length), 512))
    }

    func scope(_ number: Int) -> Int { Int(entries[number].scope) }

    public func number(of key: Span<UInt8>, in scope: Int) -> Int? {
        slots.first(withHash: slots.hash(key, in: scope)) {
            entries[$0].scope == scope && key.equals(name($0))
        }
    }

    /// The key must be new in its scope.
    @discardableResult public mutating func insert(_ key: Span<UInt8>, in scope: Int) -> Int {
        let number = entries.append(
            Entry(start: UInt32(bytes.count), length: UInt32(key.count), scope: UInt32(scope)))
        bytes.append(key)
        slots.insert(number, hash: slots.hash(key, in: scope))
        return number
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

    @inline(always) func value(of owner: Int, _ key: Int64) -> Int? {
        let slot = slots[Self.index(of: UInt32(truncatingIfNeeded: owner), key, in: slots, seed: seed)]
        return slot.value == .max ? nil : Int(slot.value)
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
    @inline(always)
    private static func index(of owner: UInt32, _ key: Int64, in slots: borrowing Arena<Slot>, seed: UInt64)
        -> Int
    {
        var index = hash(owner, key, seed: seed) & (slots.count &- 1)
        while slots[index].value != .max, slots[index].owner != owner || slots[index].key != key {
            index = (index &+ 1) & (slots.count &- 1)
        }
        return index
    }

    @inline(always) private static func hash(_ owner: UInt32, _ key: Int64, seed: UInt64) -> Int {
        Int(truncatingIfNeeded: mix(mix(UInt64(bitPattern: key) ^ seed) &+ UInt64(owner)))
    }

    @inline(always) private static func mix(_ value: UInt64) -> UInt64 {
        let product = value.multipliedFullWidth(by: 0x9E37_79B9_7F4A_7C15)
        return product.high ^ product.low
    }
}
