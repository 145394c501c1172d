import WeirPlatform

/// Reads the records of one segment, and finds its way past damage.
struct SegmentScanner {
    enum Finding {
        case record(Record, end: Position)
        /// Nothing before `end` is a record.
        case damage(end: Position)
    }

    private static let readAheadBytes = 128 << 10

    let start: Position
    private let file: any File
    private var buffer: [UInt8] = []
    private var bufferStart = Position(0)

    init(_ segment: Segment, in folder: String, on disk: any Disk) throws(FileError) {
        start = segment.start
        file = try disk.open("\(folder)/\(segment.name)", .read)
    }

    /// What lies at `position`. It looks no further than the segment's end, as bytes past that may
    /// still change.
    mutating func find(at position: Position, in segment: Segment) throws(FileError) -> Finding {
        if let (record, end) = try record(at: position, in: segment) { return .record(record, end: end) }
        var candidate = position + 1
        while let offset = try load(Record.headerBytes, at: candidate, in: segment) {
            guard let match = buffer[offset...].firstIndex(of: Record.magic[0]) else {
                candidate = bufferStart + buffer.count
                continue
            }
            candidate = bufferStart + match
            if try record(at: candidate, in: segment) != nil { return .damage(end: candidate) }
            candidate = candidate + 1
        }
        return .damage(end: segment.end)
    }

    private mutating func record(
        at position: Position, in segment: Segment
    ) throws(FileError) -> (Record, end: Position)? {
        guard let header = try load(Record.headerBytes, at: position, in: segment),
            let size = Record.claimedSize(in: buffer, at: header),
            let offset = try load(size, at: position, in: segment),
            let record = try? Record.decode(buffer, at: offset, position: position)
        else { return nil }
        return (record, position + size)
    }

    /// Brings `count` bytes into the buffer and says where, unless the segment has fewer.
    private mutating func load(
        _ count: Int, at position: Position, in segment: Segment
    ) throws(FileError) -> Int? {
        let available = segment.end - position
        guard count <= available else { return nil }
        if position < bufferStart || position + count > bufferStart + buffer.count {
            let wanted = min(max(count, Self.readAheadBytes), available)
            buffer = try read(at: segment.fileOffset(of: position), count: wanted)
            bufferStart = position
            guard buffer.count >= count else { return nil }
        }
        return position - bufferStart
    }

    /// A block that keeps failing while its neighbours can be read is a bad sector. It reads as zeros, and
    /// so as damage. If nothing can be read, the fault is the disk's and may pass.
    private func read(at offset: Int, count: Int) throws(FileError) -> [UInt8] {
        do { return try file.read(at: offset, count: count) } catch {
            guard error.cause == .inputOutput else { throw error }
            let (blockBytes, tries) = (4096, 16)
            var bytes: [UInt8] = []
            var isReadable = (try? file.read(at: 0, count: 1)) != nil
            while bytes.count < count {
                let start = offset + bytes.count
                let size = min(blockBytes - start % blockBytes, count - bytes.count)
                var block: [UInt8]?
                for _ in 0..<tries where block == nil { block = try? file.read(at: start, count: size) }
                isReadable = isReadable || block != nil
                bytes += block ?? []
                bytes += repeatElement(0, count: size - (block?.count ?? 0))
            }
            guard isReadable else { throw error }
            return bytes
        }
    }
}
