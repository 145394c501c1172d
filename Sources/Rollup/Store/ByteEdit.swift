import WeirLineProtocol
import WeirPlatform

/// The difference between two byte strings, as pieces: each copies a range of the old bytes, then adds new ones.
enum ByteEdit {
    /// After a change, this many equal bytes show that the two are in step again.
    private static var anchorBytes: Int { 96 }

    /// Nil if the edit would be longer than `maxBytes`. It is never empty.
    static func make(from old: Span<UInt8>, to new: Span<UInt8>, maxBytes: Int) -> [UInt8]? {
        var edit = ByteWriter(capacity: 128)
        var start = (old: 0, new: 0)
        repeat {
            let same = commonLength(old.extracting(start.old...), new.extracting(start.new...))
            let change = (old: start.old + same, new: start.new + same)
            let skipped = nextMatch(old.extracting(change.old...), new.extracting(change.new...))
            edit.count(start.old)
            edit.count(same)
            edit.blob(new.extracting(change.new..<change.new + skipped.new))
            if edit.bytes.count > maxBytes { return nil }
            start = (change.old + skipped.old, change.new + skipped.new)
        } while start.new < new.count
        return edit.bytes
    }

    /// Replaces the contents of `new`.
    static func apply(_ edit: [UInt8], to old: Span<UInt8>, giving new: inout [UInt8]) throws(MalformedBytes)
    {
        new.removeAll(keepingCapacity: true)
        new.reserveCapacity(old.count + edit.count)
        var reader = ByteReader(edit)
        while !reader.isAtEnd {
            let (start, count) = (try reader.count(), try reader.count())
            guard start + count <= old.count else { throw MalformedBytes() }
            new.append(old.extracting(start..<start + count))
            new += edit[try reader.skip(reader.count())]
        }
    }

    private static func commonLength(_ left: Span<UInt8>, _ right: Span<UInt8>) -> Int {
        let (end, block) = (min(left.count, right.count), 256)
        var same = 0
        while same + block <= end,
            left.extracting(same..<same + block).equals(right.extracting(same..<same + block))
        {
            same += block
        }
        while same < end, left[same] == right[same] { same += 1 }
        return same
    }

    /// Where the two are equal again. Their ends, if nowhere near.
    private static func nextMatch(_ old: Span<UInt8>, _ new: Span<UInt8>) -> (old: Int, new: Int) {
        var match = (old: old.count, new: new.count)
        search: for skip in [64, 256, 1024, 4096] where skip + anchorBytes <= old.count {
            let anchor = old.extracting(skip..<skip + anchorBytes)
            for start in 0..<max(min(2 * skip + 256, new.count - anchorBytes + 1), 0)
            where new[start] == anchor[0] && anchor.equals(new.extracting(start..<start + anchorBytes)) {
                match = (skip, start)
                break search
            }
        }
        while match.old > 0, match.new > 0, old[match.old - 1] == new[match.new - 1] {
            match = (match.old - 1, match.new - 1)
        }
        return match
    }
}
