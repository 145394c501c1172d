import WeirPlatform
import WeirSpool

/// All that the alerts need to carry on after a restart.
struct SavedAlerts {
    /// The wall clock when it was saved. Nil for a new state.
    var time: Int64?
    /// The groups hold the points before this.
    var cursor: Cursor?
    var blindSpots = BlindSpots()
    var rules: [SavedRule] = []
    var healthNotify: [String] = []
    var healthAlerts: [Alert] = []
    /// By notifier.
    var queues: [String: MessageQueue] = [:]
}

/// Stored alerts that a newer weir wrote.
public struct NewerAlertFormat: Error, CustomStringConvertible {
    public let description: String
}

// The alerts' two files in the spool's folder. Each is replaced whole, by a rename.
//
//     size  field
//        8  "weir-alr"
//        8  XXH3 of the rest
//        4  format version
//           the content
//
// alerts.state holds a `SavedAlerts`, and is saved before the messages in it are sent. alerts.sent holds the number
// of each notifier's last settled message, so that an answer does not cost a save of every group.
struct AlertStore {
    private static let magic = Array("weir-alr".utf8)
    private static let version: UInt32 = 1

    let folder: String
    let disk: any Disk

    /// A file that cannot be read is set aside, since alerts that start afresh are better than none.
    func load(logger: Logger) throws(NewerAlertFormat) -> SavedAlerts {
        var saved = try read("alerts.state", logger: logger, Self.decodeState) ?? SavedAlerts()
        let settled = try read("alerts.sent", logger: logger) {
            try $0.list { (try $0.string(), try $0.count()) }
        }
        for (notifier, number) in settled ?? [] {
            saved.queues[notifier, default: MessageQueue()].settle(through: number)
        }
        return saved
    }

    /// Returns the file's size.
    func save(_ saved: SavedAlerts) throws(FileError) -> Int {
        try write("alerts.state") { writer in
            writer.optional(saved.time) { $0.signed($1) }
            writer.optional(saved.cursor) { $0.cursor($1) }
            saved.blindSpots.encode(to: &writer)
            writer.list(saved.rules) { $1.encode(to: &$0) }
            writer.list(saved.healthNotify) { $0.string($1) }
            writer.list(saved.healthAlerts) { $1.encode(to: &$0) }
            writer.list(saved.queues.sorted { $0.key < $1.key }) { writer, entry in
                writer.string(entry.key)
                entry.value.encode(to: &writer)
            }
        }
    }

    func save(settled: [(notifier: String, number: Int)]) throws(FileError) {
        _ = try write("alerts.sent") { writer in
            writer.list(settled) { writer, entry in
                writer.string(entry.notifier)
                writer.count(entry.number)
            }
        }
    }

    private static func decodeState(_ reader: inout ByteReader) throws -> SavedAlerts {
        SavedAlerts(
            time: try reader.optional { try $0.signed() }, cursor: try reader.optional { try $0.cursor() },
            blindSpots: try BlindSpots(from: &reader), rules: try reader.list { try SavedRule(from: &$0) },
            healthNotify: try reader.list { try $0.string() },
            healthAlerts: try reader.list { try Alert(from: &$0) },
            queues: Dictionary(try reader.list { (try $0.string(), try MessageQueue(from: &$0)) }) { $1 })
    }

    private func write(_ name: String, _ encode: (inout ByteWriter) -> Void) throws(FileError) -> Int {
        var (header, content) = (ByteWriter(), ByteWriter())
        content.fixed(Self.version)
        encode(&content)
        header.bytes = Self.magic
        header.fixed(hash64(content.bytes.span, seed: 0))
        let path = "\(folder)/\(name)"
        let file = try disk.open(path + ".new", .replace)
        try file.write(header.bytes.span, at: 0)
        try file.write(content.bytes.span, at: header.bytes.count)
        try file.sync()
        try disk.rename(path + ".new", to: path)
        try disk.syncFolder(folder)
        return content.bytes.count
    }

    private func read<Content>(_ name: String, logger: Logger, _ decode: (inout ByteReader) throws -> Content)
        throws(NewerAlertFormat) -> Content?
    {
        let path = "\(folder)/\(name)"
        do {
            let file = try disk.open(path, .read)
            let bytes = try file.read(at: 0, count: try file.size())
            var reader = ByteReader(bytes, offset: Self.magic.count)
            guard try reader.fixed() == hash64(bytes.span.extracting(droppingFirst: reader.offset), seed: 0)
            else {
                throw MalformedBytes()
            }
            guard case let version = try reader.fixed(UInt32.self), version > Self.version else {
                return try decode(&reader)
            }
            throw NewerAlertFormat(
                description:
                    "\(path) has format \(version), which a newer weir wrote; this one reads up to \(Self.version)"
            )
        } catch let error as NewerAlertFormat {
            throw error
        } catch let error as FileError where error.cause == .noSuchFile {
            return nil
        } catch {
            let cause = (error as? FileError)?.description ?? "it is damaged"
            logger.error(
                "cannot read the alerts' state, so some may be announced again",
                ["file": path, "error": cause])
            try? disk.rename(path, to: path + ".damaged")
            return nil
        }
    }
}

extension ByteWriter {
    mutating func optional<Value>(_ value: Value?, _ write: (inout ByteWriter, Value) -> Void) {
        bool(value != nil)
        if let value { write(&self, value) }
    }

    mutating func span(_ span: Range<Int64>) {
        signed(span.lowerBound)
        signed(span.upperBound)
    }
}

extension ByteReader {
    mutating func optional<Value>(_ read: (inout ByteReader) throws -> Value) throws -> Value? {
        try bool() ? read(&self) : nil
    }

    mutating func span() throws(MalformedBytes) -> Range<Int64> {
        let start = try signed()
        return start..<max(try signed(), start)
    }
}
