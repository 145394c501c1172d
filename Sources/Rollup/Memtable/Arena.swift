import CWeirMemory
import Glibc

/// A growing list of plain values, with checked subscripts.
///
/// Unlike an `Array` it checks no uniqueness on a write. A large one has a mapping of its own, so that
/// it grows without a second copy and goes back to the system when it is freed.
struct Arena<Element: BitwiseCopyable>: ~Copyable {
    private var start: UnsafeMutablePointer<Element>
    private var capacity: Int
    private(set) var count = 0

    init(capacity: Int = 4) {
        self.capacity = max(capacity, 1)
        start = RawMemory.allocate(self.capacity * Self.stride).bindMemory(
            to: Element.self, capacity: self.capacity)
    }

    init(repeating element: Element, count: Int) {
        self.init(capacity: count)
        append(repeating: element, count: count)
    }

    deinit { RawMemory.release(start, size: capacity * Self.stride) }

    private static var stride: Int { MemoryLayout<Element>.stride }

    /// Spare capacity is left out: until it is written to, it takes no memory.
    var usedBytes: Int { count &* Self.stride }

    subscript(index: Int) -> Element {
        @inline(always) _read {
            precondition(UInt(bitPattern: index) < UInt(bitPattern: count))
            yield start[index]
        }
        @inline(always) _modify {
            precondition(UInt(bitPattern: index) < UInt(bitPattern: count))
            yield &start[index]
        }
    }

    var span: Span<Element> {
        @_lifetime(borrow self) @inline(always) get {
            _overrideLifetime(Span(_unsafeStart: start, count: count), borrowing: self)
        }
    }

    /// Prefetches `count` elements from `index` on. They need not exist.
    @inline(always) func prefetch(_ index: Int, count: Int = 1) {
        prefetchBytes(from: Int(bitPattern: start) &+ index &* Self.stride, count: count &* Self.stride)
    }

    mutating func removeAll() { count = 0 }

    /// Returns the new element's index.
    @discardableResult @inline(always) mutating func append(_ element: Element) -> Int {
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

    @inline(always) private mutating func extend(by more: Int) -> UnsafeMutablePointer<Element> {
        precondition(more >= 0)
        if count + more > capacity { grow(to: max(count + more, capacity * 2)) }
        defer { count += more }
        return start + count
    }

    @inline(never) private mutating func grow(to larger: Int) {
        let block = RawMemory.resize(start, from: capacity * Self.stride, to: larger * Self.stride)
        (start, capacity) = (block.bindMemory(to: Element.self, capacity: larger), larger)
    }
}

// Bytes may hold records of several types. A value must be loaded as the type that it was stored as.
extension Arena<UInt8> {
    @inline(always) func load<Value: BitwiseCopyable>(at offset: Int) -> Value {
        address(offset, size: MemoryLayout<Value>.size).loadUnaligned(as: Value.self)
    }

    @inline(always) mutating func store<Value: BitwiseCopyable>(_ value: Value, at offset: Int) {
        address(offset, size: MemoryLayout<Value>.size).storeBytes(of: value, as: Value.self)
    }

    mutating func append<Value: BitwiseCopyable>(bytesOf value: Value) {
        UnsafeMutableRawPointer(extend(by: MemoryLayout<Value>.size)).storeBytes(of: value, as: Value.self)
    }

    @inline(always) private func address(_ offset: Int, size: Int) -> UnsafeMutableRawPointer {
        precondition(offset >= 0 && offset <= count &- size)
        return UnsafeMutableRawPointer(start + offset)
    }
}

extension Span where Element: BitwiseCopyable {
    /// As `Arena.prefetch`.
    @inline(always) public func prefetch(_ index: Int, count: Int) {
        let stride = MemoryLayout<Element>.stride
        withUnsafeBytes {
            prefetchBytes(from: Int(bitPattern: $0.baseAddress) &+ index &* stride, count: count &* stride)
        }
    }
}

/// The number of steps does not depend on the alignment, so the processor can predict it.
@inlinable @inline(always) func prefetchBytes(from address: Int, count: Int) {
    let cacheLine = 64
    var offset = 0
    while offset < count {
        weir_prefetch(UnsafeRawPointer(bitPattern: address &+ offset))
        offset &+= cacheLine
    }
    weir_prefetch(UnsafeRawPointer(bitPattern: address &+ count &- 1))
}

/// Allocates small blocks with `malloc`, and large ones with `mmap`.
private enum RawMemory {
    private static var mmapThreshold: Int { 256 << 10 }

    static func allocate(_ size: Int) -> UnsafeMutableRawPointer {
        if size < mmapThreshold { return checked(malloc(size)) }
        return checked(mmap(nil, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0))
    }

    static func resize(_ block: UnsafeMutableRawPointer, from size: Int, to larger: Int)
        -> UnsafeMutableRawPointer
    {
        if size >= mmapThreshold {
            let moved = checked(weir_remap(block, size, larger))
            // Reads are scattered, and with small pages most would miss the TLB as well as the cache.
            if larger >= 4 << 20 { madvise(moved, larger, MADV_HUGEPAGE) }
            return moved
        }
        let moved = allocate(larger)
        moved.copyMemory(from: block, byteCount: size)
        free(block)
        return moved
    }

    static func release(_ block: UnsafeMutableRawPointer, size: Int) {
        if size < mmapThreshold { free(block) } else { munmap(block, size) }
    }

    private static func checked(_ block: UnsafeMutableRawPointer?) -> UnsafeMutableRawPointer {
        guard let block, block != MAP_FAILED else { fatalError("out of memory") }
        return block
    }
}
