/// Thirty-two bytes of text, which is enough to examine nearly any key or number at once.
@frozen public struct Bytes32: BitwiseCopyable {
    @inline(always) public static var width: Int { 32 }

    public let low: Bytes16
    public let high: Bytes16

    @inline(always) public init(low: Bytes16, high: Bytes16) { (self.low, self.high) = (low, high) }

    /// Bit n is set where `test` selects byte n.
    @inline(always) public func lanes(where test: (Bytes16) -> Bytes16Mask) -> UInt32 {
        test(low).bits | test(high).bits &<< 16
    }

    @inline(always) public func lanes(equalTo other: Bytes32) -> UInt32 {
        (low .== other.low).bits | (high .== other.high).bits &<< 16
    }
}

extension Span<UInt8> {
    /// The bytes at `index` as a `Value`, or nil unless all of them are in the text.
    ///
    /// The hottest loops give up at a nil, since a call that pads the end of the text would spill their registers.
    @inline(always) public func inner<Value: BitwiseCopyable>(_: Value.Type, at index: Int) -> Value? {
        let starts = Swift.max(count &- MemoryLayout<Value>.size &+ 1, 0)
        guard _fastPath(UInt(bitPattern: index) < UInt(bitPattern: starts)) else { return nil }
        return bytes.unsafeLoadUnaligned(fromUncheckedByteOffset: index, as: Value.self)
    }
}
