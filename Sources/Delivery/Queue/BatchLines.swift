import WeirLineProtocol
import WeirPlatform
import WeirSpool

/// A batch's lines, inflated and numbered from 0, for when it cannot simply be sent whole.
struct BatchLines {
    private var text: [UInt8] = []
    private var ranges: [Range<Int>] = []
    /// For each line, the position of its section in the batch.
    private var sectionNumbers: [Int32] = []
    /// For each section, the number of its first line.
    private var sectionStarts: [Int] = []
    private let signsUnsigned: Bool

    /// `signsUnsigned` is for 1.x, which gets an unsigned field as an integer where it fits.
    init(_ sections: [Section], signsUnsigned: Bool) {
        self.signsUnsigned = signsUnsigned
        for (number, section) in sections.enumerated() {
            sectionStarts.append(ranges.count)
            var start = text.count
            // A section that will not inflate has no lines, and its points are counted as dropped.
            text += (try? section.text()) ?? []
            while start < text.count {
                let end = endOfFinishedLine(in: text.span, from: start)
                ranges.append(start..<end)
                start = end
            }
            sectionNumbers += repeatElement(Int32(number), count: ranges.count - sectionNumbers.count)
        }
    }

    var count: Int { ranges.count }

    func bytes(of line: Int) -> Int { ranges[line].count }

    func section(of line: Int) -> Int { Int(sectionNumbers[line]) }

    func indexInSection(of line: Int) -> Int { line - sectionStarts[section(of: line)] }

    func original(_ lines: some Sequence<Int>) -> [UInt8] {
        var joined: [UInt8] = []
        for line in lines { joined.append(text.span.extracting(ranges[line])) }
        return joined
    }

    func asSent(_ lines: some Sequence<Int>) -> [UInt8] {
        let joined = original(lines)
        return signsUnsigned ? rewritingUnsignedAsIntegers(joined.span) : joined
    }

    func timestamps(of lines: [Int]) -> [Int64] {
        var reader = FinishedLine()
        return lines.map { reader.read(text.span, from: ranges[$0].lowerBound) ? reader.timestamp : 0 }
    }

    /// Those of `lines` that give `field` that type, by their measurement. Names are unescaped.
    func giving(_ field: [UInt8], _ type: FieldType, among lines: [Int]) -> [[UInt8]: [Int]] {
        var found: [[UInt8]: [Int]] = [:]
        var reader = FinishedLine()
        let text = text.span
        for line in lines where reader.read(text, from: ranges[line].lowerBound) {
            for index in reader.fields.indices {
                let candidate = reader.fields[index]
                let sentType = signsUnsigned && candidate.type == .unsigned ? .integer : candidate.type
                guard sentType == type, unescape(text.extracting(candidate.key), as: .fieldKey) == field
                else { continue }
                let measurement = unescape(text.extracting(reader.measurement(in: text)), as: .measurement)
                found[measurement, default: []].append(line)
                break
            }
        }
        return found
    }
}
