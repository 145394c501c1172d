/// The messages of OTLP's metrics, with the JSON names of the fields that `OTLPConverter` reads.
enum OTLPMessage: Int, CaseIterable {
    case request, resourceMetrics, resource, scopeMetrics, metric
    case gauge, sum, histogram, exponentialHistogram, summary
    case numberPoint, histogramPoint, exponentialPoint, summaryPoint, quantile
    case keyValue, anyValue, array, map

    enum ValueType: Equatable {
        case message(OTLPMessage)
        case string, bool, double, int64, fixed64, signedFixed64, temporality
    }

    final class Field: Sendable {
        let name: String
        let number: Int
        let type: ValueType
        let isRepeated: Bool
        fileprivate let lowercasedName: [UInt8]

        fileprivate init(_ name: String, _ number: Int, _ type: ValueType, isRepeated: Bool = false) {
            (self.name, self.number, self.type, self.isRepeated) = (name, number, type, isRepeated)
            lowercasedName = Array(name.lowercased().utf8)
        }

        /// Senders write `timeUnixNano`, and protobuf's JSON mapping also allows `time_unix_nano`.
        fileprivate func isNamed(_ key: Span<UInt8>) -> Bool {
            guard key.count <= 2 * lowercasedName.count else { return false }
            var matched = 0
            for index in key.indices where key[index] != UInt8(ascii: "_") {
                guard matched < lowercasedName.count, key[index] | 0x20 == lowercasedName[matched] else {
                    return false
                }
                matched += 1
            }
            return matched == lowercasedName.count
        }
    }

    private static let fieldsByMessage = allCases.map(\.fields)

    func field(named key: Span<UInt8>) -> Field? {
        for field in Self.fieldsByMessage[rawValue] where field.isNamed(key) { return field }
        return nil
    }

    private var fields: [Field] {
        func list(_ name: String, _ number: Int, of message: OTLPMessage) -> Field {
            Field(name, number, .message(message), isRepeated: true)
        }
        func point(attributes: Int, flags: Int, _ others: Field...) -> [Field] {
            [list("attributes", attributes, of: .keyValue), Field("timeUnixNano", 3, .fixed64)]
                + [Field("flags", flags, .int64)] + others
        }
        let (count, sum) = (Field("count", 4, .fixed64), Field("sum", 5, .double))
        return switch self {
        case .request: [list("resourceMetrics", 1, of: .resourceMetrics)]
        case .resourceMetrics:
            [Field("resource", 1, .message(.resource)), list("scopeMetrics", 2, of: .scopeMetrics)]
        case .resource: [list("attributes", 1, of: .keyValue)]
        case .scopeMetrics: [list("metrics", 2, of: .metric)]
        case .metric:
            [
                Field("name", 1, .string), Field("gauge", 5, .message(.gauge)),
                Field("sum", 7, .message(.sum)),
                Field("histogram", 9, .message(.histogram)),
                Field("exponentialHistogram", 10, .message(.exponentialHistogram)),
                Field("summary", 11, .message(.summary)),
            ]
        case .gauge: [list("dataPoints", 1, of: .numberPoint)]
        case .sum:
            [
                list("dataPoints", 1, of: .numberPoint), Field("aggregationTemporality", 2, .temporality),
                Field("isMonotonic", 3, .bool),
            ]
        case .histogram: [list("dataPoints", 1, of: .histogramPoint)]
        case .exponentialHistogram: [list("dataPoints", 1, of: .exponentialPoint)]
        case .summary: [list("dataPoints", 1, of: .summaryPoint)]
        case .numberPoint:
            point(attributes: 7, flags: 8, Field("asDouble", 4, .double), Field("asInt", 6, .signedFixed64))
        case .histogramPoint:
            point(
                attributes: 9, flags: 10, count, sum, Field("min", 11, .double), Field("max", 12, .double),
                Field("bucketCounts", 6, .fixed64, isRepeated: true),
                Field("explicitBounds", 7, .double, isRepeated: true))
        case .exponentialPoint:
            point(attributes: 1, flags: 10, count, sum, Field("min", 12, .double), Field("max", 13, .double))
        case .summaryPoint:
            point(attributes: 7, flags: 8, count, sum, list("quantileValues", 6, of: .quantile))
        case .quantile: [Field("quantile", 1, .double), Field("value", 2, .double)]
        case .keyValue: [Field("key", 1, .string), Field("value", 2, .message(.anyValue))]
        case .anyValue:
            [
                Field("stringValue", 1, .string), Field("boolValue", 2, .bool), Field("intValue", 3, .int64),
                Field("doubleValue", 4, .double), Field("arrayValue", 5, .message(.array)),
                Field("kvlistValue", 6, .message(.map)),
                // Bytes come as base64, which is also their text in a tag, so they pass for a string.
                Field("bytesValue", 1, .string),
            ]
        case .array: [list("values", 1, of: .anyValue)]
        case .map: [list("values", 1, of: .keyValue)]
        }
    }
}
