import WeirDecoders
import WeirLineProtocol

/// Converts `body` whole and in tiny slices. Both must give the same lines, and each must be one point.
func checkConversion(of body: Span<UInt8>, makeConverter: () -> any LineConverter) {
    let whole = convert(body, with: makeConverter(), sliceBytes: 1 << 20)
    let sliced = convert(body, with: makeConverter(), sliceBytes: 1 + body.count % 61)
    precondition(whole == sliced, "the size of the slices changed the result")
    guard let text = whole?.text else { return }

    var scanner = LineScanner()
    var position = LinePosition()
    while position.offset < text.count {
        let start = position
        switch scanner.scan(text.span, at: &position) {
        case .point:
            precondition(scanner.timestamp != nil, "a line has no time")
            let line = text.span.extracting(start.offset..<position.offset)
            precondition(influxDBReadsAsOneLine(line), "InfluxDB would misread a line")
        case .nothing: preconditionFailure("a point became a comment or a blank line")
        case .invalid(let error):
            // What a sender can get wrong in a sound body. Any other cause is a fault in the escaping.
            let causes: [LineError.Cause] = [
                .repeatedTag, .tagNamedTime, .timestampOutOfRange, .keyTooLong, .lineTooLong,
            ]
            precondition(causes.contains(error.cause), error.message(in: text.span))
        }
        precondition(position.number == start.number + 1, "a point took more than one line")
    }
}

private struct Converted: Equatable {
    var text: [UInt8] = []
    var errors: [PointError] = []
    var skippedValues = 0
}

/// Nil if the body is refused.
private func convert(_ body: Span<UInt8>, with converter: any LineConverter, sliceBytes: Int) -> Converted? {
    let maxBytes = 64 << 10
    var lines = ConvertedLines(maxBytes: maxBytes)
    var result = Converted()
    while let isFinished = try? converter.convertSlice(of: body, sliceBytes: sliceBytes, into: &lines) {
        lines.text.span.withUnsafeBufferPointer { result.text += $0 }
        for index in lines.errors.indices { result.errors.append(lines.errors[index]) }
        result.skippedValues += lines.skippedValues
        precondition(result.text.count <= maxBytes, "the lines passed their limit")
        if isFinished { return result }
        lines.beginSlice()
    }
    return nil
}
