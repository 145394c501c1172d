import WeirConfig
import WeirDelivery
import WeirHTTP
import WeirLineProtocol
import WeirPlatform
import WeirSpool

/// The answer to `GET /dead`.
public struct DeadLetterList: Codable, Sendable {
    public struct Letter: Codable, Sendable {
        public let id: String
        public let time: String
        public let upstream: String
        public let bucket: String
        public let points: Int
        public let reason: String
    }

    /// The newest of the selected dead letters, sorted by time.
    public var letters: [Letter] = []
    /// Totals over every selected dead letter, listed or not.
    public var count = 0
    public var points = 0
    public var groups: [DeadLetterGroup] = []
}

/// The routes under `/dead`. All of them read the disk, so none runs on the loop.
struct DeadLetterRoutes {
    private static let maxListed = 10_000

    let delivery: DeliveryService
    let blockingWork: BlockingWork
    let logger: Logger

    func list(_ query: Parameters) throws(RouteError) -> Reception {
        let selection = selection(query)
        guard let limit = Int(query.text("limit") ?? "\(Self.maxListed)"),
            (0...Self.maxListed).contains(limit)
        else {
            throw RouteError(400, "limit must be from 0 to \(Self.maxListed)")
        }
        return blockingWork.answer { [delivery] in
            var (list, groups) = (DeadLetterList(), DeadLetterGroups())
            func keepNewest() { list.letters = list.letters.sorted { $0.time < $1.time }.suffix(limit) }
            try delivery.forEachDeadLetter(selection) { letter in
                groups.add(DeadLetterGroup(letter))
                list.count += 1
                list.points += letter.points
                list.letters.append(
                    .init(
                        id: letter.id, time: formatTimestamp(letter.time), upstream: letter.upstream,
                        bucket: letter.bucket.name, points: letter.points, reason: letter.reason))
                if list.letters.count > 2 * limit { keepNewest() }
                return true
            }
            keepNewest()
            list.groups = groups.largestFirst
            return try Response(json: list)
        }
    }

    func lines(_ query: Parameters) -> Reception {
        let selection = selection(query)
        return blockingWork.answer { [delivery, blockingWork] in
            try delivery.check(selection)
            return blockingWork.stream(contentType: "text/plain; charset=utf-8") { send in
                try delivery.forEachDeadLetter(selection) { send(try $0.text()) }
            }
        }
    }

    func replay(_ query: Parameters) throws(RouteError) -> Reception {
        try change(query, event: "dead letters were replayed") { [delivery] in try delivery.replay($0) }
    }

    func purge(_ query: Parameters) throws(RouteError) -> Reception {
        try change(query, event: "dead letters were purged") { [delivery] in try delivery.purge($0) }
    }

    private func change(
        _ query: Parameters, event: String,
        _ act: @escaping @Sendable (DeadLetterSelection) throws -> DeliveryService.Handled
    ) throws(RouteError) -> Reception {
        let selection = selection(query)
        // Without this check, a misspelt parameter would select every dead letter.
        guard selection != DeadLetterSelection() || query.text("all") == "true" else {
            throw RouteError(400, "select dead letters by id, upstream or bucket, or pass all=true")
        }
        return blockingWork.answer { [delivery, logger] in
            try delivery.check(selection)
            let handled = try act(selection)
            logger.info(event, ["letters": "\(handled.letters)", "points": "\(handled.points)"])
            return try Response(json: PointCount(points: handled.points))
        }
    }

    private func selection(_ query: Parameters) -> DeadLetterSelection {
        DeadLetterSelection(
            ids: Set(query.all("id").map { String(decoding: $0, as: UTF8.self) }),
            upstream: query.text("upstream"),
            bucket: query.text("bucket").map(Bucket.init))
    }
}

extension DeliveryService {
    /// Throws unless the selection's upstream and ids exist.
    fileprivate func check(_ selection: DeadLetterSelection) throws {
        var missing = selection.ids
        try forEachDeadLetter(selection) { letter in
            missing.remove(letter.id)
            return !missing.isEmpty
        }
        if let id = missing.min() {
            throw RouteError(404, "no dead letter has the id \(id.quoted); `weir dead ls` shows them")
        }
    }
}
