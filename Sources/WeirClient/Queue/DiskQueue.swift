import Foundation

/// The batches on disk, oldest first: any number that are sealed, and at most one that is open.
///
/// Only names and sizes are in memory. A failing disk is reported rather than thrown, since all that a
/// caller can do about it is to come back later.
final class DiskQueue {
    /// A file takes whole blocks. Counting them so also bounds the number of files.
    private static let blockBytes = 4096
    /// More than any file that this version writes.
    private static let readLimit = 256 << 10

    private struct QueuedBatch {
        var name: BatchName
        var points = 0
        var bytes = 0
        var isSynced = false
        var isUnreadable = false

        var bytesOnDisk: Int { (bytes / blockBytes + (bytes % blockBytes == 0 ? 0 : 1)) * blockBytes }
    }

    private let folder: Folder
    private let maxBytes: Int
    private let maxAge: TimeInterval
    private let report: (Diagnostic) -> Void
    private var sealed: [QueuedBatch] = []
    private var open: QueuedBatch?
    private var openedAt: TimeInterval = 0
    private var readFailedAt: TimeInterval = 0
    private var lastFailure: String?
    private(set) var lastSequence: UInt64 = 0

    init(folder: Folder, maxBytes: Int, maxAge: TimeInterval, report: @escaping (Diagnostic) -> Void) {
        self.folder = folder
        self.maxBytes = maxBytes
        self.maxAge = maxAge
        self.report = report
        attempt { for name in try names() { recover(name) } }
    }

    /// Whether a sealed batch waits that is not known to be unreadable.
    var hasBatches: Bool { sealed.contains { !$0.isUnreadable } }

    /// The data that waits for `flushInterval`: the open batch, or else the batches that were unreadable.
    var waiting: (points: Int, since: TimeInterval)? {
        if let open { return (open.points, openedAt) }
        return sealed.contains(where: \.isUnreadable) ? (0, readFailedAt) : nil
    }

    func holdsBatch(upTo sequence: UInt64) -> Bool {
        (sealed.first ?? open).map { $0.name.sequence <= sequence } ?? false
    }

    func contains(_ name: BatchName) -> Bool { sealed.contains { $0.name == name } }

    // MARK: Writing

    /// Returns the lines that the disk did not take. `now` is in seconds since 1970.
    func append(_ lines: EncodedLines, now: Int64) -> EncodedLines {
        // Batches are dropped whole, so each spans only a small part of the queue's size and age.
        let batchBytes = min(64 << 10, maxBytes / 4)
        if let open, age(of: open, now: now) > maxAge / 100 { seal() }

        var next = 0
        while next < lines.count {
            if let open, open.bytes >= batchBytes, !seal() { break }
            var batch = open ?? QueuedBatch(name: BatchName(sequence: lastSequence + 1, created: now))
            var bytes = batch.bytes == 0 ? BatchFile.header() : []
            var end = next
            while end < lines.count, batch.bytes + bytes.count < batchBytes {
                BatchFile.appendRecord(of: lines[end], to: &bytes)
                end += 1
            }
            guard attempt(points: lines.count - next, { try write(bytes, to: batch) }) else { break }
            if open == nil { openedAt = uptime() }
            batch.points += end - next
            batch.bytes += bytes.count
            open = batch
            lastSequence = batch.name.sequence
            lastFailure = nil
            next = end
        }
        return EncodedLines(lines[next...])
    }

    /// Returns whether all that was appended will outlast a power cut.
    func sealAndSync() -> Bool {
        let isSealed = seal()
        guard sealed.contains(where: { !$0.isSynced }) else { return isSealed }
        let isSynced = attempt {
            for batch in sealed where !batch.isSynced {
                do {
                    try folder.sync(batch.name.fileName)
                } catch let failure as Folder.Failure where failure.isMissingFile {
                    continue  // The loss is reported when the batch is read.
                }
            }
            try folder.syncNames()
            for index in sealed.indices { sealed[index].isSynced = true }
        }
        return isSealed && isSynced
    }

    private func write(_ bytes: [UInt8], to batch: QueuedBatch) throws {
        do {
            try folder.write(bytes, to: batch.name.fileName, at: batch.bytes)
        } catch {
            // The lines will go to a new file, so none of them may be read from this one. Its sealed name
            // says how many count.
            if open == nil { try? folder.remove(batch.name.fileName) } else { seal() }
            throw error
        }
    }

    @discardableResult
    private func seal() -> Bool {
        guard var batch = open else { return true }
        let name = batch.name.sealed(points: batch.points)
        return attempt(points: batch.points) {
            do {
                try folder.move(batch.name.fileName, to: name.fileName)
                batch.name = name
                sealed.append(batch)
            } catch let failure as Folder.Failure where failure.isMissingFile {
                report(Diagnostic(.damaged, points: batch.points, "\(batch.name.fileName) is missing"))
            }
            open = nil
        }
    }

    // MARK: Sending

    /// The oldest batch that can be read, which may mean sealing the open one.
    func next() -> (name: BatchName, lines: EncodedLines)? {
        for batch in sealed {
            if let lines = read(batch) { return (batch.name, lines) }
        }
        guard open != nil, seal(), let batch = sealed.last else { return nil }
        return read(batch).map { (batch.name, $0) }
    }

    /// A file that stays is sent again after a relaunch, under the same key.
    func remove(_ name: BatchName) {
        attempt { try folder.remove(name.fileName) }
        sealed.removeAll { $0.name == name }
    }

    /// Puts two halves in a batch's place. Removing the batch commits the split. If the app dies
    /// before that, the next launch discards the halves.
    func halve(_ name: BatchName, _ lines: EncodedLines) -> Bool {
        guard let index = sealed.firstIndex(where: { $0.name == name }) else { return false }
        let middle = lines.count / 2
        let halves = [(true, lines[..<middle]), (false, lines[middle...])].map { isFirst, lines in
            let file = BatchFile.encode(EncodedLines(lines))
            let name = name.half(isFirst: isFirst, points: lines.count)
            return (
                batch: QueuedBatch(name: name, points: lines.count, bytes: file.count, isSynced: true),
                file: file
            )
        }
        let isCommitted = attempt(points: lines.count) {
            for (batch, file) in halves {
                try folder.write(file, to: batch.name.fileName, at: 0)
                try folder.sync(batch.name.fileName)
            }
            try folder.syncNames()
            try folder.remove(name.fileName)
        }
        guard isCommitted else {
            for half in halves { try? folder.remove(half.batch.name.fileName) }
            return false
        }
        sealed.replaceSubrange(index...index, with: halves.map(\.batch))
        return attempt { try folder.syncNames() }
    }

    private func read(_ batch: QueuedBatch) -> EncodedLines? {
        guard let index = sealed.firstIndex(where: { $0.name == batch.name }) else { return nil }
        var lines = EncodedLines()
        // A file that cannot be read now is not damaged: a locked phone hides its files, for one.
        sealed[index].isUnreadable = !attempt(points: batch.points) {
            do {
                let file = try folder.read(batch.name.fileName, limit: Self.readLimit).bytes
                lines = EncodedLines(BatchFile.decode(file).prefix(batch.points))
            } catch let failure as Folder.Failure where failure.isMissingFile {}
        }
        guard !sealed[index].isUnreadable else {
            readFailedAt = uptime()
            return nil
        }
        if lines.count < batch.points {
            let lost = batch.points - lines.count
            report(Diagnostic(.damaged, points: lost, "\(batch.name.fileName) is damaged or missing"))
            sealed[index].points = lines.count
        }
        if lines.isEmpty { remove(batch.name) }
        return lines.isEmpty ? nil : lines
    }

    // MARK: Bounds

    /// Drops what is too old, and then the oldest until the rest fits, except for the batch being sent.
    func trim(now: Int64, except spared: BatchName?) {
        let expired = sealed.filter { $0.name != spared && age(of: $0, now: now) > maxAge }
        drop(expired, as: .expired, "they waited longer than maxQueueAge")

        var bytes = sealed.reduce(open?.bytesOnDisk ?? 0) { $0 + $1.bytesOnDisk }
        var excess: [QueuedBatch] = []
        for batch in sealed where bytes > maxBytes && batch.name != spared {
            excess.append(batch)
            bytes -= batch.bytesOnDisk
        }
        drop(excess, as: .queueFull, "the oldest points were deleted to stay within maxQueueBytes")
    }

    func erase() {
        sealed = []
        open = nil
        attempt { for name in try names() { attempt { try folder.remove(name.fileName) } } }
    }

    private func drop(_ batches: [QueuedBatch], as kind: Diagnostic.Kind, _ message: String) {
        guard !batches.isEmpty else { return }
        for batch in batches { remove(batch.name) }
        report(Diagnostic(kind, points: batches.reduce(0) { $0 + $1.points }, message))
    }

    private func age(of batch: QueuedBatch, now: Int64) -> TimeInterval {
        Double(now) - Double(batch.name.created)
    }

    // MARK: Starting

    private func names() throws -> [BatchName] {
        try folder.fileNames().compactMap(BatchName.init(fileName:)).sorted()
    }

    private func recover(_ name: BatchName) {
        lastSequence = name.sequence
        attempt(points: name.points ?? 0) {
            if let parent = sealed.last, name.isPart(of: parent.name) {
                return try folder.remove(name.fileName)
            }
            guard let points = name.points else { return try recoverOpen(name) }
            let start = try? folder.read(name.fileName, limit: BatchFile.headerBytes)
            try refuseNewer(start?.bytes ?? [], name)
            sealed.append(
                QueuedBatch(name: name, points: points, bytes: min(start?.size ?? 1, Self.readLimit)))
        }
    }

    /// Seals what the last process left open. Appending to it would change a body that, if a power cut undid
    /// its sealing, the gateway already knows by this key.
    private func recoverOpen(_ name: BatchName) throws {
        let file = try folder.read(name.fileName, limit: Self.readLimit).bytes
        try refuseNewer(file, name)
        let lines = BatchFile.decode(file)
        let intactBytes = BatchFile.encode(lines).count
        if intactBytes < file.count {
            // Its name has no count, so the line ends are the best estimate.
            let lost = max(1, file[intactBytes...].filter { $0 == UInt8(ascii: "\n") }.count)
            report(Diagnostic(.damaged, points: lost, "\(name.fileName) is cut short or damaged"))
        }
        guard !lines.isEmpty else { return try folder.remove(name.fileName) }
        let sealedName = name.sealed(points: lines.count)
        try folder.move(name.fileName, to: sealedName.fileName)
        sealed.append(QueuedBatch(name: sealedName, points: lines.count, bytes: file.count))
    }

    private func refuseNewer(_ file: [UInt8], _ name: BatchName) throws {
        guard BatchFile.isNewer(file) else { return }
        throw WeirClient.SetupError("\(name.fileName) is from a newer WeirClient, and was left as it is")
    }

    /// Reports a failure, unless it repeats the previous one.
    @discardableResult
    private func attempt(points: Int = 0, _ body: () throws -> Void) -> Bool {
        do {
            try body()
            return true
        } catch {
            let message = "\(error)"
            if message != lastFailure { report(Diagnostic(.storageFailed, points: points, message)) }
            lastFailure = message
            return false
        }
    }
}
