import WeirConfig
import WeirLineProtocol

/// The `where` and `unless` of one rule.
struct TagFilter: Sendable {
    private struct Condition {
        let key: [UInt8]
        let values: [Glob]
        /// Whether the value must match, or must not.
        let isRequired: Bool
    }

    private let conditions: [Condition]

    init(_ selector: PointSelector) {
        conditions =
            selector.required.map { Condition(key: Array($0.key.utf8), values: $0.values, isRequired: true) }
            + selector.excluded.map {
                Condition(key: Array($0.key.utf8), values: $0.values, isRequired: false)
            }
    }

    var isEmpty: Bool { conditions.isEmpty }

    @inline(always) func accepts(tagMatches: (_ key: Span<UInt8>, _ patterns: [Glob]) -> Bool) -> Bool {
        for condition in conditions {
            let key = condition.key
            if tagMatches(key.span, condition.values) != condition.isRequired { return false }
        }
        return true
    }

    /// `tags` are positions in `text`, which is line protocol.
    func accepts(_ tags: Span<Tag>, in text: Span<UInt8>) -> Bool {
        accepts { key, patterns in
            for index in tags.indices
            where withUnescaped(text.extracting(tags[index].key), as: .tag, { $0.equals(key) }) {
                return withUnescaped(text.extracting(tags[index].value), as: .tag) { patterns.anyMatches($0) }
            }
            return patterns.anyMatches(Span())
        }
    }
}
