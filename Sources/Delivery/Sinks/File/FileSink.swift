import WeirHTTPClient
import WeirLineProtocol
import WeirPlatform

/// An upstream that is a folder, with a file for each bucket.
final class FileSink: Sink {
    /// Forgetting a file costs one more look at its end.
    private static let maxRemembered = 10_000

    let takesUnsignedAsIntegers = false
    private let folder: String
    private let disk: any Disk
    /// How long to wait for a file's lock.
    private let timeout: Duration
    /// Each file's size after the last append. While it has that size, it ends in a whole line.
    private let sizes = Locked<[Bucket: Int]>([:])

    init(folder: String, disk: any Disk, timeout: Duration = .seconds(30)) {
        (self.folder, self.disk, self.timeout) = (folder, disk, timeout)
    }

    func write(_ request: UpstreamRequest) -> SinkStep {
        .blocking { [self] in
            guard let text = try? request.payload.text() else { return .damaged }
            return verdict { () throws(FileError) in try append(text, to: request.bucket) }
        }
    }

    func probe() -> SinkStep {
        .blocking { [self] in
            verdict { () throws(FileError) in
                try disk.makeFolder(folder)
                _ = try disk.open("\(folder)/.probe", .replace)
                try disk.remove("\(folder)/.probe")
            }
        }
    }

    private func verdict(on work: () throws(FileError) -> Void) -> Verdict {
        do { try work() } catch { return .retry(error.description) }
        return .stored
    }

    func append(_ text: [UInt8], to bucket: Bucket) throws(FileError) {
        let file = try openLocked("\(folder)/\(Self.fileName(of: bucket))")
        let size = try file.size()
        // A crash can leave half a line, which would spoil the next. It was not counted as delivered.
        let end = sizes.withLock({ $0[bucket] }) == size ? size : try file.endOfLastWholeLine()
        do {
            // The name is made durable first, so a file that holds lines always has one.
            if end == 0 { try disk.syncFolder(folder) }
            if size > end { try file.truncate(to: end) }
            try file.write(text.span, at: end)
            try file.sync()
        } catch {
            try? file.truncate(to: end)
            throw error
        }
        sizes.withLock { sizes in
            if sizes.count >= Self.maxRemembered { sizes = [:] }
            sizes[bucket] = end + text.count
        }
    }

    /// The file is opened each time, so it can be rotated by renaming it. It is locked, because a bucket's raw
    /// points and its rows are appended by different threads.
    private func openLocked(_ path: String) throws(FileError) -> any File {
        let file: any File
        do { file = try disk.open(path, .write) } catch {
            try disk.makeFolder(folder)
            file = try disk.open(path, .write)
        }
        let deadline = SystemTime().now + timeout
        while try !file.lock() {
            guard SystemTime().now < deadline else { throw FileError("lock", path, .wouldBlock) }
            Thread.sleep(for: .milliseconds(2))
        }
        return file
    }

    /// A name too long for a file is cut short, and ends in a hash of the whole instead.
    private static func fileName(of bucket: Bucket) -> String {
        let name = percentEncoded(bucket.name)
        guard name.utf8.count > 250 else { return name + ".lp" }
        let whole = Array(name.utf8)
        return "\(name.prefix(230))+\(String(hash64(whole.span, seed: 0), radix: 16)).lp"
    }
}
