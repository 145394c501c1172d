import CWeirYAJL

enum JSONToken {
    case objectStart, objectEnd, arrayStart, arrayEnd, null
    case bool(Bool)
    /// These come with their text. A number is left as written, so that 64 bits of it survive.
    case key, string, number
}

/// Parses JSON a piece at a time, with YAJL. It builds no tree, so its memory is that of one token.
final class JSONParser {
    typealias Handler = (JSONToken, _ text: Span<UInt8>) throws(ConversionError) -> Void

    private static let maxDepth = 100
    /// YAJL scans an unfinished token again with each piece, so an endless one would take quadratic time.
    private static let maxTokenBytes = 1 << 20

    private let handler: Handler
    /// YAJL keeps a pointer to these.
    private let callbacks = UnsafeMutablePointer<yajl_callbacks>.allocate(capacity: 1)
    private var handle: yajl_handle?
    private var depth = 0
    private var bytesSinceToken = 0
    private var failure: ConversionError?

    init(handler: @escaping Handler) {
        self.handler = handler
        callbacks.initialize(
            to: yajl_callbacks(
                yajl_null: { emit(.null, to: $0) }, yajl_boolean: { emit(.bool($1 != 0), to: $0) },
                yajl_integer: nil, yajl_double: nil, yajl_number: { emit(.number, $1, $2, to: $0) },
                yajl_string: { emit(.string, $1, $2, to: $0) },
                yajl_start_map: { emit(.objectStart, to: $0) },
                yajl_map_key: { emit(.key, $1, $2, to: $0) }, yajl_end_map: { emit(.objectEnd, to: $0) },
                yajl_start_array: { emit(.arrayStart, to: $0) }, yajl_end_array: { emit(.arrayEnd, to: $0) }))
        handle = yajl_alloc(callbacks, nil, Unmanaged.passUnretained(self).toOpaque())
    }

    deinit {
        yajl_free(handle)
        callbacks.deallocate()
    }

    var heldBytes: Int { bytesSinceToken }

    /// Calls the handler for each token that `piece` completes.
    func parse(_ piece: Span<UInt8>) throws(ConversionError) {
        bytesSinceToken += piece.count
        try check(piece.withUnsafeBufferPointer { yajl_parse(handle, $0.baseAddress, $0.count) })
        guard bytesSinceToken <= Self.maxTokenBytes else { throw .malformed("a string is longer than 1 MiB") }
    }

    /// Throws unless the pieces made one whole document.
    func finish() throws(ConversionError) { try check(yajl_complete_parse(handle)) }

    fileprivate func receive(_ token: JSONToken, text: Span<UInt8>) -> Bool {
        bytesSinceToken = 0
        switch token {
        case .objectStart, .arrayStart: depth += 1
        case .objectEnd, .arrayEnd: depth -= 1
        case .null, .bool, .key, .string, .number: break
        }
        do throws(ConversionError) {
            guard depth <= Self.maxDepth else {
                throw .malformed("it is nested more than \(Self.maxDepth) deep")
            }
            try handler(token, text)
            return true
        } catch {
            failure = error
            return false
        }
    }

    private func check(_ status: yajl_status) throws(ConversionError) {
        guard status != yajl_status_ok else { return }
        if let failure { throw failure }
        // Without its "verbose" flag, the message quotes none of the text.
        guard let message = yajl_get_error(handle, 0, nil, 0) else { throw .malformed("it is not JSON") }
        defer { yajl_free_error(handle, message) }
        throw .malformed(String(String(cString: message).prefix { $0 != "\n" }))
    }
}

/// Returns 0 to stop the parse.
private func emit(
    _ token: JSONToken, _ text: UnsafeRawPointer? = nil, _ count: Int = 0,
    to context: UnsafeMutableRawPointer?
) -> CInt {
    guard let context else { return 0 }
    let bytes = UnsafeBufferPointer(start: text?.assumingMemoryBound(to: UInt8.self), count: count)
    return Unmanaged<JSONParser>.fromOpaque(context).takeUnretainedValue().receive(token, text: bytes.span)
        ? 1 : 0
}
