import Glibc
import WeirPlatform

/// The properties of a request that decide how its response is framed.
struct ResponseOptions {
    var isHTTP10 = false
    var omitsBody = false
    var keepsAlive = false
}

extension ResponseOptions {
    init(_ head: RequestHead) {
        self.init(isHTTP10: head.isHTTP10, omitsBody: head.method == .head, keepsAlive: head.keepsAlive)
    }
}

/// Turns answers into bytes, in one buffer that all the connections of a loop use in turn.
struct ResponseEncoder {
    private static let maxRetainedBytes = 256 << 10

    private(set) var bytes: [UInt8] = []
    private var dateLine: [UInt8] = []
    private var dateExpiry = Instant(nanoseconds: .min)
    /// The status line and the date of the last answer, which the next is likely to share.
    private var statusAndDate: [UInt8] = []
    private var cachedStatus: Int?

    /// Reads the wall clock only when its second is due to have changed.
    mutating func updateDate(at now: Instant, by time: @autoclosure () -> any TimeSource) {
        guard now >= dateExpiry else { return }
        let (seconds, past) = time().wallNanoseconds.quotientAndRemainder(dividingBy: 1_000_000_000)
        (dateLine, dateExpiry, cachedStatus) = (
            Self.date(seconds), now + .nanoseconds(1_000_000_000 - past), nil
        )
    }

    mutating func encode(_ response: Response, options: ResponseOptions) {
        reset()
        if response.status == cachedStatus {
            bytes += statusAndDate
        } else {
            append("HTTP/1.1 ")
            appendDigits(of: response.status, radix: 10)
            bytes.append(.space)
            append(Self.reason(for: response.status))
            append("\r\n")
            bytes += dateLine
            (statusAndDate, cachedStatus) = (Array(bytes.span), response.status)
        }
        bytes += response.headerLines

        if !options.keepsAlive {
            append("Connection: close\r\n")
        } else if options.isHTTP10 {
            append("Connection: keep-alive\r\n")
        }
        if response.nextPiece != nil {
            if !options.isHTTP10 { append("Transfer-Encoding: chunked\r\n") }
        } else if response.status != 204 {
            append("Content-Length: ")
            appendDigits(of: response.body.count, radix: 10)
            append("\r\n")
        }
        append("\r\n")
        if !options.omitsBody, response.status != 204 { bytes += response.body }
    }

    /// An empty piece ends the body.
    mutating func encode(piece: [UInt8], options: ResponseOptions) {
        reset()
        if options.isHTTP10 { return bytes += piece }
        appendDigits(of: piece.count, radix: 16)
        append("\r\n")
        bytes += piece
        append("\r\n")
    }

    mutating func encodeContinue() {
        reset()
        append("HTTP/1.1 100 Continue\r\n\r\n")
    }

    private mutating func reset() {
        bytes.removeAll(keepingCapacity: bytes.capacity <= Self.maxRetainedBytes)
    }

    private mutating func append(_ literal: StaticString) { literal.withUTF8Buffer { bytes += $0 } }

    private mutating func appendDigits(of value: Int, radix: Int) {
        if value >= radix { appendDigits(of: value / radix, radix: radix) }
        let digit = UInt8(value % radix)
        bytes.append(digit < 10 ? UInt8(ascii: "0") + digit : UInt8(ascii: "a") + digit - 10)
    }

    private static func date(_ seconds: Int64) -> [UInt8] {
        var (time, parts) = (time_t(seconds), tm())
        gmtime_r(&time, &parts)
        var text = [CChar](repeating: 0, count: 64)
        let length = strftime(&text, text.count, "Date: %a, %d %b %Y %H:%M:%S GMT\r\n", &parts)
        return text[..<length].map(UInt8.init(bitPattern:))
    }

    private static func reason(for status: Int) -> StaticString {
        switch status {
        case 200: "OK"
        case 201: "Created"
        case 202: "Accepted"
        case 204: "No Content"
        case 400: "Bad Request"
        case 401: "Unauthorized"
        case 403: "Forbidden"
        case 404: "Not Found"
        case 405: "Method Not Allowed"
        case 408: "Request Timeout"
        case 409: "Conflict"
        case 411: "Length Required"
        case 413: "Content Too Large"
        case 415: "Unsupported Media Type"
        case 417: "Expectation Failed"
        case 422: "Unprocessable Content"
        case 429: "Too Many Requests"
        case 431: "Request Header Fields Too Large"
        case 500: "Internal Server Error"
        case 502: "Bad Gateway"
        case 503: "Service Unavailable"
        case 504: "Gateway Timeout"
        case 505: "HTTP Version Not Supported"
        default: ""
        }
    }
}
