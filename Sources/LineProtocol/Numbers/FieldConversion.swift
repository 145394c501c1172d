extension Field {
    /// Appends `key=value` with the value in the type `wanted`. False, with nothing appended, if that would
    /// lose anything. Only numbers convert: a string or boolean means something else than any number.
    public func convert(to wanted: FieldType, in text: Span<UInt8>, appendingTo output: inout LineBuffer)
        -> Bool
    {
        if wanted == type {
            output.append(self, in: text)
            return true
        }
        guard let whole = wholeNumber(in: text) else { return false }
        let suffix: UInt8?
        switch wanted {
        // A float holds 53 significant bits.
        case .float
        where 64 - whole.magnitude.leadingZeroBitCount - whole.magnitude.trailingZeroBitCount <= 53:
            suffix = nil
        case .integer where whole.magnitude <= (whole.isNegative ? Int64.min.magnitude : Int64.max.magnitude):
            suffix = UInt8(ascii: "i")
        case .unsigned where !whole.isNegative:
            suffix = UInt8(ascii: "u")
        default: return false
        }
        output.append(text.extracting(start..<value.lowerBound))
        if whole.isNegative { output.append(ASCII.minus) }
        output.appendDecimal(unsigned: whole.magnitude)
        if let suffix { output.append(suffix) }
        return true
    }

    private func wholeNumber(in text: Span<UInt8>) -> (isNegative: Bool, magnitude: UInt64)? {
        guard type != .string, type != .boolean else { return nil }
        let hasMinus = text.byte(at: value.lowerBound) == ASCII.minus
        let first = value.lowerBound + (hasMinus ? 1 : 0)
        let digits = first..<text.endOfDigits(from: first)
        var rest = text.byte(at: digits.upperBound) == ASCII.dot ? digits.upperBound + 1 : digits.upperBound
        while text.byte(at: rest) == ASCII.zero { rest += 1 }

        let magnitude: UInt64?
        if type != .float || (rest == end && !digits.isEmpty) {
            // From the digits themselves, since a float would round those past 2⁵³.
            magnitude = parseUnsigned(text, at: digits)
        } else {
            magnitude = number(in: text).flatMap {
                $0.magnitude < 0x1p53 ? UInt64(exactly: $0.magnitude) : nil
            }
        }
        return magnitude.map { (hasMinus && $0 != 0, $0) }
    }
}
