import Glibc

extension Span<UInt8> {
    @inline(__always) func equals(_ other: Span<UInt8>) -> Bool {
        count == other.count && compareCommonLength(with: other) == 0
    }

    func precedes(_ other: Span<UInt8>) -> Bool {
        let order = compareCommonLength(with: other)
        return order == 0 ? count < other.count : order < 0
    }

    @inline(__always) private func compareCommonLength(with other: Span<UInt8>) -> Int32 {
        withUnsafeBytes { left in
            other.withUnsafeBytes { right in
                guard let first = left.baseAddress, let second = right.baseAddress else { return 0 }
                return memcmp(first, second, Swift.min(left.count, right.count))
            }
        }
    }
}
