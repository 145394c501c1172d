import WeirLineProtocol

/// Any body must scan without a trap, and what is accepted must survive being finished and read again.
@_cdecl("LLVMFuzzerTestOneInput")
public func fuzzLines(_ data: UnsafePointer<UInt8>?, _ count: Int) -> CInt {
    // libFuzzer's own buffer, which is exactly as long as the input, so that any read past it is seen.
    let buffer = UnsafeBufferPointer(start: data, count: count)
    let body = buffer.span
    _ = ForeignFormat(body: body)?.message

    let finished = finish(body, mustBeValid: false)
    precondition(finish(finished.span, mustBeValid: true) == finished, "finishing twice changed a line")
    let (end, disagreements) = readAsFinished(finished.span)
    precondition(end == finished.count && disagreements == 0, "a finished line could not be read")

    // Damaged files reach the reader of finished lines, so it must stand anything too.
    _ = readAsFinished(body)
    _ = endOfFinishedLine(in: body, from: 0)
    _ = rewritingUnsignedAsIntegers(body)
    return 0
}

private func finish(_ body: Span<UInt8>, mustBeValid: Bool) -> [UInt8] {
    var scanner = LineScanner()
    var output = LineBuffer()
    var converted = LineBuffer()
    var position = LinePosition()
    while position.offset < body.count {
        let start = position
        let outcome = scanner.scan(body, at: &position)
        var fresh = LineScanner()
        var freshPosition = start
        let freshOutcome = fresh.scan(body, at: &freshPosition)
        precondition(outcome == freshOutcome && position == freshPosition, "earlier lines changed an outcome")
        precondition(position.offset > start.offset, "the scanner made no progress")
        precondition(outcome == .point || !mustBeValid, "a finished line is not a point")
        let newlines = (start.offset..<position.offset - 1).count { body[$0] == UInt8(ascii: "\n") }
        precondition(position.offset == body.count || position.number == start.number + newlines + 1)
        switch outcome {
        case .point:
            output.appendLine(of: scanner, in: body, nanoseconds: scanner.timestamp ?? 0)
            for index in scanner.fields.indices {
                for type in FieldType.allCases {
                    _ = scanner.fields[index].convert(to: type, in: body, appendingTo: &converted)
                }
            }
        case .nothing: break
        case .invalid(let error):
            _ = error.message(in: body, lineAt: start.offset)
            _ = body.excerpt(ofLineAt: start.offset)
        }
    }
    return output.span.withUnsafeBufferPointer { Array($0) }
}

/// Returns how far the lines go, and how many of their ends and numbers disagree with a simpler reading.
private func readAsFinished(_ text: Span<UInt8>) -> (end: Int, disagreements: Int) {
    var line = FinishedLine()
    var (start, disagreements) = (0, 0)
    while line.read(text, from: start) {
        if endOfFinishedLine(in: text, from: start) != line.end { disagreements += 1 }
        for tag in line.tags(in: text) { _ = unescape(text.extracting(tag.value), as: .tag) }
        for index in line.fields.indices {
            let field = line.fields[index]
            let number = field.number(in: text)
            if field.type == .float, number != Double(text.string(at: field.value)) { disagreements += 1 }
            if field.type == .integer, number != field.integer(in: text).map(Double.init) {
                disagreements += 1
            }
            if line.numbers[index].bitPattern != (number ?? .nan).bitPattern { disagreements += 1 }
        }
        start = line.end
    }
    return (start, disagreements)
}
