/// Why a line is not line protocol. It holds positions and no text, so a million bad lines cost no memory.
public struct LineError: Error, Equatable, Sendable {
    public enum Cause: CaseIterable, Sendable {
        case missingMeasurement, missingFields
        case emptyTagKey, tagWithoutValue, equalsInTagValue, repeatedTag, tagNamedTime
        case emptyFieldKey, fieldWithoutValue, fieldNamedTime, blankBeforeFieldKey
        case invalidValue, notFinite, decimalComma, numberOutOfRange
        case unclosedString, textAfterString
        case invalidTimestamp, timestampOutOfRange, textAfterTimestamp
        case ambiguousBackslash, invalidUTF8, carriageReturn
        case lineTooLong, stringTooLong, keyTooLong
    }

    public let cause: Cause
    /// The measurement, tag or field that is wrong.
    let name: Range<Int>
    let value: Range<Int>

    init(_ cause: Cause, name: Range<Int> = 0..<0, value: Range<Int> = 0..<0) {
        self.cause = cause
        self.name = name
        self.value = value
    }

    /// The error message. `text` is what was being scanned.
    public func message(in text: Span<UInt8>) -> String {
        let name = text.quoted(at: name)
        let value = text.quoted(at: value)
        return switch cause {
        case .missingMeasurement: "the measurement is missing"
        case .missingFields: "\(name) has no fields; a line is: measurement,tag=value field=value timestamp"
        case .emptyTagKey: "a tag after \(name) has no name; remove the stray comma or space"
        case .tagWithoutValue: "tag \(name) has no value; give it one or leave the tag out"
        case .equalsInTagValue: #"tag \#(name) has a "=" in its value; write it as \="#
        case .repeatedTag: "tag \(name) appears twice"
        case .tagNamedTime: #"tag "time" has a reserved name; rename it"#
        case .emptyFieldKey: "a field after \(name) has no name; remove the stray comma or space"
        case .fieldWithoutValue:
            "field \(name) has no value"
                + (self.value.isEmpty ? "" : "; a space in \(value) needs a backslash")
        case .fieldNamedTime: #"field "time" has a reserved name, and the line has no other field; rename it"#
        case .blankBeforeFieldKey: "field \(name) starts with a tab or a NUL; remove it"
        case .invalidValue:
            "field \(name) has the value \(value), which is not a number (1.5, 2i, 3u), a boolean, "
                + "or a string in double quotes"
        case .notFinite:
            "field \(name) is \(value), but InfluxDB stores only finite numbers; leave the field out"
        case .decimalComma:
            "field \(name) has a comma in the number \(value); write a decimal point and no grouping"
        case .numberOutOfRange: "field \(name) has the value \(value), which is out of range for its type"
        case .unclosedString: "field \(name) has a string with no closing quote"
        case .textAfterString:
            #"field \#(name) has \#(value) after its closing quote; write a quote inside a string as \""#
        case .invalidTimestamp:
            "the timestamp \(value) is not a whole number"
                + (text.contains(ASCII.equals, in: self.value) ? "; separate fields with commas" : "")
        case .timestampOutOfRange: "the timestamp \(value) is out of range"
        case .textAfterTimestamp: "\(value) follows the timestamp; put each point on a line of its own"
        case .ambiguousBackslash:
            "a backslash in \(name) escapes the separator after it; a name or tag value cannot end in a backslash"
        case .invalidUTF8: "\(name) has bytes that are not valid UTF-8; convert the text to UTF-8"
        case .carriageReturn: "a carriage return has no line feed after it; end lines with LF or CRLF"
        case .lineTooLong: "the line is longer than 2 MiB"
        case .stringTooLong: "field \(name) has a string longer than 1 MiB"
        case .keyTooLong: "the series key, with a field's name, is longer than 64 KiB"
        }
    }
}

/// What to tell the writer of a line whose other fields were kept.
public let timeFieldWarning =
    #"a field named "time" was removed, as InfluxDB cannot store it; rename it to keep it"#
