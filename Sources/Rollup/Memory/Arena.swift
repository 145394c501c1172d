import Glibc

/// A growing list of plain values, with checked subscripts.
///
/// Unlike an `Array` it checks no uniqueness on a write, and it grows by `realloc`, which moves a large
/// block without ever holding two copies.
struct Arena<Element: BitwiseCopyable>: ~Copyable {
    private var start: UnsafeMutablePointer<Element>
    private var capacity: Int
    private(set) var count = 0

    init(capacity: Int = 4) {
        self.capacity = max(capacity, 1)
        start = Self.resize(nil, to: self.capacity)
    }

    init(repeating element: Element, count: Int) {
        self.init(capacity: count)
        append(repeating: element, count: count)
    }

    deinit { free(start) }

    /// Spare capacity is left out: until it is written to, it takes no memory.
    var usedBytes: Int { count &* MemoryLayout<Element>.stride }

    subscript(index: Int) -> Element {
        @inline(__always) _read {
            precondition(UInt(bitPattern: index) < UInt(bitPattern: count))
            yield start[index]
        }
        @inline(__always) _modify {
            precondition(UInt(bitPattern: index) < UInt(bitPattern: count))
            yield &start[index]
        }
    }

    var span: Span<Element> {
        @_lifetime(borrow self) @inline(__always) get {
            _overrideLifetime(Span(_unsafeStart: start, count: count), borrowing: self)
        }
    }

    /// Returns the new element's index.
    @discardableResult mutating func append(_ element: Element) -> Int {
        extend(by: 1).initialize(to: element)
        return count - 1
    }

    mutating func append(repeating element: Element, count: Int) {
        extend(by: count).initialize(repeating: element, count: count)
    }

    mutating func append(_ elements: Span<Element>) {
        let end = extend(by: elements.count)
        elements.withUnsafeBufferPointer {
            if let first = $0.baseAddress { end.initialize(from: first, count: $0.count) }
        }
    }

    private mutating func extend(by more: Int) -> UnsafeMutablePointer<Element> {
        precondition(more >= 0)
        if count + more > capacity {
            capacity = max(count + more, capacity * 2)
            start = Self.resize(start, to: capacity)
        }
        defer { count += more }
        return start + count
    }

    private static func resize(_ block: UnsafeMutableRawPointer?, to capacity: Int) -> UnsafeMutablePointer<
        Element
    > {
        guard let block = realloc(block, capacity * MemoryLayout<Element>.stride) else {
            fatalError("out of memory")
        }
        return block.bindMemory(to: Element.self, capacity: capacity)
    }
}
