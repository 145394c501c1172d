import WeirConfig
import WeirLineProtocol
import WeirPlatform

/// Why a line is rejected. It holds only positions and numbers: a message is built for the few that are shown.
enum LineRejection: Error {
    case syntax(LineError)
    case timestampOutOfRange(written: Int64)
    case tooOld(written: Int64)
    case tooNew(written: Int64)
    case tooNewForRollup(written: Int64)
    case measurementNotAllowed(Range<Int>)
    case unknownField(Field)
    case wrongType(Field, wanted: FieldType)
    case outsideRange(Field, ClosedRange<Double>)
    case keyTooLong
    case ambiguousKey
    case tooManySeries(limit: Int, SeriesGrowth, at: Instant)
    case reservedTag(Range<Int>?)
    case noDestination(measurement: Range<Int>)
    /// As `noDestination`, for a point that was transformed.
    case notRoutable(Bucket)
    case forbiddenBucket(Bucket)
    case slashInBucketTag
    case badBucketName
    case tooManyBuckets(limit: Int)

    var cause: LineRejectionCause {
        switch self {
        case .syntax(let error):
            switch error.cause {
            case .lineTooLong, .stringTooLong, .keyTooLong: .tooLong
            case .tagNamedTime, .fieldNamedTime: .reservedName
            case .timestampOutOfRange: .timestampRange
            default: .syntax
            }
        case .ambiguousKey: .syntax
        case .timestampOutOfRange: .timestampRange
        case .tooOld: .tooOld
        case .tooNew, .tooNewForRollup: .tooNew
        case .measurementNotAllowed: .measurement
        case .unknownField, .wrongType, .outsideRange: .schema
        case .keyTooLong: .tooLong
        case .tooManySeries: .maxSeries
        case .reservedTag: .reservedName
        case .noDestination, .notRoutable: .noDestination
        case .forbiddenBucket, .slashInBucketTag, .badBucketName, .tooManyBuckets: .bucket
        }
    }

    func message(in text: Span<UInt8>, lineAt start: Int, times: TimeRules) -> String {
        switch self {
        case .syntax(let error): error.message(in: text, lineAt: start)
        case .timestampOutOfRange(let written): times.explain(written, "is out of range")
        case .tooOld(let written): times.explain(written, "is older than this token's max_age allows")
        case .tooNew(let written):
            times.explain(written, "is further ahead than this token's max_future allows")
        case .tooNewForRollup(let written):
            times.explain(written, "is over a day ahead, too far for a rollup")
        case .measurementNotAllowed(let name):
            "this token may not write the measurement \(text.quoted(at: name))"
        case .unknownField(let field):
            "field \(text.quoted(at: field.key)) is not in the schema, which is strict"
        case .wrongType(let field, let wanted):
            "field \(text.quoted(at: field.key)) must be of type \(wanted.rawValue) by the schema, and the "
                + "\(field.type.rawValue) \(text.quoted(at: field.value)) cannot be converted without loss"
        case .outsideRange(let field, let range):
            "field \(text.quoted(at: field.key)) is \(text.quoted(at: field.value)), outside the schema's range of "
                + "\(range.lowerBound) to \(range.upperBound)"
        case .keyTooLong:
            "with the tags that are set here, the series key and a field's name are longer than 64 KiB"
        case .ambiguousKey: ambiguousKeyMessage
        case .tooManySeries(let limit, let growth, let now):
            "this would be a new series, and the token is at its max_series of \(limit)"
                + (growth.cause(at: now).map { "; \($0)" } ?? "")
        case .reservedTag(let key):
            (key.map { "tag \(text.quoted(at: $0))" } ?? "a tag of this token")
                + #" starts with "weir_", which is reserved on points that are rolled up; rename it"#
        case .noDestination(let name):
            "no upstream takes the measurement \(text.quoted(at: name)) in this bucket, raw or rolled up"
        case .notRoutable(let bucket):
            "after its transforms, no upstream takes this line in the bucket \(bucket.name.quoted), raw or rolled up"
        case .forbiddenBucket(let bucket):
            "a tag routes this line to the bucket \(bucket.name.quoted), which this token may not write to"
        case .slashInBucketTag: #"a tag that chooses this line's bucket has a "/" in its value"#
        case .badBucketName:
            "the bucket that this line is routed to would have a name of over 255 bytes, or with a control character"
        case .tooManyBuckets(let limit):
            "this request is already routed to \(limit) buckets, which is the limit; send smaller requests"
        }
    }
}
