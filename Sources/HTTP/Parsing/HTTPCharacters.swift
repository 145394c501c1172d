extension UInt8 {
    static let tab: UInt8 = 9
    static let lineFeed: UInt8 = 10
    static let carriageReturn: UInt8 = 13
    static let space: UInt8 = 32

    var isBlank: Bool { self == .space || self == .tab }

    /// Any control character but the tab.
    var isControl: Bool { (self < .space && self != .tab) || self == 127 }

    /// May be part of a method or a header's name: RFC 9110's `tchar`.
    var isTokenCharacter: Bool {
        let members: UInt64 = self < 64 ? 0x03FF_6CFA_0000_0000 : 0x57FF_FFFF_C7FF_FFFE
        return self < 128 && (members &>> UInt64(self & 63)) & 1 == 1
    }

    @inlinable var lowercased: UInt8 { self &- UInt8(ascii: "A") < 26 ? self | 0x20 : self }

    var hexadecimalValue: UInt8? {
        if self &- UInt8(ascii: "0") < 10 { return self &- UInt8(ascii: "0") }
        return lowercased &- UInt8(ascii: "a") < 6 ? lowercased &- UInt8(ascii: "a") &+ 10 : nil
    }
}

/// The parts of a request are slices of its bytes, so that reading one makes no `String`.
extension ArraySlice<UInt8> {
    @inlinable public func equals(_ literal: StaticString) -> Bool {
        count == literal.utf8CodeUnitCount && literal.withUTF8Buffer { elementsEqual($0) }
    }

    /// `literal` must be in lower case.
    @inlinable public func equalsIgnoringCase(_ literal: StaticString) -> Bool {
        count == literal.utf8CodeUnitCount
            && literal.withUTF8Buffer { elementsEqual($0) { $0.lowercased == $1 } }
    }

    /// Invalid UTF-8 becomes U+FFFD.
    public var text: String { String(decoding: self, as: UTF8.self) }

    /// Without spaces and tabs at either end.
    public var trimmed: ArraySlice<UInt8> {
        var bounds = indices
        while let first = bounds.first, self[first].isBlank { bounds.removeFirst() }
        while let last = bounds.last, self[last].isBlank { bounds.removeLast() }
        return self[bounds]
    }

    public var isHeaderName: Bool { !isEmpty && allSatisfy(\.isTokenCharacter) }

    /// The members of a comma-separated header value.
    public var listItems: [ArraySlice<UInt8>] {
        split(separator: UInt8(ascii: ",")).map(\.trimmed).filter { !$0.isEmpty }
    }

    /// Nil unless this is digits alone, and fits.
    public var decimalValue: Int? { span.decimalValue }
}
