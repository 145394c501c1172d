import Glibc

extension Span<UInt8> {
    @inline(always) func equals(_ other: Span<UInt8>) -> Bool {
        guard count == other.count else { return false }
        guard (4...16).contains(count) else { return compareCommonLength(with: other) == 0 }
        // Most field keys are this short. Four overlapping loads cover them for less than a call costs.
        func difference(at offset: Int) -> UInt32 {
            bytes.unsafeLoadUnaligned(fromUncheckedByteOffset: offset, as: UInt32.self)
                ^ other.bytes.unsafeLoadUnaligned(fromUncheckedByteOffset: offset, as: UInt32.self)
        }
        let (last, step) = (count &- 4, count / 8 &* 4)
        return difference(at: 0) | difference(at: step) | difference(at: last &- step) | difference(at: last)
            == 0
    }

    func precedes(_ other: Span<UInt8>) -> Bool {
        let order = compareCommonLength(with: other)
        return order == 0 ? count < other.count : order < 0
    }

    @inline(always) private func compareCommonLength(with other: Span<UInt8>) -> Int32 {
        withUnsafeBytes { left in
            other.withUnsafeBytes { right in
                guard let first = left.baseAddress, let second = right.baseAddress else { return 0 }
                return memcmp(first, second, Swift.min(left.count, right.count))
            }
        }
    }
}
