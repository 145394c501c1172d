import WeirLineProtocol
import WeirPlatform
import WeirSimulated
import WeirSpool

/// The spool preallocates only in a segment that has passed 1 MiB, which the clients' short requests never
/// fill. This is enough random text to get there. No upstream or rule takes it, so the oracle can ignore it.
private let padding: Submission = {
    var random = SeededRandom(seed: 0)
    let text = (0..<44_000).map { _ in random.next() }.withUnsafeBytes { Array($0) }
    let lines = Lines(
        route: Route(bucket: Bucket("padding"), token: "app", upstreams: [], rules: .unruled), text: text,
        points: 1,
        rollupPoints: 0, hasUnsigned: false)
    return Submission(parts: [lines, lines, lines])
}()

extension World {
    /// Makes the spool preallocate, and usually has the process die during one of its next writes.
    func reachPreallocation() throws {
        process?.spool.writer.submit([padding]) { _ in }
        try turn(of: .writer)
        for writesLeft in (0...random.number(0...3)).reversed() where !isDead {
            if writesLeft == 0, random.chance(0.7) { operationsToLive = random.number(1...2) }
            write()
            try turn(of: .writer)
        }
    }
}

extension SimulatedDisk {
    /// Whether this is a segment of the points log that ends in preallocated zeros.
    func isPreallocated(_ path: String) -> Bool {
        guard path.hasPrefix("/spool/points/"), let bytes = contents(of: path) else { return false }
        return bytes.count > 1 << 20 && bytes.suffix(64).allSatisfy { $0 == 0 }
    }

    /// Whether a power cut now could tear a write in preallocated space.
    var isWritingInPreallocatedSpace: Bool { unsyncedPaths.contains(where: isPreallocated) }
}
