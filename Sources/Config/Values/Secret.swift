/// A password or token. Printing, interpolating or dumping one shows nothing of its value.
public struct Secret: Hashable, Sendable, ExpressibleByStringLiteral {
    private let bytes: [UInt8]

    public init(_ value: String) { bytes = Array(value.utf8) }
    public init(stringLiteral value: String) { self.init(value) }

    /// The value, for a request's header and nothing else.
    public func reveal() -> String { String(decoding: bytes, as: UTF8.self) }

    /// Compares in constant time: the duration depends only on the candidate's length.
    public func matches(_ candidate: Span<UInt8>) -> Bool {
        guard !bytes.isEmpty else { return false }
        var difference = bytes.count ^ candidate.count
        var position = 0
        for index in candidate.indices {
            difference |= Int(candidate[index] ^ bytes[position])
            position = position + 1 == bytes.count ? 0 : position + 1
        }
        return difference == 0
    }

    /// Removes the value from text that another party wrote and that may echo it.
    public func redacting(_ text: String) -> String {
        guard !bytes.isEmpty else { return text }
        var rest = Array(text.utf8)[...]
        var result: [UInt8] = []
        while let byte = rest.first {
            let found = rest.starts(with: bytes)
            if found { result += description.utf8 } else { result.append(byte) }
            rest = rest.dropFirst(found ? bytes.count : 1)
        }
        return String(decoding: result, as: UTF8.self)
    }
}

extension Secret: CustomStringConvertible, CustomDebugStringConvertible, CustomReflectable {
    public var description: String { "<secret>" }
    public var debugDescription: String { description }
    public var customMirror: Mirror { Mirror(self, children: []) }
}
