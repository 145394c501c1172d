/// The body of one request, and where its lines were in their file.
struct UploadBatch {
    private(set) var text: [UInt8] = []
    private var lines: [(number: Int, end: Int)] = []

    var points: Int { lines.count }

    mutating func append(_ written: ArraySlice<UInt8>, line number: Int) {
        text += written
        if written.last != UInt8(ascii: "\n") { text.append(UInt8(ascii: "\n")) }
        lines.append((number, text.count))
    }

    /// The points in `range`, as a batch of their own.
    subscript(range: Range<Int>) -> UploadBatch {
        guard range.count < points else { return self }
        var piece = UploadBatch()
        for index in range { piece.append(text(of: index), line: lines[index].number) }
        return piece
    }

    var lastFileLine: Int { lines.last?.number ?? 0 }

    /// For each line of this body, its line number in the file. Comments and bad lines leave gaps.
    var fileLines: [Int] {
        lines.indices.flatMap { index in
            (0..<text(of: index).count { $0 == UInt8(ascii: "\n") }).map { lines[index].number + $0 }
        }
    }

    private func text(of index: Int) -> ArraySlice<UInt8> {
        text[(index == 0 ? 0 : lines[index - 1].end)..<lines[index].end]
    }
}
