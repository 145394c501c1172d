extension Configuration {
    /// Patterns and names in another program's syntax. They are valid here, but mean something else.
    var patternWarnings: [String] {
        let dropping = "a [[transform]] with measurement and drop = true"
        let routing = "a [[transform]] with to_upstreams"
        var found: [String] = []
        func check(_ owner: String, _ key: String, _ patterns: [Glob], excludeWith remedy: String) {
            found += patterns.compactMap { pattern in
                pattern.misreading(excludeWith: remedy).map {
                    "\(key) of \(owner) has \(pattern.pattern.quoted), \($0)"
                }
            }
        }
        func check(_ owner: String, _ key: String, names: some Collection<String>) {
            found += names.sorted().filter { $0.contains("*") }.map {
                "\(key) of \(owner) has \($0.quoted), but takes exact names and not patterns"
            }
        }
        func check(_ owner: String, _ key: String, bucket: String) {
            guard bucket.contains("{"), bucket.contains("}") else { return }
            found.append(
                "\(key) of \(owner) names a bucket that is called \(bucket.quoted), braces and all; to route by a "
                    + #"tag, use a [[transform]] with to_bucket = "{bucket}_{tag:KEY}""#)
        }
        func check(_ owner: String, _ selector: PointSelector) {
            check(owner, "bucket", selector.buckets, excludeWith: "a list of the other buckets")
            check(
                owner, "measurement", selector.measurements, excludeWith: "a list of the other measurements")
            check(owner, "where", selector.required.flatMap(\.values), excludeWith: "unless")
            check(owner, "unless", selector.excluded.flatMap(\.values), excludeWith: "where")
            check(owner, "where", names: selector.required.map(\.key))
            check(owner, "unless", names: selector.excluded.map(\.key))
        }

        for token in tokens {
            let owner = "the token \(token.name.quoted)"
            check(owner, "buckets", token.buckets, excludeWith: "a list of the other buckets")
            check(owner, "measurements", token.measurements, excludeWith: dropping)
        }
        for transform in transforms {
            let owner = "the transform \(transform.name.quoted)"
            check(owner, "token", transform.tokens, excludeWith: "a list of the other tokens")
            check(owner, transform.selector)
            check(owner, "drop_tags", transform.dropTags, excludeWith: "keep_tags")
            check(owner, "keep_tags", transform.keepTags, excludeWith: "drop_tags")
            check(owner, "drop_fields", transform.dropFields, excludeWith: "keep_fields")
            check(owner, "keep_fields", transform.keepFields, excludeWith: "drop_fields")
            check(owner, "rename_tags", names: transform.renameTags.keys)
            check(owner, "rename_fields", names: transform.renameFields.keys)
            check(owner, "max_tag_values", names: transform.maxTagValues.keys)
        }
        for (number, schema) in zip(1..., schemas) {
            let owner = "[[schema]] number \(number)"
            check(owner, "measurement", [schema.measurement], excludeWith: "an earlier [[schema]] for them")
            check(owner, "keep_tags", schema.keepTags, excludeWith: "drop_tags in a [[transform]]")
            check(owner, "fields", names: schema.fields.keys)
        }
        for rule in rollups {
            let owner = rule.label
            check(owner, rule.selector)
            check(owner, "without", names: rule.without)
            check(owner, "fields", rule.fields, excludeWith: "drop_fields in a [[transform]]")
            check(
                owner, "keep_names", rule.keepNames.map(\.fields),
                excludeWith: "patterns for the other fields")
            if let bucket = rule.toBucket, bucket.literalText.contains("{") {
                check(owner, "to_bucket", bucket: bucket.text)
            }
        }
        for alert in alerts {
            let owner = "the alert \(alert.name.quoted)"
            check(owner, alert.selector)
            check(owner, "field", names: [alert.field])
        }
        for upstream in upstreams {
            let owner = "the upstream \(upstream.name.quoted)"
            check(owner, "buckets", upstream.buckets, excludeWith: routing)
            check(owner, "bucket_map", names: upstream.bucketMap.keys.map(\.name))
            for bucket in upstream.bucketMap.values.sorted() {
                check(owner, "bucket_map", bucket: bucket.name)
            }
        }
        // A list of windows gives several rules with the same patterns.
        return distinct(found)
    }
}

extension Glob {
    /// What its writer probably got wrong, worded to follow the pattern.
    fileprivate func misreading(excludeWith remedy: String) -> String? {
        if pattern.hasPrefix("!") {
            return "in which ! is an ordinary character; to leave names out, use \(remedy)"
        }
        if pattern.contains("{"), pattern.contains(","), pattern.contains("}") {
            return "in which braces are ordinary characters; write the alternatives as a list"
        }
        if pattern.hasPrefix("^") || pattern == ".*" {
            return "which is read as a glob and not as a regular expression; * matches any text"
        }
        return nil
    }
}
