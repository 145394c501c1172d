import WeirLineProtocol
import WeirPlatform

/// The values that a memtable has taken for rules that work in series order, as they arrived.
///
/// Adding a line only appends. Its values are sorted into columns when they are merged.
struct SampleLog: ~Copyable {
    /// The lines of one series in one window.
    struct Series {
        let id: SeriesID
        let group: UInt32
        let arrival: Int64
        /// The first line that has not been taken, or `Cells.none`. A series' lines are numbered in rising order.
        fileprivate(set) var nextLine: UInt32
        fileprivate(set) var takenLines = 0

        var isFinished: Bool { nextLine == Cells.none }
    }

    struct Line: BitwiseCopyable {
        let time: Int64
        let values: IndexRange
        var next = Cells.none
    }

    struct Chain: BitwiseCopyable {
        let arrival: Int64
        let input: UInt32
        let firstLine: UInt32
        var lastLine: UInt32
        /// Another chain of the same window, or `Cells.none`.
        let sibling: UInt32
    }

    /// For each value, four times its field's number, plus its `ColumnKey.Kind`.
    private var fields = Arena<UInt32>()
    /// For a string, its position in `texts`, or -1.
    private var values = Arena<Double>()
    private var texts = Arena<IndexRange>()
    private var textBytes = Arena<UInt8>()
    private var lines = Arena<Line>()
    private var chains = Arena<Chain>()
    private var chainsByInputAndWindow: PairTable
    /// By the window's position in the memtable.
    private var lastChains = Arena<UInt32>()
    private var lineStart = 0

    init(seed: UInt64) { chainsByInputAndWindow = PairTable(seed: seed) }

    var isEmpty: Bool { lines.count == 0 }

    /// Includes the list of series that a merge will make.
    var usedBytes: Int {
        guard !isEmpty else { return 0 }
        return fields.usedBytes + values.usedBytes + texts.usedBytes + textBytes.usedBytes + lines.usedBytes
            + chains.usedBytes + chains.count * MemoryLayout<Series>.stride * 3 / 2
            + chainsByInputAndWindow.usedBytes
            + lastChains.usedBytes
    }

    /// The work of finding and storing each series, which `usedBytes` does not reflect.
    var overheadCost: Int { chains.count * 2048 }

    // MARK: Adding

    @inline(always) mutating func add(_ value: Double, field: Int, kind: ColumnKey.Kind) {
        fields.append(UInt32(field << 2) | UInt32(kind.rawValue))
        values.append(value)
    }

    mutating func add(text: Span<UInt8>, field: Int, keepingText: Bool) {
        add(keepingText ? Double(texts.count) : -1, field: field, kind: .text)
        guard keepingText else { return }
        texts.append(IndexRange(textBytes.count..<textBytes.count + text.count))
        textBytes.append(text)
    }

    /// Makes a line of the values added since the last. Returns true if it needs `beginSeries`.
    mutating func endLine(at time: Int64, input: Int, window: Int64) -> Bool {
        guard values.count > lineStart else { return false }
        let line = UInt32(lines.append(Line(time: time, values: IndexRange(lineStart..<values.count))))
        lineStart = values.count
        guard let chain = chainsByInputAndWindow.value(of: input, window) else { return true }
        lines[Int(chains[chain].lastLine)].next = line
        chains[chain].lastLine = line
        return false
    }

    /// Makes the last line the first of its series in a window. `place` is the window's position in the memtable.
    mutating func beginSeries(_ input: Int, window: Int64, place: Int, arrival: Int64) {
        let line = UInt32(lines.count - 1)
        lastChains.append(repeating: Cells.none, count: max(place + 1 - lastChains.count, 0))
        let chain = chains.append(
            Chain(
                arrival: arrival, input: UInt32(input), firstLine: line, lastLine: line,
                sibling: lastChains[place]))
        lastChains[place] = UInt32(chain)
        chainsByInputAndWindow.insert(chain, of: input, window)
    }

    // MARK: Reading

    /// The series of a window, in the order of their identities.
    func series(inWindow place: Int, index: borrowing SeriesIndex, salt: UInt64) -> [Series] {
        var (all, next) = ([Series](), place < lastChains.count ? lastChains[place] : Cells.none)
        while next != Cells.none {
            let chain = chains[Int(next)]
            let (group, digest) = index.inputs[Int(chain.input)]
            let id = SeriesID(rowHash: hash64(index.groups.name(group), seed: salt), digest: digest)
            all.append(
                Series(id: id, group: UInt32(group), arrival: chain.arrival, nextLine: chain.firstLine))
            next = chain.sibling
        }
        all.sort { $0.id < $1.id }
        return all
    }

    func skip(lines count: Int, of series: inout Series) {
        while series.takenLines < count, !series.isFinished {
            (series.nextLine, series.takenLines) = (lines[Int(series.nextLine)].next, series.takenLines + 1)
        }
    }

    /// Takes at least one line of a series, and stops after `maxValues`. The columns ascend by key.
    func take(
        from series: inout Series, maxValues: Int, keepingDuplicates: Bool, fieldNames: borrowing Interner
    )
        -> [NewSamples]
    {
        var (taken, count) = ([Line](), 0)
        repeat {
            let line = lines[Int(series.nextLine)]
            taken.append(line)
            count += line.values.indices.count
            series.nextLine = line.next
        } while count < maxValues && !series.isFinished
        series.takenLines += taken.count
        // The sort is stable, so lines with the same time stay in the order of their arrival.
        taken.sort { $0.time < $1.time }

        var (codes, columns, places) = ([UInt32](), [[Sample]](), [UInt32: Int]())
        for number in taken.indices {
            if number + 4 < taken.count { prefetch(taken[number + 4]) }
            let line = taken[number]
            var place = 0
            for position in line.values.indices {
                // A series nearly always repeats its fields in the same order.
                if place >= codes.count || codes[place] != fields[position] {
                    place = places[fields[position]] ?? codes.count
                    if place == codes.count {
                        places[fields[position]] = place
                        codes.append(fields[position])
                        columns.append([])
                        columns[place].reserveCapacity(
                            number == 0 ? min(taken.count, count / line.values.indices.count) : 1)
                    }
                }
                columns[place].append(Sample(time: line.time, value: values[position]))
                place += 1
            }
        }
        var all: [NewSamples] = []
        while let code = codes.popLast(), var samples = columns.popLast() {
            if !keepingDuplicates { samples.keepLastOfEachTime() }
            let kind = ColumnKey.Kind(rawValue: UInt8(code & 3)) ?? .number
            let key = ColumnKey(field: fieldNames.name(Int(code >> 2)), kind: kind)
            all.append(kind == .text ? strings(samples, of: key) : NewSamples(key: key, samples: samples))
        }
        all.sort { $0.key < $1.key }
        return all
    }

    private func prefetch(_ line: Line) {
        let (start, count) = (line.values.indices.lowerBound, min(line.values.indices.count, 32))
        fields.prefetch(start, count: count)
        values.prefetch(start, count: count)
    }

    private func strings(_ samples: [Sample], of key: ColumnKey) -> NewSamples {
        var column = NewSamples(key: key, samples: samples.map { Sample(time: $0.time, value: 0) })
        if let first = samples.first, let last = samples.last, first.value >= 0, last.value >= 0 {
            column.text = FirstLast(
                first: [UInt8](textBytes.span.extracting(texts[Int(first.value)].indices)),
                last: [UInt8](textBytes.span.extracting(texts[Int(last.value)].indices)),
                firstTime: first.time, lastTime: last.time)
        }
        return column
    }
}

extension [Sample] {
    fileprivate mutating func keepLastOfEachTime() {
        var all = mutableSpan
        var kept = 0
        for index in 0..<all.count where index + 1 == all.count || all[index + 1].time != all[index].time {
            let sample = all[index]
            all[kept] = sample
            kept += 1
        }
        removeLast(count - kept)
    }
}
