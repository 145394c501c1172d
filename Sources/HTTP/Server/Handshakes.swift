import WeirPlatform

/// One loop's unfinished TLS handshakes, each of which holds far more memory than a connection does.
///
/// When their memory is used up the oldest is closed, so that stalled ones cannot keep new clients out.
struct Handshakes: ~Copyable {
    /// What OpenSSL holds for one, as measured.
    static let bytesEach = 48 << 10

    private var reservation: Reservation
    private var started: [ObjectIdentifier: (connection: Connection, at: Instant)] = [:]

    init(budget: MemoryBudget) { reservation = Reservation(from: budget) }

    /// Returns a connection to close, if there is no room for one more.
    mutating func begin(_ connection: Connection, at now: Instant) -> Connection? {
        guard started[ObjectIdentifier(connection)] == nil else { return nil }
        started[ObjectIdentifier(connection)] = (connection, now)
        // A loop may always have one, whatever the others hold.
        guard !reservation.grow(to: started.count * Self.bytesEach), started.count > 1 else { return nil }
        return started.values.min { $0.at < $1.at }?.connection
    }

    mutating func end(_ connection: Connection) {
        guard !started.isEmpty, started.removeValue(forKey: ObjectIdentifier(connection)) != nil else {
            return
        }
        reservation.shrink(to: started.count * Self.bytesEach)
    }
}
