import WeirLineProtocol

/// A `[[schema]]`: what the points of a measurement must look like. Names are not escaped.
public struct Schema: Equatable, Sendable {
    public var bucket: Glob
    public var measurement: Glob
    public var fields: [String: FieldType]
    /// Whether a line is refused if it has a field that `fields` does not list.
    public var isStrict: Bool
    public var ranges: [String: ClosedRange<Double>]
    public var keepTags: [Glob]
    /// From a tag's key to path patterns, in which `*` is one segment and `**` any number.
    public var urlTags: [String: [String]]
    public var uniqueTime: Bool

    public init(
        bucket: Glob = "*",
        measurement: Glob = "*",
        fields: [String: FieldType] = [:],
        isStrict: Bool = false,
        ranges: [String: ClosedRange<Double>] = [:],
        keepTags: [Glob] = ["*"],
        urlTags: [String: [String]] = [:],
        uniqueTime: Bool = false
    ) {
        self.bucket = bucket
        self.measurement = measurement
        self.fields = fields
        self.isStrict = isStrict
        self.ranges = ranges
        self.keepTags = keepTags
        self.urlTags = urlTags
        self.uniqueTime = uniqueTime
    }
}
