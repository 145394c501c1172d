import WeirPlatform

/// Things that wait for a time, earliest first, in a binary heap. Equal times keep their order.
struct TimerHeap<Element> {
    private var entries: [(time: Instant, serial: Int, element: Element)] = []
    private var serial = 0

    var first: (time: Instant, element: Element)? { entries.first.map { ($0.time, $0.element) } }

    mutating func insert(_ element: Element, at time: Instant) {
        serial += 1
        entries.append((time, serial, element))
        var child = entries.count - 1
        while child > 0, case let parent = (child - 1) / 2, isEarlier(child, than: parent) {
            entries.swapAt(child, parent)
            child = parent
        }
    }

    mutating func removeFirst() {
        entries.swapAt(0, entries.count - 1)
        entries.removeLast()
        var parent = 0
        while case let left = 2 * parent + 1, left < entries.count {
            let child = left + 1 < entries.count && isEarlier(left + 1, than: left) ? left + 1 : left
            guard isEarlier(child, than: parent) else { return }
            entries.swapAt(child, parent)
            parent = child
        }
    }

    private func isEarlier(_ one: Int, than other: Int) -> Bool {
        (entries[one].time, entries[one].serial) < (entries[other].time, entries[other].serial)
    }
}
