import WeirPlatform

/// Zeros written past a segment's last record, for the next records to overwrite.
///
/// A sync after the file has grown must also store its size and its new blocks, which more than doubles
/// its cost. With preallocation, one sync pays that for many. Startup treats unused zeros as a torn tail.
struct Preallocation {
    private static let zeros = [UInt8](repeating: 0, count: 256 << 10)
    private static let maxBytes = 1 << 20
    /// Zeros do not count against `max_size`, so they stay a small share of their file.
    private static let shareOfFile = 16
    /// Writing everything twice pays only if it spares this many syncs.
    private static let minRecords = 8
    private static let minBytes = 64 << 10

    /// The file's size, as far as it is known.
    private var end = 0

    /// Call it between writing a record and syncing it. A failure costs only speed.
    mutating func extend(in file: any File, past record: Range<Int>, upTo limit: Int) {
        let written = record.upperBound
        let length = min(written / Self.shareOfFile, Self.maxBytes, limit - written)
        guard written >= end, length >= max(record.count * Self.minRecords, Self.minBytes) else {
            return
        }
        // A spare is already allocated, being full of old records.
        end = max((try? file.size()) ?? 0, written)
        guard end == written else { return }
        let zeros = Self.zeros
        let goal = end + length
        while end < goal {
            let piece = zeros.span.extracting(first: goal - end)
            guard (try? file.write(piece, at: end)) != nil else { return }
            end += piece.count
        }
    }
}
