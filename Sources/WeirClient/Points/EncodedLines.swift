/// Encoded points, end to end. A string field may hold a newline, so the boundaries are kept apart.
struct EncodedLines: RandomAccessCollection, Equatable, Sendable {
    private(set) var text: [UInt8] = []
    private var ends: [Int] = []

    init() {}

    init(_ lines: some Sequence<ArraySlice<UInt8>>) {
        for line in lines { append(line) }
    }

    var startIndex: Int { 0 }
    var endIndex: Int { ends.count }

    subscript(index: Int) -> ArraySlice<UInt8> {
        text[(index == 0 ? 0 : ends[index - 1])..<ends[index]]
    }

    mutating func append(_ line: ArraySlice<UInt8>) {
        text.append(contentsOf: line)
        ends.append(text.count)
    }
}
