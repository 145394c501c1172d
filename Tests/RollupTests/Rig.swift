import Testing
import WeirConfig
import WeirLineProtocol
import WeirPlatform
import WeirRollup
import WeirRouting
import WeirSimulated
import WeirSpool

/// A row as an upstream would get it. Values stay as they were written: `3i`, `1.5`, `"on"`.
struct Row: Equatable {
    var bucket: String
    var series: String
    var fields: [String: String]
    var time: Int64

    var isSupplement: Bool { series.hasSuffix(",weir_late=true") }

    func number(_ field: String) -> Double? {
        fields[field].flatMap { Double($0.hasSuffix("i") ? String($0.dropLast()) : $0) }
    }
}

/// An engine on a real spool, with a simulated disk, clock and store.
final class Rig {
    /// The clock starts here, on a whole hour.
    static let epoch: Int64 = 1_800_000_000_000_000_000

    let time = SimulatedTime(wallNanoseconds: Rig.epoch)
    let disk = SimulatedDisk()
    private(set) var spool: Spool
    var store: any RollupStore
    private(set) var engine: RollupEngine
    private(set) var routing = RoutingTable(Configuration())

    private let limits: RollupLimits
    private var seed: UInt64
    private var written: [Row] = []
    private var cursor = Cursor()

    init(
        _ rules: [RollupRule], instance: String? = nil, limits: RollupLimits = RollupLimits(),
        store: any RollupStore = SimulatedRollupStore(), seed: UInt64 = 1,
        spoolLimits: SpoolLimits = SpoolLimits()
    ) throws {
        spool = try Spool(
            directory: "/spool", limits: spoolLimits, disk: disk, time: time, logger: .silent)
        (self.store, self.limits, self.seed) = (store, limits, seed)
        engine = RollupEngine(
            spool: spool.rollup, store: store, time: time, limits: limits, seed: seed, logger: .silent)
        try configure(rules, instance: instance)
    }

    static func at(_ seconds: Double) -> Int64 { epoch + Int64(seconds * 1000) * 1_000_000 }

    @discardableResult func configure(_ rules: [RollupRule], instance: String? = nil) throws -> RuleGeneration
    {
        routing = RoutingTable(Configuration(rollups: rules))
        return try spool.configure(
            SpoolConfiguration(
                upstreams: [SpoolUpstream(name: "main")],
                rules: RuleSet(rules: rules, instance: instance).encoded(), tokenCount: 2))
    }

    /// A crash: whatever the engine had not committed is gone.
    func restart() {
        seed += 1
        store.close()
        engine = RollupEngine(
            spool: spool.rollup, store: store, time: time, limits: limits, seed: seed, logger: .silent)
    }

    /// As `restart`, but the spool too must go by what is on its disk.
    func reopenSpool() throws {
        disk.killProcess()
        spool = try Spool(
            directory: "/spool", limits: SpoolLimits(), disk: disk, time: time, logger: .silent)
        try configure(routing.configuration.rollups)
        restart()
    }

    /// Accepts one line, stamped with seconds from the epoch of the rig.
    func write(_ line: String, at seconds: Double, bucket: String = "b") {
        write(["\(line) \(Self.at(seconds))"], bucket: bucket)
    }

    func write(
        _ lines: [String], bucket: String = "b", token: String = "app", generation: RuleGeneration? = nil
    ) {
        submit(lines, bucket: bucket, token: token, generation: generation)
        _ = spool.writer.commitWaiting()
    }

    /// Queues lines, so that they share a record with the next that are written.
    func submit(
        _ lines: [String], bucket: String = "b", token: String = "app", generation: RuleGeneration? = nil
    ) {
        let text = Array(lines.map { $0 + "\n" }.joined().utf8)
        let routes = routing.routes(for: Bucket(bucket))
        var line = FinishedLine()
        var taken = 0
        while line.read(text.span, from: line.end) {
            let name = unescape(text.span.extracting(line.measurement(in: text.span)), as: .measurement)
            let tags = line.tags(in: text.span)
            let fate = routes.fate(of: name.span, tags: tags.span, in: text.span)
            if generation != nil || fate.isRolledUp { taken += 1 }
        }
        let route = Route(
            bucket: Bucket(bucket), token: token, upstreams: ["main"],
            rules: generation ?? spool.rollup.ruleGeneration)
        let part = Lines(
            route: route, text: text, points: lines.count, rollupPoints: taken, hasUnsigned: false)
        spool.writer.submit([Submission(parts: [part])]) { #expect($0 == [.stored]) }
    }

    /// Steps the engine as its thread would, while the clocks advance.
    func run(seconds: Double = 0) {
        let end = time.now + .seconds(seconds)
        for _ in 0..<1_000_000 {
            switch engine.step() {
            case .now: continue
            case .at(let wake) where wake <= end: time.advance(by: max(wake - time.now, .zero))
            case .at, .whenSpoolChanges: return time.advance(by: end - time.now)
            }
        }
        Issue.record("the engine never rests")
    }

    func flush() {
        engine.flush()
        run()
        for _ in 0..<100 where engine.isFlushing { run(seconds: 1) }
        #expect(!engine.isFlushing)
    }

    /// Every row so far, in the order of the rows log.
    var rows: [Row] {
        get throws {
            let reader = spool.upstream("main").reader(of: .rows, from: cursor)
            while let entry = try reader.next() {
                for section in entry.sections {
                    written += Self.parse(try section.text(), bucket: section.bucket.name)
                }
            }
            cursor = reader.cursor
            return written
        }
    }

    /// What InfluxDB would hold: rows of the same series and time merge, and the later value wins.
    var database: [Row] {
        get throws {
            var merged: [Row] = []
            var places: [String: Int] = [:]
            for row in try rows {
                let key = "\(row.bucket) \(row.series) \(row.time)"
                if let place = places[key] {
                    merged[place].fields.merge(row.fields) { $1 }
                } else {
                    places[key] = merged.count
                    merged.append(row)
                }
            }
            return merged
        }
    }

    func total(_ field: String) throws -> Double { try database.reduce(0) { $0 + ($1.number(field) ?? 0) } }

    private static func parse(_ bytes: [UInt8], bucket: String) -> [Row] {
        let text = bytes.span
        var rows: [Row] = []
        var line = FinishedLine()
        while line.read(text, from: line.end) {
            var fields: [String: String] = [:]
            for index in line.fields.indices {
                fields[text.string(at: line.fields[index].key)] = text.string(at: line.fields[index].value)
            }
            rows.append(
                Row(
                    bucket: bucket, series: text.string(at: line.seriesKey), fields: fields,
                    time: line.timestamp))
        }
        let end = line.end
        #expect(end == bytes.count, "a row is not a finished line")
        return rows
    }
}

extension RollupRule {
    /// One-minute windows of `t`, with the default grace of 5 s and revision every minute.
    static func minutely(_ stats: [Stat] = [.count, .sum], _ change: (inout RollupRule) -> Void = { _ in })
        -> RollupRule
    {
        var rule = RollupRule(measurement: "t", window: .seconds(60), stats: stats)
        change(&rule)
        return rule
    }
}

extension [RollupRule.Stat] {
    static func named(_ names: String) -> Self {
        names.split(separator: " ").compactMap { Element(name: String($0)) }
    }
}

/// `a=1 b=2` as a dictionary.
func pairs(_ text: String) -> [String: String] {
    Dictionary(
        uniqueKeysWithValues: text.split(separator: " ").map { pair in
            let parts = pair.split(separator: "=", maxSplits: 1)
            return (String(parts[0]), String(parts[1]))
        })
}
