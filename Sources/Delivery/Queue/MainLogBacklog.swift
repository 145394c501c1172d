import WeirPlatform
import WeirSpool

/// A section of a main log that is in memory.
struct LoadedSection {
    let section: Section
    let position: SectionPosition
    /// What it takes in the log, with its part of the record's overhead.
    let storedBytes: Int
    let loadedAt: Instant
}

extension Section {
    /// What it counts for in a token's share of the read-ahead.
    var memoryBytes: Int { run.bytes.count + 256 }
}

/// One queue's sections in a main log. The oldest are loaded into memory. Once its share of the read-ahead is
/// used up, the rest are only counted, and are read again when their turn comes.
struct MainLogBacklog {
    private let share: TokenShare
    private(set) var loaded: [LoadedSection] = []
    private(set) var loadedPoints = 0
    private(set) var loadedTextBytes = 0
    private var loadedBySource: [Source: Progress.Unsettled] = [:]
    /// Each entry's `first` is at or before its oldest section that is not loaded.
    private var unloaded: [Source: Progress.Unsettled] = [:]

    init(chargedTo share: TokenShare) { self.share = share }

    var isEmpty: Bool { loaded.isEmpty && unloaded.isEmpty }
    var hasUnloaded: Bool { !unloaded.isEmpty }
    /// Where to read the log again.
    var firstUnloaded: SectionPosition? { unloaded.values.lazy.map(\.first).min() }
    var oldestRecord: Position? { (loaded.first?.position ?? firstUnloaded)?.record }
    var oldestAcceptedAt: Int64? {
        loaded.first?.section.acceptedAt ?? unloaded.values.lazy.compactMap(\.acceptedAt).min()
    }

    /// What a checkpoint needs to find all of it again.
    var unsettled: [Progress.Unsettled] {
        loadedBySource.merging(unloaded, uniquingKeysWith: Self.joined).values.sorted {
            $0.source < $1.source
        }
    }

    /// Adds the log's newest section.
    mutating func append(_ item: LoadedSection, mayLoad: Bool) {
        if mayLoad, unloaded.isEmpty { keep(item) } else { Self.count(item, in: &unloaded) }
    }

    mutating func restore(_ unsettled: Progress.Unsettled) { unloaded[unsettled.source] = unsettled }

    // MARK: Reading again

    func isUnloaded(_ item: LoadedSection) -> Bool {
        unloaded[item.section.source].map { $0.first <= item.position } ?? false
    }

    /// Takes the oldest unloaded section into memory.
    mutating func load(_ item: LoadedSection) {
        forgetUnloaded(item)
        keep(item)
    }

    mutating func forgetUnloaded(_ item: LoadedSection) {
        guard var rest = unloaded[item.section.source] else { return }
        rest.points -= item.section.points
        rest.bytes = max(rest.bytes - item.storedBytes, 0)
        rest.first = SectionPosition(record: item.position.record, index: item.position.index + 1)
        rest.acceptedAt = item.section.acceptedAt
        unloaded[item.section.source] = rest.points > 0 ? rest : nil
    }

    /// Notes that no unloaded section lies before `position`.
    mutating func skipUnloaded(to position: SectionPosition) {
        for (source, rest) in unloaded where rest.first < position { unloaded[source]?.first = position }
    }

    /// Removes the unloaded sections of the chosen sources, and returns their points.
    mutating func removeUnloaded(where isChosen: (Source) -> Bool = { _ in true }) -> Int {
        let chosen = unloaded.filter { isChosen($0.key) }
        for source in chosen.keys { unloaded[source] = nil }
        return chosen.values.reduce(0) { $0 + $1.points }
    }

    // MARK: Freeing memory

    mutating func removeOldest(_ count: Int) {
        let rest = loaded.dropFirst(count)
        share.memoryBytes -= loaded.reduce(0) { $0 + $1.section.memoryBytes }
        (loaded, loadedPoints, loadedTextBytes, loadedBySource) = ([], 0, 0, [:])
        for item in rest { keep(item) }
    }

    /// Gives the memory back. The sections stay pending.
    mutating func unload() {
        unloaded = loadedBySource.merging(unloaded, uniquingKeysWith: Self.joined)
        removeOldest(loaded.count)
    }

    private mutating func keep(_ item: LoadedSection) {
        loaded.append(item)
        loadedPoints += item.section.points
        loadedTextBytes += item.section.run.textBytes
        share.memoryBytes += item.section.memoryBytes
        Self.count(item, in: &loadedBySource)
    }

    private static func count(_ item: LoadedSection, in totals: inout [Source: Progress.Unsettled]) {
        let section = item.section
        let own = Progress.Unsettled(
            source: section.source, first: item.position, points: section.points, bytes: item.storedBytes,
            acceptedAt: section.acceptedAt)
        totals[section.source] = totals[section.source].map { joined($0, own) } ?? own
    }

    private static func joined(_ earlier: Progress.Unsettled, _ later: Progress.Unsettled)
        -> Progress.Unsettled
    {
        var both = earlier
        both.points += later.points
        both.bytes += later.bytes
        return both
    }
}
