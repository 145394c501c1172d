import WeirLineProtocol

/// A range of indices, as a plain value.
struct IndexRange: BitwiseCopyable {
    private let start: UInt32
    private let end: UInt32

    @inline(always) init(_ range: Range<Int>) {
        (start, end) = (UInt32(range.lowerBound), UInt32(range.upperBound))
    }

    @inline(always) var indices: Range<Int> { Range(uncheckedBounds: (Int(start), Int(end))) }
}

/// A batch of parsed lines that are being added to a memtable.
///
/// Getting from a line to its accumulators takes three dependent reads, each of which may miss the cache.
/// So each stage runs for a few dozen lines at once, and prefetches several lines ahead.
struct LineBatch: ~Copyable {
    struct Line: BitwiseCopyable {
        let timestamp: Int64
        let seriesKey: IndexRange
        let values: IndexRange
        var hash: UInt32 = 0
        var targets = SeriesTable.Places.none
    }

    struct Value: BitwiseCopyable {
        let key: IndexRange
        /// A string's text, without its quotes.
        let text: IndexRange
        /// Nil for a string.
        let number: Double?

        /// Only a boolean starts with a letter.
        func isBoolean(in text: Span<UInt8>) -> Bool { text[key.indices.upperBound + 1] > UInt8(ascii: "9") }
    }

    /// A line under one rule.
    struct Visit: BitwiseCopyable {
        let target: SeriesTable.Place
        let line: Int
        let window: Int64
        /// The first cell of its row, or `Cells.none` if that is not cached.
        let firstCell: UInt32
        let needs: RulePlan.Needs
    }

    var lines = Arena<Line>()
    var values = Arena<Value>()
    var visits = Arena<Visit>()
    private var line = FinishedLine()

    /// Replaces the batch with the finished lines that begin in `starts`. Returns where the next begins.
    mutating func parse(_ text: Span<UInt8>, beginningIn starts: Range<Int>) -> Int {
        lines.removeAll()
        values.removeAll()
        visits.removeAll()
        var offset = starts.lowerBound
        while offset < starts.upperBound {
            text.prefetch(offset &+ 1024, count: 192)
            guard line.read(text, from: offset) else {
                offset = endOfFinishedLine(in: text, from: offset)
                continue
            }
            offset = line.end
            let first = values.count
            for index in line.fields.indices {
                let (field, number) = (line.fields[index], line.numbers[index])
                if !number.isNaN {
                    values.append(Value(key: IndexRange(field.key), text: IndexRange(0..<0), number: number))
                } else if field.type == .string {
                    values.append(
                        Value(
                            key: IndexRange(field.key), text: IndexRange(field.value.dropFirst().dropLast()),
                            number: nil)
                    )
                }
            }
            lines.append(
                Line(
                    timestamp: line.timestamp, seriesKey: IndexRange(line.seriesKey),
                    values: IndexRange(first..<values.count)))
        }
        return offset
    }
}
