/// A request's body, and how much of it libcurl has taken.
struct Upload {
    let size: Int
    private let pieces: [[UInt8]]
    private var next = (piece: 0, offset: 0)

    init(_ pieces: [[UInt8]]) {
        self.pieces = pieces
        size = pieces.reduce(0) { $0 + $1.count }
    }

    mutating func rewind() { next = (0, 0) }

    /// Returns how many bytes it gave, which is 0 at the end.
    mutating func fill(_ buffer: UnsafeMutableRawBufferPointer) -> Int {
        var filled = 0
        while filled < buffer.count, next.piece < pieces.count {
            let part = pieces[next.piece].dropFirst(next.offset).prefix(buffer.count - filled)
            part.withUnsafeBytes {
                UnsafeMutableRawBufferPointer(rebasing: buffer[filled...]).copyMemory(from: $0)
            }
            filled += part.count
            next =
                part.endIndex == pieces[next.piece].count ? (next.piece + 1, 0) : (next.piece, part.endIndex)
        }
        return filled
    }
}
