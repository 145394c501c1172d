import WeirPlatform

/// A place in a log, counted in bytes from the log's beginning. It is never reused.
public struct Position: Hashable, Comparable, Sendable {
    public var offset: Int

    public init(_ offset: Int) { self.offset = offset }

    public static func < (left: Position, right: Position) -> Bool { left.offset < right.offset }
    public static func + (start: Position, bytes: Int) -> Position { Position(start.offset + bytes) }
    public static func - (end: Position, start: Position) -> Int { end.offset - start.offset }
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

    public static func upstream(_ name: String) -> Consumer { Consumer(name: name) }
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
    case dead(upstream: String)
    case keys

    public static let points = LogName.main(.points)
    public static let rows = LogName.main(.rows)

    /// Relative to the spool's folder.
    public var folder: String {
        switch self {
        case .main(let stream): stream.rawValue
        case .side(let upstream, let stream, let id): "upstreams/\(upstream)/\(stream.rawValue)-\(id)"
        case .dead(let upstream): "upstreams/\(upstream)/dead"
        case .keys: "keys"
        }
    }

    /// The logs that exist in a spool's folder.
    static func all(in directory: String, on disk: any Disk) throws(FileError) -> [LogName] {
        var names: [LogName] = [.points, .rows, .keys]
        for upstream in try disk.list("\(directory)/upstreams") {
            for folder in try disk.list("\(directory)/upstreams/\(upstream)") {
                let parts = folder.split(separator: "-").map(String.init)
                if folder == "dead" {
                    names.append(.dead(upstream: upstream))
                } else if parts.count == 2, let stream = Stream(rawValue: parts[0]), let id = UInt32(parts[1])
                {
                    names.append(.side(upstream: upstream, stream, id: Int(id)))
                }
            }
        }
        return names
    }

    /// Dead letters and keys have limits of their own.
    var countsAgainstMaxSize: Bool {
        switch self {
        case .main, .side: true
        case .dead, .keys: false
        }
    }
}
