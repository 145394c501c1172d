import WeirLineProtocol
import WeirPlatform

/// Looks into a spool without changing it, whether or not a gateway is using it.
public struct SpoolInspector {
    public struct LogSummary: Equatable, Sendable {
        public var name: LogName
        public var bytes: Int
        /// Set for a side log.
        public var bucket: Bucket?
    }

    public struct UpstreamSummary: Equatable, Sendable {
        public var name: String
        public var ledger: Ledger
        public var deadLetterPoints: Int
        /// False if it has left the configuration, and is kept only for its dead letters.
        public var isActive: Bool
    }

    public struct Verification: Equatable, Sendable {
        public struct Damage: Equatable, Sendable {
            public var log: String
            public var position: Int
            public var bytes: Int
        }

        public var records = 0
        public var points = 0
        public var damage: [Damage] = []
        public var brokenCheckpoints = 0

        public var isSound: Bool { damage.isEmpty && brokenCheckpoints == 0 }
    }

    private let recovery: Recovery
    private let logsByName: [(name: LogName, log: Log)]

    public init(directory: String, disk: any Disk = SystemDisk()) throws(SpoolError) {
        guard try !SpoolError.wrap({ () throws(FileError) in try disk.list(directory) }).isEmpty else {
            throw .file(FileError("find a spool in", directory, .noSuchFile))
        }
        recovery = try Recovery(directory: directory, limits: SpoolLimits(), disk: disk)
        logsByName =
            [
                (.points, recovery.points.includingUnsynced), (.rows, recovery.rows.includingUnsynced),
                (.keys, recovery.keysLog),
            ]
            + recovery.upstreamLogs.map { ($0, $1) }.sorted { $0.0.folder < $1.0.folder }
    }

    public var corruptRecords: Int { recovery.checkpoint.corruptRecords }

    public var logs: [LogSummary] {
        logsByName.map { name, log in
            var summary = LogSummary(name: name, bytes: log.bytes)
            if case .side(let upstream, _, let id) = name {
                summary.bucket = recovery.checkpoint.upstreams[upstream]?.sides.first { $0.id == id }?.bucket
            }
            return summary
        }
    }

    public var upstreams: [UpstreamSummary] {
        recovery.checkpoint.upstreams.sorted { $0.key < $1.key }.map { name, progress in
            UpstreamSummary(
                name: name,
                ledger: Ledger(of: name, progress, tips: [recovery.points.tip, recovery.rows.tip]),
                deadLetterPoints: progress.dead.points, isActive: recovery.checkpoint.isActive(name))
        }
    }

    /// Visits every whole section that a log still holds, delivered or not.
    public func forEachSection(of name: LogName, _ visit: (Section) throws -> Void) throws {
        guard let log = logsByName.first(where: { $0.name == name })?.log else { return }
        var walker = LogWalker(log, from: log.start)
        while let step = try walker.next() {
            if case .record(let record, _) = step { try record.sections.forEach(visit) }
        }
    }

    /// Visits the sections that an upstream has yet to get, each bucket's in order.
    public func forEachPendingSection(of upstream: String, _ visit: (Section) throws -> Void) throws {
        guard let progress = recovery.checkpoint.upstreams[upstream] else {
            throw SpoolError.unknownUpstream(upstream)
        }
        func read(_ name: LogName, from start: Position, _ each: (Entry) throws -> Void) throws {
            guard let log = logsByName.first(where: { $0.name == name })?.log else { return }
            let reader = LogReader(log, for: .upstream(upstream), from: Cursor(position: start)) { _ in }
            while let entry = try reader.next() { try each(entry) }
        }
        for side in progress.sides {
            try read(.side(upstream: upstream, side.stream, id: side.id), from: side.cursor.position) {
                try $0.sections.forEach(visit)
            }
        }
        for stream in Stream.allCases {
            let feed = progress[stream]
            let firstPending = Dictionary(feed.unsettled.map { ($0.source, $0.first) }, uniquingKeysWith: min)
            let unread = SectionPosition(record: feed.cursor.position)
            try read(.main(stream), from: feed.oldestUnsettled ?? unread.record) { entry in
                for (index, section) in entry.sections.enumerated()
                where SectionPosition(record: entry.position, index: index) >= firstPending[section.source]
                    ?? unread
                {
                    try visit(section)
                }
            }
        }
    }

    /// Reads and inflates everything.
    public func verify() throws(FileError) -> Verification {
        var result = Verification(brokenCheckpoints: recovery.files.brokenCopies)
        for (name, log) in logsByName {
            var walker = LogWalker(log, from: log.start)
            while let step = try walker.next() {
                var damaged: Range<Position>?
                switch step {
                case .record(let record, let position):
                    result.records += 1
                    result.points += record.sections.reduce(0) { $0 + $1.points }
                    if record.sections.contains(where: { (try? $0.text()) == nil }) {
                        damaged = position..<walker.position
                    }
                case .damage(let range):
                    damaged = range
                case .missing(let range):
                    // A running gateway frees the oldest segments as it goes.
                    if try log.hasFile(before: range.lowerBound) { damaged = range }
                }
                guard let damaged else { continue }
                result.damage.append(
                    .init(
                        log: name.folder, position: damaged.lowerBound.offset,
                        bytes: damaged.upperBound - damaged.lowerBound))
            }
        }
        return result
    }

    /// Discards all that is kept for an upstream, and returns how many points were pending. Throws
    /// `SpoolError.inUse` if a gateway has the spool.
    public static func forget(_ upstream: String, in directory: String, limits: SpoolLimits)
        throws(SpoolError) -> Int
    {
        _ = try SpoolInspector(directory: directory)
        return try Spool(
            directory: directory, limits: limits, disk: SystemDisk(), time: SystemTime(), logger: .silent
        )
        .forget(upstream)
    }
}
