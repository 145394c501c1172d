import WeirPlatform

/// One seeded run. Its description says what the seed drew.
protocol Simulation: CustomStringConvertible {
    var coverage: Coverage { get }
    /// Throws if a promise is broken.
    func run() throws
}

/// The faults that one run may meet. Each run has a few, since all at once would hide each other.
struct Scenario: CustomStringConvertible {
    enum Fault: CaseIterable {
        case crashes, diskErrors, fullDisk, bitFlips, clockJumps, reloads
        case upstreamFailures, lostBuckets, refusedLines, smallSpool, dropOldest, smallRollup
        case preallocation
    }

    private let faults: [Fault]

    init(using random: inout SeededRandom) {
        // The first three excuse some losses, and the last is slow, so most runs go without them.
        let rare: [Fault] = [.bitFlips, .dropOldest, .fullDisk, .preallocation]
        var chosen = Fault.allCases.filter { random.chance(rare.contains($0) ? 0.15 : 0.6) }
        // A small spool's segments are too short to be preallocated.
        if chosen.contains(.preallocation) { chosen.removeAll { $0 == .smallSpool || $0 == .dropOldest } }
        faults = chosen
    }

    func has(_ fault: Fault) -> Bool { faults.contains(fault) }

    var description: String { faults.map { "\($0)" }.joined(separator: " ") }
}

/// How often each thing worth testing happened.
struct Coverage: CustomStringConvertible {
    enum Event: CaseIterable {
        case acknowledgedPoints, powerCuts, kills, diskErrors, bitFlips, clockJumps, reloads, refusedWrites
        case repeatedKeys, heldBuckets, deadLetters, droppedPoints, corrections, supplements, reusedSegments
        case preallocatedSyncs, powerCutsInPreallocatedSpace
        case writesOverShare, writesToHeldBuckets, evictedDeadLetters
        case repeatedSamples, resets, gaps, leftOutStats
        case hubRestarts, lostAnswers, lateRequests, overtakenWrites, linesRefusedByHub, bucketsHeldByHub
        case halvedForHub, forwardedRows, copiedFolders, restoredFolders, lostHubDisks
        case alertDays, crashesOfAlerts, repeatedMessages
    }

    private var counts: [Event: Int] = [:]

    mutating func note(_ event: Event, _ count: Int = 1) { counts[event, default: 0] += count }
    mutating func add(_ other: Coverage) { counts.merge(other.counts, uniquingKeysWith: +) }

    var unreached: [Event] { Event.allCases.filter { counts[$0, default: 0] == 0 } }
    var description: String {
        Event.allCases.map { "\(counts[$0, default: 0]) \($0)" }.joined(separator: ", ")
    }
}

struct BrokenPromise: Error, CustomStringConvertible {
    let description: String
}

func require(_ condition: Bool, _ message: @autoclosure () -> String) throws {
    if !condition { throw BrokenPromise(description: message()) }
}

extension SeededRandom {
    mutating func chance(_ probability: Double) -> Bool {
        Double.random(in: 0..<1, using: &self) < probability
    }
    mutating func number(_ range: ClosedRange<Int>) -> Int { Int.random(in: range, using: &self) }
    mutating func pick<Element>(_ elements: [Element]) -> Element { elements[number(0...elements.count - 1)] }
}
