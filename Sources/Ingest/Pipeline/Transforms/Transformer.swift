import WeirConfig
import WeirLineProtocol
import WeirPlatform
import WeirRouting

/// What the transformers of one thread share. A transformer uses it only during a slice.
struct TransformBuffers: ~Copyable {
    var point = EditablePoint()
    /// The transformed point as a line, and the scanner that checks it as it would a client's.
    var line = LineBuffer()
    var scanner = LineScanner()
    /// Series that no transform selects, so that their later points cost one lookup.
    var unselected = SeriesCache()
    var memo = TransformMemo()
    /// The transforms that selected the point.
    var selected = ReusableBuffer<Int>()
    /// False if the series' next point may fare otherwise under `max_tag_values`.
    var isRepeatable = true
    /// The transforms for the point's bucket and measurement, in ascending order.
    fileprivate var pending = ReusableBuffer<Int>()
    fileprivate var bucketName = LineBuffer()
}

/// Runs a token's transforms on the points of one request.
final class Transformer {
    enum Outcome {
        /// No transform selects the point.
        case unchanged
        /// The transform at this position dropped the point, or its last field.
        case dropped(by: Int)
        /// The result is in the buffers' `point`.
        case transformed(Target)
    }

    struct Target {
        let routes: BucketRoutes
        /// Equal for equal buckets and `to_upstreams`, and cheaper to compare.
        let key: UInt64
    }

    /// What `max_tag_values` writes in place of a value that is over the limit.
    private static let otherValue = WrittenName("other", as: .tag)

    let results: TransformResults
    var outputs = RoutedOutputs()

    private let transforms: TokenTransforms
    private let token: TokenRules
    private let source: TargetBucket
    private let addedTags: AddedTags
    private let seriesSeed: UInt64
    let hour: Int64
    private let isDryRun: Bool
    /// The new tag values that a dry run would have added, for each limit.
    private var dryRunValues: [ObjectIdentifier: Set<UInt64>] = [:]

    /// Nil if no transform applies to the request's token and bucket.
    init?(_ request: borrowing WriteRequest, token: TokenRules) {
        guard let transforms = token.transforms, !request.routes.transforms.isEmpty else { return nil }
        var name = request.routes.bucket.name
        guard let source = name.withUTF8({ transforms.bucket(named: $0.span) }) else { return nil }
        (self.transforms, self.token, self.source) = (transforms, token, source)
        let added = token.addedTags(with: request.headerTags)
        let addedText = added.text
        addedTags = added
        seriesSeed = hash64(addedText.span, seed: source.hash)
        hour = SeriesSet.hour(of: request.now)
        isDryRun = request.isDryRun
        results = TransformResults(for: transforms)
        if isDryRun || transforms.choosesUpstreams { results.order = LineOrder() }
    }

    /// Equal for points of one token and bucket with the same series key and added tags.
    @inline(always) func series(of line: borrowing LineScanner, in text: Span<UInt8>) -> UInt64 {
        hash64(text.extracting(line.seriesKey), seed: seriesSeed)
    }

    func apply(
        to line: borrowing LineScanner, in text: Span<UInt8>, buffers: inout TransformBuffers,
        state: inout LoopLineState
    ) throws(LineRejection) -> Outcome {
        if let allowed = token.measurements,
            !line.withText(of: line.measurement, as: .measurement, in: text, { allowed.anyMatches($0) })
        {
            throw .measurementNotAllowed(line.measurement)
        }
        buffers.point.load(line, in: text, adding: addedTags)
        removeTokenTagKeys(from: &buffers.point)

        var bucket = source
        buffers.selected.removeAll()
        buffers.isRepeatable = true
        var isNamedByTag = false
        var choseUpstreams: Int?
        findTransforms(after: -1, for: buffers.point, in: bucket, pending: &buffers.pending)
        var next = 0
        while next < buffers.pending.count {
            let position = buffers.pending[next]
            next += 1
            guard let transform = transforms.transforms[position], selects(position, buffers.point) else {
                continue
            }
            buffers.selected.append(position)
            results.countMatch(of: position)
            guard transform.edit(&buffers.point, from: line, in: text) else { return .dropped(by: position) }
            if transform.addsTagKeys { removeTokenTagKeys(from: &buffers.point) }
            for limit in transforms.valueLimits[position]
            where replaceValue(over: limit, in: &buffers, cache: &state.series) {
                results.counts[position].replacedValues += 1
            }
            let previous = bucket
            if !transform.bucketParts.isEmpty {
                try move(
                    &bucket, by: transform, isNamedByTag: &isNamedByTag, of: buffers.point,
                    name: &buffers.bucketName)
            }
            if transform.settings.toUpstreams != nil { choseUpstreams = position }
            if transform.renamesMeasurement || bucket !== previous {
                findTransforms(after: position, for: buffers.point, in: bucket, pending: &buffers.pending)
                next = 0
            }
        }
        guard !buffers.selected.isEmpty else { return .unchanged }
        guard let choseUpstreams else {
            return .transformed(Target(routes: bucket.routes, key: bucket.hash))
        }
        return .transformed(
            Target(
                routes: bucket.routes(narrowedBy: choseUpstreams),
                key: bucket.hash &+ 1 &+ UInt64(choseUpstreams)))
    }

    // MARK: Selecting

    private func findTransforms(
        after done: Int, for point: borrowing EditablePoint, in bucket: TargetBucket,
        pending: inout ReusableBuffer<Int>
    ) {
        pending.removeAll()
        point.text.read(point.measurement, as: .measurement) { name in
            bucket.routes.transforms.forEachMatch(name) { position in
                if position > done { pending.insertInOrder(position) }
            }
        }
    }

    private func selects(_ position: Int, _ point: borrowing EditablePoint) -> Bool {
        source.routes.transforms.rule(position) { key, patterns in
            point.withValue(ofTag: key) { patterns.anyMatches($0) }
        }
    }

    /// Nothing that a client sent may stand in for a tag that the token sets, under any name.
    private func removeTokenTagKeys(from point: inout EditablePoint) {
        guard !token.addedTagKeys.isEmpty else { return }
        point.tags.remove(in: point.text) { token.addedTagKeys.index(of: $0) != nil }
    }

    // MARK: max_tag_values

    /// Returns whether the tag's value was a new one that had no room.
    private func replaceValue(
        over limit: TokenTransforms.ValueLimit, in buffers: inout TransformBuffers, cache: inout SeriesCache
    ) -> Bool {
        let (key, other) = (limit.key, Self.otherValue.bytes)
        guard let index = buffers.point.tags.index(of: key.span, in: buffers.point.text) else { return false }
        let hash = buffers.point.text.read(buffers.point.tags[index].value, as: .tag) {
            $0.equals(other.span) ? nil : hash64($0, seed: limit.values.seed)
        }
        guard let hash, !cache.contains(hash, hour: hour) else { return false }
        buffers.isRepeatable = false
        guard !admit(hash, under: limit, cache: &cache) else { return false }
        let value = buffers.point.text.add(Self.otherValue)
        buffers.point.tags[index].value = value
        return true
    }

    private func admit(_ value: UInt64, under limit: TokenTransforms.ValueLimit, cache: inout SeriesCache)
        -> Bool
    {
        limit.values.advance(to: hour)
        let owner = ObjectIdentifier(limit.values)
        guard isDryRun else {
            guard results.valueClaims[owner]?.contains(value) != true else { return true }
            switch limit.values.admit(value, limit: limit.limit) {
            case .full: return false
            case .known: cache.insert(value, hour: hour)
            case .claimed:
                let claim = results.valueClaims[owner] ?? SeriesClaim(in: limit.values)
                claim.insert(value)
                results.valueClaims[owner] = claim
            }
            return true
        }
        if limit.values.contains(value) || dryRunValues[owner]?.contains(value) == true { return true }
        guard limit.values.count + (dryRunValues[owner]?.count ?? 0) < limit.limit else { return false }
        dryRunValues[owner, default: []].insert(value)
        return true
    }

    // MARK: to_bucket

    /// `isNamedByTag` tells whether a tag's value is part of the bucket's name. Only the operator's own text
    /// may lead a point out of the token's `buckets`, so such a name is checked, however it is extended later.
    private func move(
        _ bucket: inout TargetBucket, by transform: CompiledTransform, isNamedByTag: inout Bool,
        of point: borrowing EditablePoint, name: inout LineBuffer
    ) throws(LineRejection) {
        name.removeAll(keepingAtMostBytes: 4 << 10)
        var (usesTag, hasSlash) = (false, false)
        for part in transform.bucketParts {
            let bytes = part.bytes
            switch part.kind {
            case .text:
                name.append(bytes)
            case .bucket:
                name.append(bucket.name)
                usesTag = usesTag || isNamedByTag
            case .tag:
                let start = name.count
                point.withValue(ofTag: bytes.span) { name.append($0) }
                // A point that lacks the tag keeps its bucket.
                guard name.count > start else { return }
                usesTag = true
                for index in start..<name.count where name[index] == UInt8(ascii: "/") { hasSlash = true }
            }
        }
        guard !hasSlash else { throw .slashInBucketTag }
        guard let target = transforms.bucket(named: name.span) else { throw .badBucketName }
        guard target.isAllowed || !usesTag else { throw .forbiddenBucket(target.routes.bucket) }
        (bucket, isNamedByTag) = (target, usesTag)
    }
}

extension ReusableBuffer<Int> {
    /// Keeps the numbers ascending and distinct. They mostly arrive in order, so few have to move.
    fileprivate mutating func insertInOrder(_ number: Int) {
        var place = count
        while place > 0, self[place - 1] > number { place -= 1 }
        guard place == 0 || self[place - 1] != number else { return }
        append(number)
        for index in (place..<count - 1).reversed() { self[index + 1] = self[index] }
        self[place] = number
    }
}
