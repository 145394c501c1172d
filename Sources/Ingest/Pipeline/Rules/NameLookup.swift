import WeirLineProtocol

/// Finds configured names by their bytes, with no allocation and no `String`.
struct NameLookup {
    private struct Slot {
        var name = 0..<0
        var index: Int?
    }

    private var bytes: [UInt8] = []
    private var slots: [Slot]
    let isEmpty: Bool

    init(_ names: [String]) {
        isEmpty = names.isEmpty
        slots = Array(repeating: Slot(), count: 4 << (Int.bitWidth - names.count.leadingZeroBitCount))
        for (index, name) in names.enumerated() {
            let utf8 = Array(name.utf8)
            var slot = firstSlot(for: utf8.span)
            while slots[slot].index != nil { slot = (slot + 1) & (slots.count - 1) }
            slots[slot] = Slot(name: bytes.count..<bytes.count + utf8.count, index: index)
            bytes += utf8
        }
    }

    /// The position of `name` among those that the table was made from.
    @inline(always) func index(of name: Span<UInt8>) -> Int? {
        var slot = firstSlot(for: name)
        while let index = slots[slot].index {
            if bytes.span.holds(name, at: slots[slot].name) { return index }
            slot = (slot + 1) & (slots.count - 1)
        }
        return nil
    }

    /// Clients cannot add names, so a weak hash cannot be abused.
    @inline(always) private func firstSlot(for name: Span<UInt8>) -> Int {
        guard !name.isEmpty else { return 0 }
        let mixed =
            name.count &* 131 &+ Int(name[0]) &* 31 &+ Int(name[name.count &- 1]) &* 7
            &+ Int(name[name.count &* 3 / 4])
        return mixed & (slots.count &- 1)
    }
}
