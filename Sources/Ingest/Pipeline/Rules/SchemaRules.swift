import WeirConfig
import WeirLineProtocol

/// A `[[schema]]`, compiled for one loop.
final class SchemaRules {
    private struct FieldRule {
        let type: FieldType?
        let range: ClosedRange<Double>?
    }

    enum TagAction: Equatable {
        case keep, drop
        /// Replace the value, by the patterns with this index.
        case reduce(Int)
    }

    let uniqueTime: Bool
    let changesTags: Bool
    let urlPatterns: [PathPatterns]
    private let isStrict: Bool
    private let fieldNames: NameLookup
    private let fieldRules: [FieldRule]
    private let tagNames: NameLookup
    private let tagActions: [TagAction]
    /// The patterns of `keep_tags` that are not plain names.
    private let keptTags: [Glob]

    init(_ schema: Schema) {
        uniqueTime = schema.uniqueTime
        isStrict = schema.isStrict
        changesTags = !schema.keepTags.matchEverything || !schema.urlTags.isEmpty

        let fields = Array(Set(schema.fields.keys).union(schema.ranges.keys))
        fieldNames = NameLookup(fields)
        fieldRules = fields.map {
            FieldRule(type: schema.fields[$0], range: schema.ranges[$0])
        }

        let urlTags = schema.urlTags.filter { schema.keepTags.anyMatches($0.key) }
        let plain = schema.keepTags.compactMap(\.literal).filter { urlTags[$0] == nil }
        urlPatterns = urlTags.map { PathPatterns($0.value) }
        tagNames = NameLookup(urlTags.map(\.key) + plain)
        tagActions = urlPatterns.indices.map(TagAction.reduce) + plain.map { _ in .keep }
        keptTags = schema.keepTags.filter { $0.literal == nil }
    }

    @inline(always) func action(forTag key: Span<UInt8>) -> TagAction {
        if let index = tagNames.index(of: key) { return tagActions[index] }
        return keptTags.anyMatches(key) ? .keep : .drop
    }

    /// Appends a space and the line's fields, each in its declared type. Returns whether any is unsigned.
    func appendFields(
        of line: borrowing LineScanner, in text: Span<UInt8>, to output: inout LineBuffer
    ) throws(LineRejection) -> Bool {
        let start = output.count
        var isConverting = false
        for index in line.fields.indices {
            let field = line.fields[index]
            let rule = rule(for: field, of: line, in: text)
            if isStrict, rule.type == nil { throw .unknownField(field) }
            if let type = rule.type, type != field.type {
                isConverting = true
                guard field.convert(to: type, in: text, appendingTo: &output) else {
                    throw .wrongType(field, wanted: type)
                }
            }
            if let range = rule.range, field.number(in: text).map(range.contains) != true {
                throw .outsideRange(field, range)
            }
        }
        // The conversions above were only checks. Most lines need none, and are copied whole.
        output.truncate(to: start)
        guard isConverting else {
            output.appendFields(of: line, in: text)
            return line.hasUnsigned
        }
        var hasUnsigned = false
        for index in line.fields.indices {
            let field = line.fields[index]
            let type = rule(for: field, of: line, in: text).type ?? field.type
            output.append(UInt8(ascii: index == 0 ? " " : ","))
            _ = field.convert(to: type, in: text, appendingTo: &output)
            hasUnsigned = hasUnsigned || type == .unsigned
        }
        return hasUnsigned
    }

    @inline(always)
    private func rule(for field: Field, of line: borrowing LineScanner, in text: Span<UInt8>) -> FieldRule {
        let index = line.withText(of: field.key, as: .fieldKey, in: text) { fieldNames.index(of: $0) }
        return index.map { fieldRules[$0] } ?? FieldRule(type: nil, range: nil)
    }
}
