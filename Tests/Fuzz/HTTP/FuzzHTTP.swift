import WeirHTTP
import WeirPlatform

/// Any stream must parse without a trap, and give the same requests however it is cut.
@_cdecl("LLVMFuzzerTestOneInput")
public func fuzzHTTP(_ data: UnsafePointer<UInt8>?, _ count: Int) -> CInt {
    let stream = Array(UnsafeBufferPointer(start: data, count: count))
    var random = SeededRandom(seed: hash64(stream.span, seed: 0))
    let longest = Int.random(in: 1...64, using: &random)
    let whole = Transcript(of: stream) { stream.count }
    let cut = Transcript(of: stream) { .random(in: 1...longest, using: &random) }
    precondition(whole == cut, "cutting the stream changed what it parses to")
    return 0
}

private struct Transcript: Equatable {
    var heads: [RequestHead] = []
    var bodies: [UInt8] = []
    /// Where in `bodies` each complete request ends.
    var ends: [Int] = []
    var failure: RequestFailure?

    init(of stream: [UInt8], nextPieceBytes: () -> Int) {
        var (parser, head, held, rest) = (RequestParser(), RequestHead(), [UInt8](), stream[...])
        do {
            while !rest.isEmpty {
                let piece = rest.prefix(nextPieceBytes())
                rest = rest.dropFirst(piece.count)
                held += piece
                held.removeFirst(try parse(held, with: &parser, head: &head))
                precondition(held.count < RequestParser.maxHeadBytes, "the parser had too much kept for it")
            }
        } catch {
            failure = error
            // A refusal is worded from what could be read of its head.
            read(head)
        }
    }

    private mutating func parse(_ input: [UInt8], with parser: inout RequestParser, head: inout RequestHead)
        throws(RequestFailure) -> Int
    {
        var offset = 0
        while true {
            switch try parser.next(in: input.span, at: &offset, head: &head) {
            case .needMore: return offset
            case .head:
                read(head)
                heads.append(head)
            case .body(let range): bodies += input[range]
            case .end: ends.append(bodies.count)
            }
        }
    }

    private func read(_ head: RequestHead) {
        precondition(!head.path.contains { $0 <= 32 }, "a path holds a space or a control character")
        precondition(head.query["db"] == head.query.all("db").first, "two readings of a parameter differ")
        let values = head.headers(named: "Authorization")
        precondition(head["authorization"] == values.first, "two readings of a header differ")
        precondition(!values.joined().contains { $0 == 10 || $0 == 13 }, "a header holds a line end")
    }
}
