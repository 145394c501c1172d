import WeirHTTP
import WeirLineProtocol
import WeirPlatform
import WeirSpool

/// The response to a dry run, `{"points": [...], "errors": [...]}`, made a piece at a time since it is
/// larger than the request. Where transforms apply, it also has `destinations` and `filtered`.
struct DryRunReport {
    /// One array of the report. It appends its next element and returns true, or returns false at its end.
    private typealias List = (name: String, appendNext: (inout [UInt8]) -> Bool)

    private static let pieceBytes = 64 << 10

    private var lists: ArraySlice<List>
    private var hasBegun = false
    private var isAtStartOfList = true

    init(_ results: WriteResults, storesValidLines: Bool) {
        let outputs = storesValidLines ? results.outputs : []
        let errors = Self.errors(of: results)
        guard let transformed = results.transformed, let order = transformed.order else {
            lists = [
                Self.points(of: outputs, in: repeatElement(0, count: outputs.first?.points ?? 0)), errors,
            ]
            return
        }
        let outputOfEachPoint = (storesValidLines ? order.runs : []).lazy.flatMap {
            repeatElement($0.output, count: $0.points)
        }
        let destinations = outputs.map { output in
            let upstreams = output.route.upstreams.map(JSON.quoted).joined(separator: ",")
            return #"{"bucket":\#(JSON.quoted(output.route.bucket.name)),"upstreams":[\#(upstreams)]}"#
        }
        lists = [
            Self.points(of: outputs, in: outputOfEachPoint),
            Self.list("destinations", of: outputOfEachPoint) { destinations[$0] },
            Self.list("filtered", of: transformed.droppedLines) {
                #"{"line":\#($0.line),"transform":\#(JSON.quoted($0.transform))}"#
            },
            errors,
        ]
    }

    /// For a sealed write, whose points and destinations must not be shown.
    init(errorsOf results: WriteResults) { lists = [Self.points(of: [], in: []), Self.errors(of: results)] }

    /// A long report is streamed, and `owner` is kept alive until the client has read it.
    func response(keepingAlive owner: AnyObject) -> Response {
        var report = self
        let first = report.nextPiece()
        guard !report.lists.isEmpty else { return .influx(status: 200, json: first) }

        var unsent: [UInt8]? = first
        return Response(status: 200, headers: ["Content-Type": "application/json"]) {
            withExtendedLifetime(owner) {
                unsent.take().map { .bytes($0) } ?? (report.lists.isEmpty ? .end : .bytes(report.nextPiece()))
            }
        }
    }

    private mutating func nextPiece() -> [UInt8] {
        var piece: [UInt8] = []
        while piece.count < Self.pieceBytes, let list = lists.first {
            if isAtStartOfList { piece += #"\#(hasBegun ? "," : "{")"\#(list.name)":["#.utf8 }
            let end = piece.count
            if !isAtStartOfList { piece.append(UInt8(ascii: ",")) }
            (hasBegun, isAtStartOfList) = (true, false)
            guard !list.appendNext(&piece) else { continue }
            piece.removeSubrange(end...)
            lists.removeFirst()
            piece += (lists.isEmpty ? "]}\n" : "]").utf8
            isAtStartOfList = true
        }
        return piece
    }

    private static func list<Element>(
        _ name: String, of elements: some Sequence<Element>, json: @escaping (Element) -> String
    ) -> List {
        var rest = elements.makeIterator()
        return (
            name,
            { piece in
                guard let element = rest.next() else { return false }
                piece += json(element).utf8
                return true
            }
        )
    }

    private static func errors(of results: WriteResults) -> List {
        list("errors", of: results.errors) { #"{"line":\#($0.line),"message":\#(JSON.quoted($0.message))}"# }
    }

    /// `order` gives the output of each point in turn.
    private static func points(of outputs: [Lines], in order: some Sequence<Int>) -> List {
        var rest = order.makeIterator()
        var offsets = [Int](repeating: 0, count: outputs.count)
        return (
            "points",
            { piece in
                guard let output = rest.next() else { return false }
                let (text, start) = (outputs[output].text, offsets[output])
                offsets[output] = endOfFinishedLine(in: text.span, from: start)
                piece.appendJSONString(text.span.extracting(start..<offsets[output] - 1))
                return true
            }
        )
    }
}
