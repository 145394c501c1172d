import WeirLineProtocol

// OTLP's data points, by field number. Every kind has 3 time_unix_nano.
//
//     gauge, sum             7 attributes, 8 flags, 4 as_double or 6 as_int
//     histogram              9 attributes, 10 flags, 4 count, 5 sum, 11 min, 12 max,
//                            6 bucket_counts[], 7 explicit_bounds[]
//     exponential histogram  1 attributes, 10 flags, 4 count, 5 sum, 12 min, 13 max
//     summary                7 attributes, 8 flags, 4 count, 5 sum, 6 quantiles[] (1 quantile, 2 value)

/// The raw value is the number of its field in a `Metric`.
enum MetricKind: Int {
    case gauge = 5
    case sum = 7
    case histogram = 9
    case exponentialHistogram = 10
    case summary = 11
}

/// The values of one data point. It is reused, to keep the storage of its lists.
struct DataPoint {
    private static let noRecordedValueFlag: UInt64 = 1

    private var kind = MetricKind.gauge
    private var time: UInt64 = 0
    private var flags: UInt64 = 0
    /// A number's value, or the count of any other kind.
    private var value: Double?
    private var sum: Double?
    private var min: Double?
    private var max: Double?
    private var bucketCounts: [UInt64] = []
    /// As bit patterns.
    private var bounds: [UInt64] = []
    private var quantiles: [(rank: Double, value: Double)] = []

    var heldBytes: Int { 8 * (bucketCounts.capacity + bounds.capacity) + 16 * quantiles.capacity }

    var error: PointError? {
        if time == 0 { return .noTime }
        let hasBuckets = !bucketCounts.isEmpty || !bounds.isEmpty
        return hasValue && hasBuckets && bucketCounts.count != bounds.count + 1
            ? .bucketsDoNotMatchBounds : nil
    }

    /// Whether a line can hold it.
    var hasValue: Bool { flags & Self.noRecordedValueFlag == 0 && value?.isFinite == true }

    private var isNumber: Bool { kind == .gauge || kind == .sum }

    // MARK: Reading

    mutating func read(
        _ message: Range<Int>, _ kind: MetricKind, of body: Span<UInt8>,
        addingAttributesTo tags: inout AttributeTags
    ) throws(ConversionError) {
        reset(to: kind)
        var reader = ProtobufReader(message)
        while let field = try reader.next(in: body) {
            switch (kind, field.number) {
            case (_, 3): time = try field.fixed64()
            case (.gauge, 7), (.sum, 7), (.summary, 7), (.histogram, 9), (.exponentialHistogram, 1):
                try tags.add(try field.bytes(), of: body) { _ in true }
            case (.gauge, 8), (.sum, 8), (.summary, 8), (.histogram, 10), (.exponentialHistogram, 10):
                flags = try field.varint()
            case (.gauge, 4), (.sum, 4): value = try field.double()
            case (.gauge, 6), (.sum, 6): value = Double(Int64(bitPattern: try field.fixed64()))
            case (.histogram, 4), (.exponentialHistogram, 4), (.summary, 4):
                value = Double(try field.fixed64())
            case (.histogram, 5), (.exponentialHistogram, 5), (.summary, 5): sum = try field.double()
            case (.histogram, 11), (.exponentialHistogram, 12): min = try field.double()
            case (.histogram, 12), (.exponentialHistogram, 13): max = try field.double()
            case (.histogram, 6): try field.appendFixed64s(in: body, to: &bucketCounts)
            case (.histogram, 7): try field.appendFixed64s(in: body, to: &bounds)
            case (.summary, 6): try addQuantile(try field.bytes(), of: body)
            default: continue
            }
        }
    }

    /// Protobuf leaves out a zero, unless the field is optional.
    private mutating func reset(to kind: MetricKind) {
        (self.kind, time, flags, min, max) = (kind, 0, 0, nil, nil)
        value = isNumber ? nil : 0
        sum = kind == .summary ? 0 : nil
        bucketCounts.removeAll(keepingCapacity: true)
        bounds.removeAll(keepingCapacity: true)
        quantiles.removeAll(keepingCapacity: true)
    }

    private mutating func addQuantile(_ message: Range<Int>, of body: Span<UInt8>) throws(ConversionError) {
        var (reader, rank, value) = (ProtobufReader(message), 0.0, 0.0)
        while let field = try reader.next(in: body) {
            if field.number == 1 { rank = try field.double() }
            if field.number == 2 { value = try field.double() }
        }
        quantiles.append((rank, value))
    }

    // MARK: Writing

    /// Ends the line of a point that `hasValue`. Every field is a float, since SDKs switch a metric between
    /// integers and floats, which InfluxDB would refuse.
    func writeFieldsAndTime(isCounter: Bool, to lines: inout ConvertedLines) {
        lines.text.append(literal: !isNumber ? " count=" : isCounter ? " counter=" : " gauge=")
        lines.text.appendFloat(value ?? 0)
        lines.appendField(",sum=", sum)
        lines.appendField(",min=", min)
        lines.appendField(",max=", max)
        var total = 0.0
        for (index, count) in bucketCounts.enumerated() {
            total += Double(count)
            if index < bounds.count {
                lines.appendField(namedAfter: Double(bitPattern: bounds[index]), total)
            } else {
                lines.appendField(",+Inf=", total)
            }
        }
        for quantile in quantiles { lines.appendField(namedAfter: quantile.rank, quantile.value) }
        lines.text.append(UInt8(ascii: " "))
        lines.text.appendDecimal(unsigned: time)
        lines.text.append(UInt8(ascii: "\n"))
    }
}

extension ConvertedLines {
    fileprivate mutating func appendField(_ prefix: StaticString, _ value: Double?) {
        guard let value else { return }
        guard value.isFinite else { return skippedValues += 1 }
        text.append(literal: prefix)
        text.appendFloat(value)
    }

    fileprivate mutating func appendField(namedAfter number: Double, _ value: Double) {
        guard number.isFinite, value.isFinite else { return skippedValues += 1 }
        text.append(UInt8(ascii: ","))
        text.appendFloat(number, allowsExponent: false)
        appendField("=", value)
    }
}
