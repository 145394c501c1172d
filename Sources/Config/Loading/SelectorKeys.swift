extension PointSelector {
    /// Reads the keys that select points, from a table that has other keys too.
    init(_ table: TableReader) {
        self.init()
        table.read("bucket", ValueParser.glob.nonEmptyList, into: &buckets)
        table.read("measurement", ValueParser.glob.nonEmptyList, into: &measurements)
        table.read("where", .tagConditions(example: #"{ env = ["prod", "staging"] }"#), into: &required)
        table.read("unless", .tagConditions(example: #"{ host = "test-*" }"#), into: &excluded)
    }
}

extension ValueParser<[PointSelector.TagCondition]> {
    fileprivate static func tagConditions(example: String) -> ValueParser {
        // The empty pattern stands for a missing tag.
        let pattern = ValueParser<Glob>.scalar("a pattern of up to 255 bytes, with no control characters") {
            $0.utf8.count <= 255 && !$0.hasControlCharacter ? Glob($0) : nil
        }
        return pattern.inQuotes.nonEmptyList.table(keys: .name, example: example).map { members in
            members.map { PointSelector.TagCondition(key: $0.key, values: $0.value) }
                .sorted { $0.key.utf8.lexicographicallyPrecedes($1.key.utf8) }
        }
    }
}
