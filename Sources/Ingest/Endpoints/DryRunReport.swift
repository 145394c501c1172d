import WeirHTTP
import WeirLineProtocol
import WeirPlatform

/// The response to a dry run, `{"points": [...], "errors": [...]}`, made a piece at a time since it is
/// larger than the request.
struct DryRunReport {
    private static let pieceBytes = 64 << 10

    private let text: [UInt8]
    private let errors: [RejectedLine]
    private var offset = 0
    /// Nil while points are being written.
    private var nextError: Int?
    private var isFinished = false

    /// `text` holds finished lines.
    init(text: [UInt8], errors: [RejectedLine]) {
        self.text = text
        self.errors = errors
    }

    /// A long report is streamed, and `owner` is kept alive until the client has read it.
    func response(keepingAlive owner: AnyObject) -> Response {
        var report = self
        let first = report.nextPiece()
        guard !report.isFinished else { return .influx(status: 200, json: first) }

        var unsent: [UInt8]? = first
        return Response(status: 200, headers: ["Content-Type": "application/json"]) {
            withExtendedLifetime(owner) {
                unsent.take().map { .bytes($0) } ?? (report.isFinished ? .end : .bytes(report.nextPiece()))
            }
        }
    }

    private mutating func nextPiece() -> [UInt8] {
        var piece = offset == 0 && nextError == nil ? Array(#"{"points":["#.utf8) : []
        while piece.count < Self.pieceBytes, !isFinished {
            if let index = nextError { appendError(index, to: &piece) } else { appendPoint(to: &piece) }
        }
        return piece
    }

    private mutating func appendPoint(to piece: inout [UInt8]) {
        guard offset < text.count else {
            nextError = 0
            return piece += #"],"errors":["#.utf8
        }
        if offset > 0 { piece.append(UInt8(ascii: ",")) }
        let end = endOfFinishedLine(in: text.span, from: offset)
        piece.appendJSONString(text.span.extracting(offset..<end - 1))
        offset = end
    }

    private mutating func appendError(_ index: Int, to piece: inout [UInt8]) {
        guard index < errors.count else {
            isFinished = true
            return piece += "]}\n".utf8
        }
        if index > 0 { piece.append(UInt8(ascii: ",")) }
        piece += #"{"line":\#(errors[index].line),"message":\#(JSON.quoted(errors[index].message))}"#.utf8
        nextError = index + 1
    }
}
