import WeirConfig
import WeirLineProtocol
import WeirPlatform
import WeirRouting

/// Applies the rules of one request to each point that has parsed. The first rule broken is the one
/// reported, in this order: age, measurement, schema, `max_series`, routing.
struct PointRules {
    private var routes: BucketRoutes
    let times: TimeRules
    let isDryRun: Bool
    private let token: TokenRules
    private let addedTags: AddedTags
    private let tokenNeedsSeriesKey: Bool
    /// The token's `measurements`, or nil while the lines are the result of transforms.
    private var allowedMeasurements: [Glob]?
    private var dependsOnMeasurement: Bool
    private let client: IPAddress
    private let now: Instant
    private let hour: Int64
    private var measurementSeed: UInt64

    /// The time of unstamped lines, taken when the first one needs it.
    private var stamp: Int64?
    /// The last measurement that was allowed, as its position in the text, with its route and schema.
    private var measurement = 0..<0
    private var fate: BucketRoutes.Fate
    private var schema: SchemaRules?
    /// The measurement's points each have a `fate` of their own.
    private var fateDependsOnTags = false
    /// A shape whose tags, under `schema`, all stay as they are and are none of them reserved.
    private var unchangedShape: Int?
    /// The new series that a dry run would have added.
    private var dryRunSeries: Set<UInt64> = []
    /// Nil until a line has a series that has not been stored in this hour.
    var seriesClaim: SeriesClaim?
    /// The hash of the last line's series, if the token has a `max_series`.
    private(set) var lastSeries: UInt64 = 0

    init(_ request: borrowing WriteRequest, token: TokenRules) {
        routes = request.routes
        times = TimeRules(request, maxAge: token.maxAgeNanoseconds, maxFuture: token.maxFutureNanoseconds)
        isDryRun = request.isDryRun
        self.token = token
        addedTags = token.addedTags(with: request.headerTags)
        tokenNeedsSeriesKey = !token.addedTagKeys.isEmpty || token.series != nil
        allowedMeasurements = token.measurements
        dependsOnMeasurement = routes.dependsOnMeasurement || token.measurements != nil
        fate = routes.fate(of: Span())
        (client, now) = (request.client, request.now)
        hour = SeriesSet.hour(of: request.now)
        token.series?.advance(to: hour)
        measurementSeed = Self.seed(for: routes.bucket, in: token.series)
    }

    private static func seed(for bucket: Bucket, in series: SeriesSet?) -> UInt64 {
        guard let series else { return 0 }
        var name = bucket.name
        return name.withUTF8 { hash64($0.span, seed: series.seed) }
    }

    /// The next lines come from another text and scanner, and are for the bucket of `next`.
    mutating func redirect(to next: BucketRoutes, isTransformed: Bool) {
        if next !== routes {
            routes = next
            measurementSeed = Self.seed(for: next.bucket, in: token.series)
        }
        allowedMeasurements = isTransformed ? nil : token.measurements
        dependsOnMeasurement = next.dependsOnMeasurement || allowedMeasurements != nil
        if !dependsOnMeasurement { fate = next.fate(of: Span()) }
        (measurement, schema, unchangedShape) = (0..<0, nil, nil)
    }

    /// Forgets positions in the current text, before the lines of another.
    mutating func forgetText() { measurement = 0..<0 }

    @inline(always)
    mutating func time(of line: borrowing LineScanner, shared: SharedLineState) throws(LineRejection) -> Int64
    {
        if let written = line.timestamp { return try times.nanoseconds(of: written) }
        let time = stamp ?? shared.uniqueArrival(near: times.arrival)
        stamp = time
        return time
    }

    /// Where the point would go. This also picks the schema that `append` applies.
    @inline(always)
    mutating func fate(
        of line: borrowing LineScanner, in text: Span<UInt8>
    ) throws(LineRejection) -> BucketRoutes.Fate {
        guard dependsOnMeasurement else { return fate }
        if !text.repeats(measurement, at: line.measurement) { try changeMeasurement(to: line, in: text) }
        if fateDependsOnTags { fate = fateByTags(of: line, in: text) }
        return fate
    }

    /// The rollup will see the tags as they are stored, so those are the ones that count here too.
    @inline(never)
    private mutating func fateByTags(of line: borrowing LineScanner, in text: Span<UInt8>)
        -> BucketRoutes.Fate
    {
        let routes = routes
        guard !token.addedTagKeys.isEmpty || schema?.changesTags == true else {
            let tags = line.tags.span
            return line.withText(of: line.measurement, as: .measurement, in: text) {
                routes.fate(of: $0, tags: tags, in: text)
            }
        }
        var key = LineBuffer()
        _ = appendSeriesKey(of: line, in: text, to: &key)
        key.append(UInt8(ascii: " "))
        let stored = key.span
        let tags = FinishedLine.tags(ofSeriesKey: 0..<stored.count - 1, in: stored)
        return line.withText(of: line.measurement, as: .measurement, in: text) {
            routes.fate(of: $0, tags: tags.span, in: stored)
        }
    }

    private mutating func changeMeasurement(
        to line: borrowing LineScanner, in text: Span<UInt8>
    ) throws(LineRejection) {
        let found = line.withText(of: line.measurement, as: .measurement, in: text) { name in
            allowedMeasurements?.anyMatches(name) ?? true
                ? (fate: routes.fate(of: name), schema: routes.schemaIndex(for: name)) : nil
        }
        guard let found else { throw .measurementNotAllowed(line.measurement) }
        measurement = line.measurement
        (fate, fateDependsOnTags) = (found.fate, found.fate.dependsOnTags)
        schema = found.schema.map { token.schemas[$0] }
        unchangedShape = nil
    }

    /// Appends the finished line, or nothing if it is rejected. Returns whether it has an unsigned field.
    @inline(always)
    mutating func append(
        _ line: borrowing LineScanner, at time: Int64, in text: Span<UInt8>, to output: inout LineBuffer,
        state: inout LoopLineState
    ) throws(LineRejection) -> Bool {
        guard !tokenNeedsSeriesKey, schema == nil, !line.hasEscapes else {
            let start = output.count
            do {
                return try rewrite(line, at: time, in: text, to: &output, state: &state)
            } catch {
                output.truncate(to: start)
                throw error
            }
        }
        var reservedTag: Range<Int>?
        if fate.isRolledUp {
            for index in line.tags.indices where isReservedForRollups(line.tags[index].key, in: text) {
                reservedTag = reservedTag ?? line.tags[index].key
            }
        }
        if let rejection = routingRejection(of: line, at: time, reservedTag: reservedTag) { throw rejection }
        output.appendLine(of: line, in: text, nanoseconds: time)
        return line.hasUnsigned
    }

    @inline(never)
    private mutating func rewrite(
        _ line: borrowing LineScanner, at time: Int64, in text: Span<UInt8>, to output: inout LineBuffer,
        state: inout LoopLineState
    ) throws(LineRejection) -> Bool {
        let start = output.count
        let key = appendSeriesKey(of: line, in: text, to: &output)
        let keyBytes = output.count - start
        lastSeries = key.hash

        var hasUnsigned = line.hasUnsigned
        var storedTime = time
        if let schema {
            hasUnsigned = try schema.appendFields(of: line, in: text, to: &output)
            if schema.uniqueTime {
                storedTime = min(
                    time.saturatingAdd(state.nextUniqueOffset()), LineLimits.timestamps.upperBound)
            }
        } else {
            output.appendFields(of: line, in: text)
        }
        output.finishLine(of: line, in: text, nanoseconds: storedTime)

        if output.count - start > LineLimits.seriesAndFieldKeyBytes {
            for index in line.fields.indices
            where keyBytes + line.fields[index].key.count > LineLimits.seriesAndFieldKeyBytes {
                throw .keyTooLong
            }
        }
        if line.hasEscapes || addedTags.hasBackslash {
            let finished = output.span.extracting(droppingFirst: start)
            if fate.isRolledUp, hasAmbiguousSpace(seriesKey: finished.extracting(first: keyBytes)) {
                throw .ambiguousKey
            }
            guard influxDBReadsAsOneLine(finished) else { throw .ambiguousKey }
        }
        let rejection = routingRejection(of: line, at: time, reservedTag: key.reservedTag)
        if !state.series.contains(key.hash, hour: hour) {
            try admitSeries(
                key.hash, of: output.span.extracting(droppingFirst: start), isStored: rejection == nil,
                state: &state)
        }
        if let rejection { throw rejection }
        return hasUnsigned
    }

    /// The hash is a sum over the tags, so that their order does not make another series.
    @inline(always)
    private mutating func appendSeriesKey(
        of line: borrowing LineScanner, in text: Span<UInt8>, to output: inout LineBuffer
    ) -> (hash: UInt64, reservedTag: Range<Int>?) {
        let isHashed = token.series != nil
        var hash =
            isHashed ? addedTags.hash &+ hash64(text.extracting(line.measurement), seed: measurementSeed) : 0
        if let unchangedShape, unchangedShape == line.shapeNumber {
            for index in line.tags.indices where isHashed {
                hash &+= hash64(text.extracting(line.tags[index].whole), seed: addedTags.seed)
            }
            output.append(text.extracting(line.seriesKey))
            output.append(addedTags.text)
            return (hash, nil)
        }

        let tagSchema = schema?.changesTags == true ? schema : nil
        var reservedTag: Range<Int>?
        // Tags that stay as they are go in one copy, which starts here.
        var uncopied = line.seriesKey.lowerBound
        for index in line.tags.indices {
            let tag = line.tags[index]
            let action = line.withText(of: tag.key, as: .tag, in: text) { key in
                token.addedTagKeys.index(of: key) != nil ? .drop : tagSchema?.action(forTag: key) ?? .keep
            }
            switch action {
            case .keep:
                if isHashed { hash &+= hash64(text.extracting(tag.whole), seed: addedTags.seed) }
            case .drop:
                output.append(text.extracting(uncopied..<tag.key.lowerBound - 1))
                uncopied = tag.value.upperBound
                continue
            case .reduce(let patterns):
                output.append(text.extracting(uncopied..<tag.value.lowerBound))
                uncopied = tag.value.upperBound
                let tagStart = output.count - tag.key.count - 1
                line.withText(of: tag.value, as: .tag, in: text) {
                    tagSchema?.urlPatterns[patterns].appendValue(for: $0, to: &output)
                }
                if isHashed {
                    hash &+= hash64(output.span.extracting(droppingFirst: tagStart), seed: addedTags.seed)
                }
            }
            if isReservedForRollups(tag.key, in: text) { reservedTag = reservedTag ?? tag.key }
        }
        let keepsEveryTag = uncopied == line.seriesKey.lowerBound
        if keepsEveryTag, reservedTag == nil { unchangedShape = line.shapeNumber }
        output.append(text.extracting(uncopied..<line.seriesKey.upperBound))
        output.append(addedTags.text)
        return (hash, reservedTag)
    }

    var addedTagsHaveEscapes: Bool { addedTags.hasBackslash }

    /// The length of the series key that `append` gave a transformed line. Nil if a schema applied, since that
    /// judges each point's values.
    func repeatableKeyBytes(of line: borrowing LineScanner) -> Int? {
        schema == nil ? line.seriesKey.count + addedTags.text.count : nil
    }

    /// Whether a point surely passes the rules that an earlier one with the same keys passed.
    @inline(always)
    func passesAgain(_ earlier: TransformMemo.Entry, at time: Int64, state: inout LoopLineState) -> Bool {
        (token.series == nil || state.series.contains(earlier.series, hour: hour))
            && !(earlier.isRolledUp && time > times.latestForRollup)
    }

    /// `lines` are finished.
    func show(_ lines: Span<UInt8>, for bucket: Bucket, to watchers: TrafficWatchers) {
        watchers.observe(lines, token: token.name, bucket: bucket, from: client)
    }

    /// Only a line that is stored uses up the token's allowance.
    private mutating func admitSeries(
        _ hash: UInt64, of line: Span<UInt8>, isStored: Bool, state: inout LoopLineState
    )
        throws(LineRejection)
    {
        guard let series = token.series else { return }
        let limit = token.maxSeries
        if isStored, !isDryRun {
            guard seriesClaim?.contains(hash) != true else { return }
            switch series.admit(hash, limit: limit) {
            case .known: state.series.insert(hash, hour: hour)
            case .full:
                series.growth.note(line, bucket: routes.bucket, from: client, at: now)
                // Otherwise a runaway tag would vanish from `weir top` just when it does harm.
                if state.shared.watchers.isWatched {
                    show(line, for: routes.bucket, to: state.shared.watchers)
                }
                throw .tooManySeries(limit: limit, series.growth, at: now)
            case .claimed(let isNew):
                if isNew { series.growth.note(line, bucket: routes.bucket, from: client, at: now) }
                seriesClaim = seriesClaim ?? SeriesClaim(in: series)
                seriesClaim?.insert(hash)
            }
        } else if !series.contains(hash), !dryRunSeries.contains(hash) {
            guard series.count + dryRunSeries.count < limit else {
                throw .tooManySeries(limit: limit, series.growth, at: now)
            }
            if isStored { dryRunSeries.insert(hash) }
        }
    }

    @inline(always)
    private func routingRejection(of line: borrowing LineScanner, at time: Int64, reservedTag: Range<Int>?)
        -> LineRejection?
    {
        if fate.isRolledUp {
            if reservedTag != nil || addedTags.hasReservedKey { return .reservedTag(reservedTag) }
            if time > times.latestForRollup, let written = line.timestamp {
                return .tooNewForRollup(written: written)
            }
        }
        return fate.hasDestination ? nil : .noDestination(measurement: line.measurement)
    }
}
