import WeirLineProtocol

/// The quick path, for a series as scrapers send it: short labels with `__name__` first, and then one sample.
enum UsualSeries {
    /// Within this size, no series key is too long.
    static var maxBytes: Int { 4 << 10 }

    /// Appends its line. Returns false, having appended nothing, for any other series.
    @inline(never) static func convert(
        _ message: Range<Int>, of body: Span<UInt8>, keepsNameTag: Bool, into text: inout LineBuffer
    ) -> Bool {
        let end = message.upperBound
        guard let first = label(at: message.lowerBound, before: end, in: body),
            body.isNameLabel(at: first.name)
        else { return false }
        let start = text.count
        text.appendMeasurement(first.value, of: body)
        if keepsNameTag { text.appendTag(key: first.name, value: first.value, of: body) }
        var position = first.value.upperBound
        while let (name, value) = label(at: position, before: end, in: body), !body.isNameLabel(at: name) {
            text.appendTag(key: name, value: value, of: body)
            position = value.upperBound
        }
        var reader = ProtobufReader(position..<end)
        guard let field = try? reader.next(in: body), field.number == 2, reader.position == end,
            let sample = try? Sample(field.bytes(), in: body), sample.value.isFinite
        else {
            text.truncate(to: start)
            return false
        }
        sample.endLine(&text)
        return true
    }

    /// Reads `0A length 0A length name 12 length value`, where each length is one byte and the last is not 0.
    @inline(always) private static func label(at start: Int, before limit: Int, in body: Span<UInt8>)
        -> (name: Range<Int>, value: Range<Int>)?
    {
        guard let head = body.inner(UInt32.self, at: start)?.littleEndian, head & 0x80FF_80FF == 0x000A_000A
        else { return nil }
        let (nameEnd, end) = (start &+ 4 &+ Int(head >> 24), start &+ 2 &+ Int(head >> 8 & 0x7F))
        let valueCount = end &- nameEnd &- 2
        guard end <= limit, valueCount > 0, let middle = body.inner(UInt16.self, at: nameEnd)?.littleEndian,
            Int(middle) == 0x12 | valueCount &<< 8
        else { return nil }
        return (Range(uncheckedBounds: (start &+ 4, nameEnd)), Range(uncheckedBounds: (nameEnd &+ 2, end)))
    }
}

extension Span<UInt8> {
    /// Whether `name` holds `__name__`.
    @inline(always) func isNameLabel(at name: Range<Int>) -> Bool {
        name.upperBound &- name.lowerBound == 8
            && inner(UInt64.self, at: name.lowerBound)?.bigEndian == 0x5F5F_6E61_6D65_5F5F
    }
}
