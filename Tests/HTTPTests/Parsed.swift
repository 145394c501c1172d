import WeirHTTP
import WeirPlatform

/// All that the parser makes of a stream.
struct Parsed: Equatable {
    struct Request: Equatable {
        let head: RequestHead
        var body: [UInt8] = []
        var isComplete = false
    }

    var requests: [Request] = []
    var failure: RequestFailure?

    init(_ text: String) { self.init(pieces: [Array(text.utf8)[...]]) }

    /// Feeds the pieces in as a connection would, keeping what the parser has not used.
    init(pieces: [ArraySlice<UInt8>]) {
        var (parser, head, held) = (RequestParser(), RequestHead(), [UInt8]())
        do {
            for piece in pieces {
                held += piece
                var offset = 0
                events: while true {
                    switch try parser.next(in: held.span, at: &offset, head: &head) {
                    case .needMore: break events
                    case .head: requests.append(Request(head: head))
                    case .body(let range): requests[requests.count - 1].body += held[range]
                    case .end: requests[requests.count - 1].isComplete = true
                    }
                }
                held.removeFirst(offset)
            }
        } catch {
            failure = error
        }
    }

    /// `path:body` for each complete request.
    var summary: [String] {
        requests.filter(\.isComplete).map { "\($0.head.path.text):\($0.body[...].text)" }
    }
}
