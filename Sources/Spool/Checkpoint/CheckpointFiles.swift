import WeirPlatform

// The checkpoint is kept twice, in checkpoint.0 and checkpoint.1.
//
//     size  field
//       16  file header
//        8  XXH3 of the rest, up to the padding, seeded with the format version less one
//        4  the checkpoint's length
//        8  how many copies were written before this one
//           the checkpoint, then padding
//
// Copies are overwritten in place, so a full disk can still record progress and so be freed. One is
// synced before the other is touched, so a crash leaves a whole one; and both are written before
// anything is freed, so either can stand in for a damaged twin.
struct CheckpointFiles {
    private static let growthBytes = 32 << 10

    private let directory: String
    private let disk: any Disk
    private var copiesWritten: UInt64 = 0
    /// The copy that may not be durable, which must be the first to be overwritten.
    private var doubtful = 0
    private var isNameSynced = [false, false]
    private var readError: FileError?
    /// Also one that is missing, as its removal may not be durable.
    private var hasUnreadCopy = false

    /// The newest whole copy at startup.
    private(set) var found: Checkpoint?
    /// How many copies exist but are not whole.
    private(set) var brokenCopies = 0

    init(in directory: String, on disk: any Disk) throws(SpoolError) {
        self.directory = directory
        self.disk = disk
        let copies = [try read(0), try read(1)]
        let newest = (copies[0]?.number ?? 0) > (copies[1]?.number ?? 0) ? 0 : 1
        guard let copy = copies[newest] else {
            // An error may pass, and starting over without a checkpoint cannot be undone.
            if let readError { throw .file(readError) }
            return
        }
        (found, copiesWritten) = (copy.checkpoint, copy.number)
        doubtful = copies.firstIndex { $0 == nil } ?? newest
    }

    mutating func save(_ checkpoint: Checkpoint) throws(FileError) {
        let body = checkpoint.encoded()
        try write(body)
        doubtful = 1 - doubtful
        try write(body)
    }

    /// A copy that could not be read may be the newer one, and readable at a later startup. By then what it
    /// names may have been discarded, so it must be gone first.
    func removeUnreadCopy() throws(FileError) {
        guard found != nil, hasUnreadCopy else { return }
        try disk.remove(path(doubtful))
        try disk.syncFolder(directory)
    }

    private func path(_ copy: Int) -> String { "\(directory)/checkpoint.\(copy)" }

    private mutating func write(_ body: [UInt8]) throws(FileError) {
        copiesWritten &+= 1
        var content = ByteWriter(capacity: body.count + 12)
        content.fixed(UInt32(body.count))
        content.fixed(copiesWritten)
        content.bytes += body
        var copy = ByteWriter()
        copy.bytes = FileHeader.checkpoint.encoded()
        copy.fixed(hash64(content.bytes.span, seed: FormatVersion.current.checksumSeed))
        copy.bytes += content.bytes

        let file = try disk.open(path(doubtful), .write)
        // Room is claimed well before it is needed, while the disk still has some.
        if try file.size() < copy.bytes.count + Self.growthBytes / 2 {
            let padded = copy.bytes + [UInt8](repeating: 0, count: Self.growthBytes)
            try? file.write(padded.span, at: 0)
        }
        try file.write(copy.bytes.span, at: 0)
        try file.sync()
        if !isNameSynced[doubtful] { try disk.syncFolder(directory) }
        isNameSynced[doubtful] = true
    }

    private mutating func read(_ copy: Int) throws(SpoolError) -> (checkpoint: Checkpoint, number: UInt64)? {
        let bytes: [UInt8]
        do {
            let file = try disk.open(path(copy), .read)
            bytes = try file.read(at: 0, count: min(try file.size(), 1 << 30))
        } catch {
            hasUnreadCopy = true
            if error.cause != .noSuchFile { (readError, brokenCopies) = (error, brokenCopies + 1) }
            return nil
        }
        try FileHeader.checkpoint.refuseNewer(bytes, at: path(copy))
        do {
            var reader = ByteReader(bytes, offset: FileHeader.size)
            let checksum = try reader.fixed(UInt64.self)
            let start = reader.offset
            let (length, number) = (try reader.fixed(UInt32.self), try reader.fixed(UInt64.self))
            var body = reader
            let end = try reader.skip(Int(length)).upperBound
            // The seed tells the version even when the file's header is damaged.
            let content = Array(bytes[start..<end])
            let format = FormatVersion.allCases.last {
                hash64(content.span, seed: $0.checksumSeed) == checksum
            }
            guard let format else { throw MalformedBytes() }
            return (try Checkpoint.decode(&body, format: format), number)
        } catch {
            brokenCopies += 1
            return nil
        }
    }
}

extension FormatVersion {
    fileprivate var checksumSeed: UInt64 { UInt64(rawValue - 1) }
}
