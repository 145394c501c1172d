import WeirPlatform

/// A place in a log, counted in bytes from the log's beginning. It is never reused.
public struct Position: Hashable, Comparable, Sendable {
    public var offset: Int

    public init(_ offset: Int) { self.offset = offset }

    public static func < (left: Position, right: Position) -> Bool { left.offset < right.offset }
    public static func + (start: Position, bytes: Int) -> Position { Position(start.offset + bytes) }
    public static func - (end: Position, start: Position) -> Int { end.offset - start.offset }
}

/// Where a section is in a main log: its record, and its index in that record's `Entry`.
public struct SectionPosition: Comparable, Sendable {
    public var record: Position
    public var index: Int

    public init(record: Position, index: Int = 0) {
        self.record = record
        self.index = index
    }

    /// One number that rises through the log, since a record has more bytes than sections.
    public var order: UInt64 { UInt64(record.offset + index) }

    public static func < (left: Self, right: Self) -> Bool {
        (left.record, left.index) < (right.record, right.index)
    }
}

/// How far one reader has come. Comparing `total` with the log's running totals tells exactly how
/// many of its points damage has cost.
public struct Cursor: Equatable, Sendable {
    public var position: Position
    /// The reader's points before `position`.
    public var total: Int

    public init(position: Position = Position(0), total: Int = 0) {
        self.position = position
        self.total = total
    }
}

extension ByteWriter {
    public mutating func cursor(_ cursor: Cursor) {
        count(cursor.position.offset)
        count(cursor.total)
    }
}

extension ByteReader {
    public mutating func cursor() throws(MalformedBytes) -> Cursor {
        Cursor(position: Position(try count()), total: try count())
    }
}

/// Who reads a log.
public struct Consumer: Hashable, Sendable {
    public let name: String

    /// No upstream's name can start with `@`.
    public static let rollup = Consumer(name: "@rollup")
    static let alerts = Consumer(name: "@alerts")

    public static func upstream(_ name: String) -> Consumer { Consumer(name: name) }

    var isUpstream: Bool { self != .rollup && self != .alerts }
}

/// The two logs that every upstream reads.
public enum Stream: String, CaseIterable, Comparable, Sendable {
    /// What clients wrote.
    case points
    /// What rollups made of it.
    case rows

    public static func < (left: Stream, right: Stream) -> Bool { left == .points && right == .rows }
}

public enum LogName: Hashable, Sendable {
    case main(Stream)
    /// One bucket's lines, moved out of the way of the others.
    case side(upstream: String, Stream, id: Int)
    /// Dead letters. Format 1 has one such log for an upstream, with the id 0.
    case dead(upstream: String, id: Int)
    case keys

    public static let points = LogName.main(.points)
    public static let rows = LogName.main(.rows)

    /// Relative to the spool's folder.
    public var folder: String {
        switch self {
        case .main(let stream): stream.rawValue
        case .side(let upstream, let stream, let id): "upstreams/\(upstream)/\(stream.rawValue)-\(id)"
        case .dead(let upstream, let id): "upstreams/\(upstream)/dead\(id == 0 ? "" : "-\(id)")"
        case .keys: "keys"
        }
    }

    /// The logs that exist in a spool's folder.
    static func all(in directory: String, on disk: any Disk) throws(FileError) -> [LogName] {
        var names: [LogName] = [.points, .rows, .keys]
        for upstream in try disk.list("\(directory)/upstreams") {
            for folder in try disk.list("\(directory)/upstreams/\(upstream)") {
                let parts = folder.split(separator: "-").map(String.init)
                let id = parts.count == 2 ? UInt32(parts[1]).map { Int($0) } : nil
                if folder == "dead" || (id != nil && parts[0] == "dead") {
                    names.append(.dead(upstream: upstream, id: id ?? 0))
                } else if let id, let stream = Stream(rawValue: parts[0]) {
                    names.append(.side(upstream: upstream, stream, id: id))
                }
            }
        }
        return names
    }
}
