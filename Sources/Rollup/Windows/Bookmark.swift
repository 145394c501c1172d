import WeirPlatform
import WeirSpool

/// How far into the points log a lane has counted.
///
/// A commit can fall inside an entry, since one entry may hold more series than memory does, or
/// points from both sides of a reload.
struct Bookmark: Equatable {
    struct Inside: Equatable {
        /// Just past the entry, which identifies the entry after a restart.
        let entryEnd: Cursor
        var section = 0
        var offset = 0
    }

    /// Every entry before this is counted in full.
    var cursor: Cursor
    var inside: Inside?
    /// The points past `cursor` that are counted.
    var points = 0

    /// `cursor`, with a total that includes the points that are counted past it.
    var counted: Cursor {
        var counted = cursor
        counted.total += points
        return counted
    }

    /// No point from here on is counted.
    var firstUnread: Cursor { points > 0 ? inside?.entryEnd ?? cursor : cursor }

    func precedes(_ other: Bookmark) -> Bool { order < other.order }

    /// Whether no point for the rollup lies between the two.
    func isLevel(with other: Bookmark) -> Bool {
        cursor.total == other.cursor.total && inside == other.inside
    }

    private var order: (Position, Int, Int) {
        inside.map { ($0.entryEnd.position, $0.section, $0.offset) } ?? (cursor.position, .max, 0)
    }

    func encode(to writer: inout ByteWriter) {
        writer.cursor(cursor)
        writer.optional(inside) { writer, inside in
            writer.cursor(inside.entryEnd)
            writer.count(inside.section)
            writer.count(inside.offset)
        }
        writer.count(points)
    }
}

extension Bookmark {
    init(from reader: inout ByteReader) throws {
        try self.init(
            cursor: reader.cursor(),
            inside: reader.optional {
                try Inside(entryEnd: $0.cursor(), section: $0.count(), offset: $0.count())
            },
            points: reader.count())
    }
}

/// A memtable of which only a part is in the stored windows. After a crash, its lane builds the same memtable
/// again by reading up to `end`, and merges the rest.
struct PartialMerge {
    let end: Bookmark
    /// Changes are merged in the order of their windows, and then of their rows. These name the first that is not.
    let window: WindowID
    let bound: Window.Bound
    /// A window's samples are merged before its rows. Nil if none of them is merged.
    var samples: SampleProgress?

    func encode(to writer: inout ByteWriter) {
        end.encode(to: &writer)
        window.encode(to: &writer)
        writer.fixed(bound.hash)
        writer.blob(bound.field.span)
        writer.optional(samples) { $1.encode(to: &$0) }
    }
}

extension PartialMerge {
    init(from reader: inout ByteReader) throws {
        try self.init(
            end: Bookmark(from: &reader), window: WindowID(from: &reader),
            bound: Window.Bound(hash: reader.fixed(), field: reader.blob()),
            samples: reader.optional(SampleProgress.init(from:)))
    }
}

/// Which of a lane's points the stored windows hold.
struct LaneProgress {
    var bookmark: Bookmark
    var partialMerge: PartialMerge?

    /// No point from here on is in a window.
    var firstUnread: Cursor { (partialMerge?.end ?? bookmark).firstUnread }
}
