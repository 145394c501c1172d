import WeirLineProtocol

// The parts of OTLP's metrics that lead to its data points, by field number:
//
//     ExportMetricsServiceRequest  1 ResourceMetrics[]
//     ResourceMetrics              1 Resource (1 KeyValue[]), 2 ScopeMetrics[]
//     ScopeMetrics                 2 Metric[]
//     Metric                       1 name, and one of the data messages that `MetricKind` numbers
//     each data message            1 data points; a Sum also has 2 temporality, 3 is_monotonic

/// Converts OTLP's protobuf to one line for each data point, stamped in nanoseconds.
public final class OTLPConverter: LineConverter {
    /// What is wanted from a message. One whose fields may come in an awkward order is read in two passes.
    private enum Pass {
        case resources, resource, resourceAttributes, scopes, metrics, metricName, metricData, sumType
        case points(MetricKind)
    }

    /// A data point or an attribute is read in one step, so its size bounds the time that this takes.
    static let maxMessageBytes = 256 << 10
    private static let cumulativeTemporality: UInt64 = 2

    private let isResourceTag: (Span<UInt8>) -> Bool
    /// The passes under way, innermost last. The schema, not the body, sets their depth.
    private var passes: [(pass: Pass, reader: ProtobufReader)] = []
    private var hasBegun = false
    private var tags = AttributeTags()
    private var measurement = LineBuffer()
    private var isNameTooLong = false
    private var (isCumulative, isMonotonic) = (false, false)
    private var point = DataPoint()

    /// `isResourceTag` chooses, by key, the attributes of a resource that become tags.
    public init(isResourceTag: @escaping (Span<UInt8>) -> Bool) { self.isResourceTag = isResourceTag }

    public var heldBytes: Int { measurement.count + tags.heldBytes + point.heldBytes }

    public func convertSlice(of body: Span<UInt8>, sliceBytes: Int, into lines: inout ConvertedLines)
        throws(ConversionError) -> Bool
    {
        if !exchange(&hasBegun, with: true) { begin(.resources, in: body.indices) }
        var budget = sliceBytes
        while budget > 0, lines.text.count < sliceBytes, let pass = passes.last?.pass {
            guard let field = try passes[passes.count - 1].reader.next(in: body) else {
                if case .resource = pass { tags.endResource() }
                passes.removeLast()
                continue
            }
            budget -= try 2 + read(field, in: pass, of: body, into: &lines)
        }
        return passes.isEmpty
    }

    /// The pass that is begun last runs first.
    private func begin(_ pass: Pass, in message: Range<Int>) {
        passes.append((pass, ProtobufReader(message)))
    }

    /// Returns how many of the field's bytes it has read, apart from those that it leaves to another pass.
    private func read(
        _ field: ProtobufField, in pass: Pass, of body: Span<UInt8>, into lines: inout ConvertedLines
    ) throws(ConversionError) -> Int {
        switch (pass, field.number) {
        case (.resources, 1):
            tags.beginResource()
            begin(.scopes, in: try field.bytes())
            begin(.resource, in: try field.bytes())
        case (.resource, 1): begin(.resourceAttributes, in: try field.bytes())
        case (.resourceAttributes, 1):
            try tags.add(try field.bytes(), of: body, if: isResourceTag)
            return try field.bytes().count
        case (.scopes, 2): begin(.metrics, in: try field.bytes())
        case (.metrics, 2):
            setName(0..<0, of: body)
            begin(.metricData, in: try field.bytes())
            begin(.metricName, in: try field.bytes())
        case (.metricName, 1):
            setName(try field.bytes(), of: body)
            return measurement.count
        case (.metricData, _):
            guard let kind = MetricKind(rawValue: field.number) else { break }
            (isCumulative, isMonotonic) = (false, false)
            begin(.points(kind), in: try field.bytes())
            if kind == .sum { begin(.sumType, in: try field.bytes()) }
        case (.sumType, 2): isCumulative = try field.varint() == Self.cumulativeTemporality
        case (.sumType, 3): isMonotonic = try field.varint() != 0
        case (.points(let kind), 1):
            if let error = try writePoint(try field.bytes(), kind, of: body, to: &lines) {
                lines.errors.append(error)
            }
            try lines.checkRoom()
            return try field.bytes().count
        default: break
        }
        return 0
    }

    private func setName(_ name: Range<Int>, of body: Span<UInt8>) {
        measurement.removeAll()
        isNameTooLong = name.count > LineLimits.seriesAndFieldKeyBytes
        if !name.isEmpty, !isNameTooLong { measurement.appendMeasurement(name, of: body) }
    }

    private func writePoint(
        _ message: Range<Int>, _ kind: MetricKind, of body: Span<UInt8>, to lines: inout ConvertedLines
    ) throws(ConversionError) -> PointError? {
        guard message.count <= Self.maxMessageBytes else { return .pointTooLarge }
        tags.beginPoint()
        try point.read(message, kind, of: body, addingAttributesTo: &tags)
        guard !isNameTooLong, !tags.isTooLong else { return .keyTooLong }
        guard !measurement.isEmpty else { return .noName }
        if let error = point.error { return error }
        guard point.hasValue else {
            lines.skippedValues += 1
            return nil
        }
        lines.text.append(contentsOf: measurement)
        tags.write(to: &lines.text)
        point.writeFieldsAndTime(isCounter: isCumulative && isMonotonic, to: &lines)
        return nil
    }
}
