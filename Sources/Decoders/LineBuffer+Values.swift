import CWeirCharconv
import WeirLineProtocol

extension LineBuffer {
    @inline(always) mutating func append(literal: StaticString) {
        let bytes = UnsafeBufferPointer(start: literal.utf8Start, count: literal.utf8CodeUnitCount)
        append(bytes.span)
    }

    @inline(always) mutating func append(contentsOf other: borrowing LineBuffer) { append(other.span) }

    mutating func appendTagValue(_ value: borrowing LineBuffer) {
        appendTagValue(value.indices, of: value.span)
    }

    /// Appends the shortest text that reads back as `value`, which is finite.
    mutating func appendFloat(_ value: Double, allowsExponent: Bool = true) {
        // Most samples are counts, whose digits are cheaper to find. Only -0 would lose something.
        if value.magnitude < 1e15, let whole = Int64(exactly: value), whole != 0 || value.sign == .plus {
            return appendDecimal(whole)
        }
        // Without an exponent, the smallest float takes 327 characters.
        withUnsafeTemporaryAllocation(of: UInt8.self, capacity: 328) { buffer in
            let length = weir_format_double(value, allowsExponent, buffer.baseAddress, buffer.count)
            let text = buffer.extracting(..<length)
            append(text.span)
        }
    }
}
