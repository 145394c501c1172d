import Glibc

extension Span<UInt8> {
    @inline(always) public func equals(_ other: Span<UInt8>) -> Bool {
        guard count == other.count else { return false }
        guard (4...16).contains(count) else { return compareCommonLength(with: other) == 0 }
        // Most names are this short. Four overlapping loads cover them for less than a call costs.
        @inline(always) func difference(at offset: Int) -> UInt32 {
            bytes.unsafeLoadUnaligned(fromUncheckedByteOffset: offset, as: UInt32.self)
                ^ other.bytes.unsafeLoadUnaligned(fromUncheckedByteOffset: offset, as: UInt32.self)
        }
        let (last, step) = (count &- 4, count / 8 &* 4)
        return difference(at: 0) | difference(at: step) | difference(at: last &- step) | difference(at: last)
            == 0
    }

    /// Whether the bytes in `range` are exactly those of `other`.
    @inline(always) public func holds(_ other: Span<UInt8>, at range: Range<Int>) -> Bool {
        range.count == other.count && extracting(range).equals(other)
    }

    /// Whether two ranges hold the same bytes.
    public func repeats(_ first: Range<Int>, at second: Range<Int>) -> Bool {
        let length = first.upperBound &- first.lowerBound
        guard length == second.upperBound &- second.lowerBound else { return false }
        guard length <= 16, let one = inner(Bytes16.self, at: first.lowerBound),
            let other = inner(Bytes16.self, at: second.lowerBound)
        else { return holds(extracting(first), at: second) }
        return (~(one .== other).bits).trailingZeroBitCount >= length
    }

    public func precedes(_ other: Span<UInt8>) -> Bool {
        let order = compareCommonLength(with: other)
        return order == 0 ? count < other.count : order < 0
    }

    @inlinable @inline(always) func compareCommonLength(with other: Span<UInt8>) -> Int32 {
        withUnsafeBytes { left in
            other.withUnsafeBytes { right in
                guard let first = left.baseAddress, let second = right.baseAddress else { return 0 }
                return memcmp(first, second, Swift.min(left.count, right.count))
            }
        }
    }
}
