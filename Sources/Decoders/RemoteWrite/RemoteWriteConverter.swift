import WeirLineProtocol

// The parts of Prometheus remote write 1.0 that weir reads, by field number:
//
//     WriteRequest  1 TimeSeries[]
//     TimeSeries    1 Label[], 2 Sample[], 4 Histogram[]
//     Label         1 name, 2 value
//     Sample        1 value, 2 milliseconds
//     Histogram     1 or 2 count (as an integer or a float), 3 sum, 15 milliseconds

/// Converts a `WriteRequest` to one line for each sample, stamped in milliseconds.
public final class RemoteWriteConverter: LineConverter {
    /// Labels may follow samples, so each series is read twice. A slice may end after any field.
    private enum Phase { case betweenSeries, labels, samples }

    /// The least that a sample's line holds after its series key: ` value=0 0` and a newline.
    private static let minFieldBytes = 11

    private let keepsNameTag: Bool
    private var phase = Phase.betweenSeries
    private var request: ProtobufReader?
    private var series = ProtobufReader(0..<0)
    /// At the first sample of the current series, once one has been seen.
    private var firstSample: ProtobufReader?
    private var finiteSamples = 0
    private var measurement = LineBuffer()
    private var tags = LineBuffer()
    private var isKeyTooLong = false

    /// InfluxDB 1.x keeps `__name__` as a tag, besides naming the measurement after it.
    public init(keepsNameTag: Bool) { self.keepsNameTag = keepsNameTag }

    public var heldBytes: Int { measurement.count + tags.count }

    public var bytesRead: Int? { request?.position }

    public func convertSlice(of body: Span<UInt8>, sliceBytes: Int, into lines: inout ConvertedLines)
        throws(ConversionError) -> Bool
    {
        var request = request ?? ProtobufReader(body.indices)
        defer { self.request = request }
        // Each field costs one, and each label its bytes. Lines are limited by their text.
        var budget = sliceBytes
        while budget > 0, lines.text.count < sliceBytes {
            if phase == .betweenSeries {
                guard let field = try request.next(in: body) else { return true }
                budget &-= 1
                guard field.number == 1 else { continue }
                let message = try field.bytes()
                if message.count <= min(sliceBytes, UsualSeries.maxBytes),
                    UsualSeries.convert(message, of: body, keepsNameTag: keepsNameTag, into: &lines.text)
                {
                    budget &-= message.count
                    try lines.checkRoom()
                    continue
                }
                beginSeries(message)
            }
            if phase == .labels, try readLabels(in: body, budget: &budget) {
                try beginSamples(for: &lines)
            }
            if phase == .samples, try writeSamples(in: body, budget: &budget, to: &lines, upTo: sliceBytes) {
                phase = .betweenSeries
            }
        }
        return false
    }

    private func beginSeries(_ message: Range<Int>) {
        (phase, series, firstSample) = (.labels, ProtobufReader(message), nil)
        (finiteSamples, isKeyTooLong) = (0, false)
        measurement.removeAll()
        tags.removeAll()
    }

    /// Returns whether it has reached the end of the series.
    private func readLabels(in body: Span<UInt8>, budget: inout Int) throws(ConversionError) -> Bool {
        var reader = series
        defer { series = reader }
        while budget > 0 {
            let before = reader
            guard let field = try reader.next(in: body) else { return true }
            budget &-= 1
            guard field.number == 1 || field.number == 2 || field.number == 4 else { continue }
            let message = try field.bytes()
            if field.number == 1 {
                budget &-= message.count
                try addLabel(message, in: body)
            } else if firstSample == nil {
                firstSample = before
            } else if field.number == 2 {
                // The first is left out of the count, so that the usual lone sample is read only once.
                budget &-= message.count
                if try Sample(message, in: body).value.isFinite { finiteSamples &+= 1 }
            }
        }
        return false
    }

    @inline(always) private func addLabel(_ message: Range<Int>, in body: Span<UInt8>) throws(ConversionError)
    {
        guard message.count &+ tags.count <= LineLimits.seriesAndFieldKeyBytes else {
            return isKeyTooLong = true
        }
        var (reader, name, value) = (ProtobufReader(message), 0..<0, 0..<0)
        while let field = try reader.next(in: body) {
            if field.number == 1 { name = try field.bytes() }
            if field.number == 2 { value = try field.bytes() }
        }
        // To Prometheus, as to InfluxDB, an empty label is the same as none.
        guard !value.isEmpty else { return }
        if body.isNameLabel(at: name) {
            measurement.removeAll()
            measurement.appendMeasurement(value, of: body)
            guard keepsNameTag else { return }
        }
        tags.appendTag(key: name, value: value, of: body)
    }

    private func beginSamples(for lines: inout ConvertedLines) throws(ConversionError) {
        (phase, series) = (.samples, firstSample ?? series)
        // InfluxDB 1.x's name for a series that has none.
        if measurement.isEmpty { measurement.append(literal: "prom_metric_not_specified") }
        guard !isKeyTooLong else { return }
        // Long labels with many samples are refused before any of their lines is written.
        try lines.checkRoom(for: finiteSamples * (measurement.count + tags.count + Self.minFieldBytes))
    }

    /// Returns whether it has reached the end of the series.
    private func writeSamples(
        in body: Span<UInt8>, budget: inout Int, to lines: inout ConvertedLines, upTo sliceBytes: Int
    ) throws(ConversionError) -> Bool {
        while budget > 0, lines.text.count < sliceBytes {
            guard let field = try series.next(in: body) else { return true }
            budget &-= 1
            guard field.number == 2 || field.number == 4 else { continue }
            let message = try field.bytes()
            budget &-= message.count
            let sample =
                if field.number == 2 { try Sample(message, in: body) } else {
                    try Sample(histogram: message, in: body)
                }
            write(sample, to: &lines)
            try lines.checkRoom()
        }
        return false
    }

    @inline(always) private func write(_ sample: Sample, to lines: inout ConvertedLines) {
        guard sample.value.isFinite else { return lines.skippedValues += 1 }
        guard !isKeyTooLong else { return lines.errors.append(.keyTooLong) }
        lines.text.append(contentsOf: measurement)
        lines.text.append(contentsOf: tags)
        if sample.sum?.isFinite == false { lines.skippedValues += 1 }
        sample.endLine(&lines.text)
    }
}
