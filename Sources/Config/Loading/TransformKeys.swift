import WeirLineProtocol

extension Transform {
    init(_ table: TableReader) {
        self.init(name: table.required("name", .name, example: #""tidy""#) ?? "")
        table.read("token", ValueParser.glob.nonEmptyList, into: &tokens)
        selector = PointSelector(table)
        table.read("drop", .flag, into: &drops)
        table.read("drop_tags", ValueParser.glob.list, into: &dropTags)
        table.read("keep_tags", ValueParser.glob.list, into: &keepTags)
        table.read("drop_fields", ValueParser.glob.list, into: &dropFields)
        table.read("keep_fields", ValueParser.glob.nonEmptyList, into: &keepFields)
        renameMeasurement = table.optional("rename_measurement", .measurement)
        let tagNames = ValueParser.tagKey.dictionary(keys: .name, example: #"{ hostname = "host" }"#)
        table.read("rename_tags", tagNames, into: &renameTags)
        let fieldNames = ValueParser.fieldKey.dictionary(keys: .name, example: #"{ value = "celsius" }"#)
        table.read("rename_fields", fieldNames, into: &renameFields)
        let tags = ValueParser.lineText.dictionary(keys: .tagKey, example: #"{ site = "berlin" }"#)
        table.read("set_tags", tags, into: &setTags)
        let limits = ValueParser.count(1...100_000_000).dictionary(keys: .name, example: "{ path = 1000 }")
        table.read("max_tag_values", limits, into: &maxTagValues)
        toBucket = table.optional("to_bucket", ValueParser.name.map(BucketTemplate.init))
        toUpstreams = table.optional("to_upstreams", ValueParser.upstreamName.list)
    }
}

extension CrossChecks {
    static func check(transforms: [Entry<Transform>], against upstreams: [Upstream]) {
        reportDuplicates(in: transforms, key: "name", of: { [$0.name] }) {
            "the transform on line \($0.table.line) is also named \($0.value.name.quoted)"
        }
        for transform in transforms {
            for name in transform.value.toUpstreams ?? [] {
                let upstream = upstreams.first { $0.name == name }
                guard upstream?.send.contains(.raw) != true else { continue }
                let cause = upstream == nil ? "which is not an upstream" : #"which lacks "raw" in send"#
                transform.table.report("to_upstreams", "to_upstreams names \(name.quoted), \(cause)")
            }
        }
    }
}

extension ValueParser<String> {
    fileprivate static var measurement: ValueParser {
        lineText.written(as: .measurement)
            .refusing("must not start with # or a byte order mark, which a line cannot carry") {
                $0.unicodeScalars.first == "#" || $0.unicodeScalars.first == "\u{FEFF}"
            }
    }

    fileprivate static var fieldKey: ValueParser {
        lineText.written(as: .fieldKey).refusing(#"must not be "time", which is reserved"#) { $0 == "time" }
    }

    /// Refuses a name that InfluxDB would read back as another.
    private func written(as kind: TextKind) -> ValueParser {
        refusing("has a backslash before a separator or a quote, which line protocol cannot carry") {
            let written = escape($0.utf8, as: kind)
            return !unescape(written.span, as: kind).elementsEqual($0.utf8)
        }
    }
}
