extension Configuration {
    /// Settings that change the series of a rule that works in series order, or that make it leave stats out.
    var seriesWarnings: [String] {
        distinct(
            rollups.filter(\.worksInSeriesOrder).flatMap { rule in
                let changes = transformChanges(to: rule) + schemaChanges(to: rule)
                var found = changes.map { "\(rule.label) works on each series in time order, but \($0)" }
                if rule.allStats.contains(where: \.needsPreviousSample), rule.reviseFor < rule.maxGap {
                    found.append(
                        "\(rule.label) has a revise_for that is shorter than its max_gap, so a series that begins or "
                            + "resumes can lose a window's increase, rate and time_mean; raise revise_for")
                }
                return found
            })
    }

    /// Walks the transforms from last to first, since a later one can rename or move points into the rule's reach.
    private func transformChanges(to rule: RollupRule) -> [String] {
        var (buckets, measurements) = (rule.selector.buckets, rule.selector.measurements)
        var changes: [String] = []
        for transform in transforms.reversed() where !transform.drops {
            let (sources, names) = (transform.selector.buckets, transform.selector.measurements)
            guard (transform.toBucket.map { sources.map($0.pattern) } ?? sources).overlaps(buckets),
                transform.renameMeasurement.map(measurements.anyMatches) ?? names.overlaps(measurements)
            else { continue }
            if transform.toBucket != nil { buckets = distinct(buckets + sources) }
            if transform.renameMeasurement != nil { measurements = distinct(measurements + names) }
            let keys = transform.keysThatMergeSeries
            if !keys.isEmpty { changes.append(Self.merging("the transform \(transform.name.quoted)", keys)) }
        }
        return changes.reversed()
    }

    private func schemaChanges(to rule: RollupRule) -> [String] {
        schemas.flatMap { schema -> [String] in
            guard rule.selector.buckets.overlaps([schema.bucket]),
                rule.selector.measurements.overlaps([schema.measurement])
            else { return [] }
            let name = "the schema of \(schema.measurement.pattern.quoted)"
            let keys =
                (schema.keepTags.contains("*") ? [] : ["keep_tags"])
                + (schema.urlTags.isEmpty ? [] : ["url_tags"])
            let shifting =
                "\(name) shifts their times with unique_time, so a point that is sent again counts as a new one"
            return (keys.isEmpty ? [] : [Self.merging(name, keys)]) + (schema.uniqueTime ? [shifting] : [])
        }
    }

    private static func merging(_ name: String, _ keys: [String]) -> String {
        "\(name) can merge different series with \(keys.joined(separator: " and ")); "
            + "keep them apart, and combine them with the rule's by or without"
    }
}

extension Transform {
    fileprivate var keysThatMergeSeries: [String] {
        func isOneName(_ patterns: [Glob]) -> Bool { patterns.count == 1 && patterns[0].literal != nil }
        let keys = [
            ("drop_tags", !dropTags.isEmpty), ("keep_tags", !keepTags.contains("*")),
            ("max_tag_values", !maxTagValues.isEmpty),
            ("rename_measurement", renameMeasurement != nil && !isOneName(selector.measurements)),
            ("to_bucket", toBucket?.parts.contains(.bucket) == false && !isOneName(selector.buckets)),
        ]
        return keys.filter(\.1).map(\.0)
    }
}
