import WeirPlatform

/// A request's line and headers. The server reuses one for all the requests of a loop, so parsing
/// allocates nothing unless a handler keeps a copy.
public struct RequestHead: Equatable, Sendable {
    public enum Method: Sendable { case get, head, post, put, patch, delete, options, other }

    /// How the end of the body is found.
    public enum Framing: Equatable, Sendable {
        /// No header says. HTTP then takes the body to be empty, whatever the client had in mind.
        case unstated
        case length(Int)
        case chunked
    }

    private struct Field: Equatable {
        let name: Range<Int>
        let value: Range<Int>
    }

    public private(set) var method = Method.other
    public private(set) var framing = Framing.unstated
    private(set) var isHTTP10 = false
    private(set) var keepsAlive = false
    private(set) var expectsContinue = false

    private var bytes: [UInt8] = []
    private var fields: [Field] = []
    /// A bit for the length of each header's name, so that most lookups of an absent header need no search.
    private var nameLengths: UInt64 = 0
    private var pathRange = 0..<0
    private var queryRange = 0..<0

    public init() {}

    /// As sent: escapes are not decoded.
    public var path: ArraySlice<UInt8> { bytes[pathRange] }

    public var query: Parameters { Parameters(bytes[queryRange]) }

    public var hasBody: Bool { framing != .unstated && framing != .length(0) }

    /// The path and the query, as sent.
    public var target: Span<UInt8> {
        @_lifetime(borrow self) borrowing get {
            bytes.span.extracting(pathRange.lowerBound..<queryRange.upperBound)
        }
    }

    /// The first header of this name, which must be given in lower case.
    public subscript(name: StaticString) -> ArraySlice<UInt8>? { rangeOfValue(name).map { bytes[$0] } }

    /// The first header of this name without a copy, or an empty span if there is none.
    @_lifetime(borrow self) public borrowing func value(of name: StaticString) -> Span<UInt8> {
        bytes.span.extracting(rangeOfValue(name) ?? 0..<0)
    }

    private func rangeOfValue(_ name: StaticString) -> Range<Int>? {
        guard nameLengths & (1 &<< UInt64(name.utf8CodeUnitCount)) != 0 else { return nil }
        let text = bytes.span
        for field in fields where text.equalsIgnoringCase(name, at: field.name) { return field.value }
        return nil
    }

    /// In the order sent.
    public var allHeaders: [(name: ArraySlice<UInt8>, value: ArraySlice<UInt8>)] {
        fields.map { (bytes[$0.name], bytes[$0.value]) }
    }

    /// Every header of this name, in the order sent.
    public func headers(named name: String) -> [ArraySlice<UInt8>] {
        let name = name.utf8
        return fields.compactMap { field in
            let matches =
                field.name.count == name.count
                && bytes[field.name].elementsEqual(name) { $0.lowercased == $1.lowercased }
            return matches ? bytes[field.value] : nil
        }
    }

    /// Parses as much as possible of a head that will not be served, so that the refusal can suit
    /// its route and its origin.
    mutating func parsePartially(_ text: Span<UInt8>) { try? parse(text) }

    /// `text` runs from the method to the end of the blank line. Lines may end in a bare LF, as those
    /// of some devices do. On failure, the parts before the fault are set.
    mutating func parse(_ text: Span<UInt8>) throws(RequestFailure) {
        bytes.removeAll(keepingCapacity: true)
        bytes.append(text)
        fields.removeAll(keepingCapacity: true)
        (method, framing, pathRange, queryRange) = (.other, .unstated, 0..<0, 0..<0)
        (isHTTP10, keepsAlive, expectsContinue, nameLengths) = (false, false, false, 0)

        var offset = try parseRequestLine(text)
        while text.endOfLine(at: offset) == nil {
            let nameEnd = text.skipping(from: offset) { $0.isTokenCharacter }
            guard nameEnd > offset, text.has(UInt8(ascii: ":"), at: nameEnd) else { throw .badHeader }
            let valueStart = text.skipping(from: nameEnd + 1) { $0.isBlank }
            var valueEnd = text.nextControl(from: valueStart)
            guard let next = text.endOfLine(at: valueEnd) else { throw .badHeader }
            while valueEnd > valueStart, text[valueEnd - 1].isBlank { valueEnd -= 1 }
            fields.append(Field(name: offset..<nameEnd, value: valueStart..<valueEnd))
            nameLengths |= 1 &<< UInt64(nameEnd - offset)
            offset = next
        }
        try interpretFields(text)
    }

    /// Returns where the next line starts.
    private mutating func parseRequestLine(_ text: Span<UInt8>) throws(RequestFailure) -> Int {
        let methodEnd = text.skipping(from: 0) { $0.isTokenCharacter }
        guard methodEnd > 0, text.has(.space, at: methodEnd) else { throw .badRequestLine }
        method = Self.method(named: text.extracting(0..<methodEnd))

        let targetEnd = text.endOfWord(from: methodEnd + 1)
        try parseTarget(text.extracting(0..<targetEnd), from: methodEnd + 1)
        guard text.has(.space, at: targetEnd) else { throw .badRequestLine }

        let versionEnd = text.skipping(from: targetEnd + 1) { $0 > .space }
        guard let next = text.endOfLine(at: versionEnd) else { throw .badRequestLine }
        let version = text.extracting((targetEnd + 1)..<versionEnd)
        isHTTP10 = version.equals("HTTP/1.0")
        guard isHTTP10 || version.equals("HTTP/1.1") else {
            throw version.extracting(first: 5).equals("HTTP/") ? .unsupportedVersion : .badRequestLine
        }
        return next
    }

    private mutating func parseTarget(_ text: Span<UInt8>, from start: Int) throws(RequestFailure) {
        var pathStart = start
        if !text.has(UInt8(ascii: "/"), at: start), !bytes[start..<text.count].equals("*") {
            // The absolute form, which clients send to a proxy, and some proxies pass on.
            let schemeEnd = text.skipping(from: start) { $0 != UInt8(ascii: ":") }
            let scheme = bytes[start..<schemeEnd]
            guard scheme.equalsIgnoringCase("http") || scheme.equalsIgnoringCase("https"),
                bytes[schemeEnd..<text.count].prefix(3).equals("://")
            else { throw .badRequestLine }
            pathStart = text.skipping(from: schemeEnd + 3) {
                $0 != UInt8(ascii: "/") && $0 != UInt8(ascii: "?")
            }
        }
        let pathEnd = text.skipping(from: pathStart) { $0 != UInt8(ascii: "?") }
        pathRange = pathStart..<pathEnd
        queryRange = min(pathEnd + 1, text.count)..<text.count
    }

    /// Anything that leaves the body's end in doubt is refused: a proxy in front might settle the
    /// doubt the other way, and one client's body would then be read as another's request.
    private mutating func interpretFields(_ text: Span<UInt8>) throws(RequestFailure) {
        var length: Int?
        var (isChunked, asksToClose, asksToKeep) = (false, false, false)
        for field in fields {
            if text.equalsIgnoringCase("content-length", at: field.name) {
                guard let stated = text.extracting(field.value).decimalValue, stated == length ?? stated
                else { throw .badLength }
                length = stated
            } else if text.equalsIgnoringCase("transfer-encoding", at: field.name) {
                guard text.equalsIgnoringCase("chunked", at: field.value), !isChunked, !isHTTP10 else {
                    throw .badTransferEncoding
                }
                isChunked = true
            } else if text.equalsIgnoringCase("connection", at: field.name) {
                if text.equalsIgnoringCase("keep-alive", at: field.value) {
                    asksToKeep = true
                } else {
                    let options = bytes[field.value].listItems
                    if options.contains(where: { $0.equalsIgnoringCase("close") }) { asksToClose = true }
                    if options.contains(where: { $0.equalsIgnoringCase("keep-alive") }) { asksToKeep = true }
                }
            } else if text.equalsIgnoringCase("expect", at: field.name), !field.value.isEmpty, !isHTTP10 {
                guard text.equalsIgnoringCase("100-continue", at: field.value) else {
                    throw .unknownExpectation
                }
                expectsContinue = true
            }
        }
        if isChunked, length != nil { throw .conflictingFraming }
        framing = isChunked ? .chunked : length.map(Framing.length) ?? .unstated
        keepsAlive = !asksToClose && (asksToKeep || !isHTTP10)
    }

    private static func method(named name: Span<UInt8>) -> Method {
        if name.equals("POST") { return .post }
        if name.equals("GET") { return .get }
        if name.equals("HEAD") { return .head }
        if name.equals("OPTIONS") { return .options }
        if name.equals("PUT") { return .put }
        if name.equals("PATCH") { return .patch }
        return name.equals("DELETE") ? .delete : .other
    }
}
