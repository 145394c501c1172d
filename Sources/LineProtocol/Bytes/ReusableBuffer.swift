/// A growing list that is filled again for each line.
///
/// It has one owner, so an append is a comparison and a store, where `Array` would also check that its
/// storage is not shared.
public struct ReusableBuffer<Element: BitwiseCopyable>: ~Copyable {
    @usableFromInline var storage: UnsafeMutablePointer<Element>
    @usableFromInline var capacity = 16
    @usableFromInline var used = 0

    @inlinable public init() { storage = .allocate(capacity: capacity) }
    @inlinable deinit { storage.deallocate() }

    @inlinable public var count: Int { used }
    @inlinable public var isEmpty: Bool { used == 0 }
    @inlinable public var indices: Range<Int> { Range(uncheckedBounds: (0, used)) }

    @inlinable public var span: Span<Element> {
        @_lifetime(borrow self) borrowing get {
            _overrideLifetime(Span(_unsafeStart: storage, count: used), borrowing: self)
        }
    }

    @inlinable public subscript(index: Int) -> Element {
        get {
            precondition(UInt(bitPattern: index) < UInt(bitPattern: used))
            return storage[index]
        }
        set {
            precondition(UInt(bitPattern: index) < UInt(bitPattern: used))
            storage[index] = newValue
        }
    }

    @inlinable @inline(__always) public mutating func append(_ element: Element) {
        makeRoom(for: 1)
        (storage + used).initialize(to: element)
        used &+= 1
    }

    @inlinable @inline(__always) public mutating func append(_ elements: Span<Element>) {
        makeRoom(for: elements.count)
        let end = storage + used
        elements.withUnsafeBufferPointer {
            if let first = $0.baseAddress { end.initialize(from: first, count: $0.count) }
        }
        used &+= elements.count
    }

    @inlinable @inline(__always) public mutating func append(_ elements: [Element]) { append(elements.span) }

    /// Makes room once, so that a loop of appends in `body` keeps its state in registers.
    @inline(always) mutating func append<Result>(
        atMost count: Int, _ body: (inout OutputSpan<Element>) -> Result
    ) -> Result {
        makeRoom(for: count)
        let room = UnsafeMutableBufferPointer(start: storage + used, count: count)
        var output = OutputSpan(buffer: room, initializedCount: 0)
        let result = body(&output)
        used &+= output.finalize(for: room)
        return result
    }

    /// Keeps the first `count` elements.
    @inlinable public mutating func truncate(to count: Int) { used = max(0, min(used, count)) }

    @inlinable public mutating func removeAll() { used = 0 }

    /// Empties the buffer, and gives back what one unusual line made it take.
    @inlinable public mutating func removeAll(keepingAtMostBytes limit: Int) {
        used = 0
        if capacity * MemoryLayout<Element>.stride > limit { reallocate(capacity: 16) }
    }

    @inlinable @inline(always) mutating func makeRoom(for more: Int) {
        if _slowPath(more > capacity &- used) { reallocate(capacity: max(capacity * 2, used + more)) }
    }

    @inlinable @inline(never) mutating func reallocate(capacity: Int) {
        let larger = UnsafeMutablePointer<Element>.allocate(capacity: capacity)
        larger.initialize(from: storage, count: used)
        storage.deallocate()
        storage = larger
        self.capacity = capacity
    }
}

/// Where finished lines are put together.
public typealias LineBuffer = ReusableBuffer<UInt8>

extension ReusableBuffer<UInt8> {
    /// Appends `text`, fewer than sixteen zeros, and one more byte.
    @inline(always) mutating func append(_ text: Span<UInt8>, zeros: Int, then last: UInt8) {
        precondition(zeros >= 0 && zeros < 16)
        makeRoom(for: text.count &+ 16)
        let (start, end) = (storage + used, storage + used + text.count)
        used &+= text.count &+ zeros &+ 1
        UnsafeMutableRawPointer(end).storeBytes(of: SIMD16(repeating: ASCII.zero), as: SIMD16<UInt8>.self)
        end[zeros] = last
        text.withUnsafeBufferPointer {
            if let first = $0.baseAddress { start.initialize(from: first, count: $0.count) }
        }
    }

    /// Appends the first `count` bytes of `block`.
    @inline(always) mutating func append(block: Bytes16, count: Int) {
        precondition(count >= 0 && count <= 16)
        makeRoom(for: 16)
        UnsafeMutableRawPointer(storage + used).storeBytes(of: block, as: Bytes16.self)
        used &+= count
    }

    /// Appends `,key=value`, from the first bytes of two blocks.
    @inline(always) mutating func appendTag(key: Bytes32, keyCount: Int, value: Bytes32, valueCount: Int) {
        precondition(UInt(bitPattern: keyCount) <= 32 && UInt(bitPattern: valueCount) <= 32)
        makeRoom(for: 66)
        let (comma, equals) = (storage + used, storage + used + 1 + keyCount)
        used &+= keyCount &+ valueCount &+ 2
        comma.pointee = ASCII.comma
        UnsafeMutableRawPointer(comma + 1).storeBytes(of: key, as: Bytes32.self)
        equals.pointee = ASCII.equals
        UnsafeMutableRawPointer(equals + 1).storeBytes(of: value, as: Bytes32.self)
    }

    /// Appends the lowest `count` bytes of `word`, lowest first.
    @inline(always) mutating func append(word: UInt64, count: Int) {
        precondition(count >= 0 && count <= 8)
        makeRoom(for: 8)
        UnsafeMutableRawPointer(storage + used).storeBytes(of: word.littleEndian, as: UInt64.self)
        used &+= count
    }
}
