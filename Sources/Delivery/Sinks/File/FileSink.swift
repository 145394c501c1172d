import WeirHTTPClient
import WeirLineProtocol
import WeirPlatform

/// An upstream that is a folder, with a file for each bucket.
struct FileSink: Sink {
    let folder: String
    let disk: any Disk
    let takesUnsignedAsIntegers = false

    func write(_ request: UpstreamRequest) -> SinkStep {
        guard let text = try? request.payload.text() else { return .finished(.damaged) }
        return verdict { () throws(FileError) in try append(text, to: request.bucket) }
    }

    func probe() -> SinkStep {
        verdict { () throws(FileError) in
            try disk.makeFolder(folder)
            _ = try disk.open("\(folder)/.probe", .replace)
            try disk.remove("\(folder)/.probe")
        }
    }

    private func verdict(on work: () throws(FileError) -> Void) -> SinkStep {
        do { try work() } catch { return .finished(.retry(error.description)) }
        return .finished(.stored)
    }

    /// The file is opened each time, so it can be rotated by renaming it.
    func append(_ text: [UInt8], to bucket: Bucket) throws(FileError) {
        let path = "\(folder)/\(Self.fileName(of: bucket))"
        let file: any File
        do { file = try disk.open(path, .write) } catch {
            try disk.makeFolder(folder)
            file = try disk.open(path, .write)
        }
        let end = try endOfLastLine(in: file)
        do {
            // The name is made durable first, so a file that holds lines always has one.
            if end == 0 { try disk.syncFolder(folder) }
            if try file.size() > end { try file.truncate(to: end) }
            try file.write(text.span, at: end)
            try file.sync()
        } catch {
            try? file.truncate(to: end)
            throw error
        }
    }

    /// A name too long for a file is cut short, and ends in a hash of the whole instead.
    private static func fileName(of bucket: Bucket) -> String {
        let name = percentEncoded(bucket.name)
        guard name.utf8.count > 250 else { return name + ".lp" }
        let whole = Array(name.utf8)
        return "\(name.prefix(230))+\(String(hash64(whole.span, seed: 0), radix: 16)).lp"
    }

    /// A crash can leave half a line, which would spoil the next. It was not counted as delivered.
    private func endOfLastLine(in file: any File) throws(FileError) -> Int {
        var end = try file.size()
        while end > 0 {
            let start = max(end - 4096, 0)
            let tail = try file.read(at: start, count: end - start)
            if let newline = tail.lastIndex(of: UInt8(ascii: "\n")) { return start + newline + 1 }
            end = start
        }
        return 0
    }
}
