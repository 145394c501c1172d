import Foundation

/// One client's turn with a folder, among the clients of this process. Taking it does no I/O.
///
/// A folder's clients share one serial queue. So a client that was just released has written its last points
/// before the next one opens the folder, and nobody waits for a lock.
struct FolderClaim: Sendable {
    private struct Turns {
        let serial = DispatchQueue(label: "weir.client", qos: .utility)
        var isClaimed = false
        /// The clients that have not finished closing.
        var clients = 0
    }

    private static let turnsByPath = Locked<[String: Turns]>([:])

    let url: URL
    let serial: DispatchQueue
    private let path: String

    init(_ url: URL) throws {
        guard url.isFileURL else { throw WeirClient.SetupError("queueDirectory is not a file URL") }
        let path = url.absoluteURL.standardized.path
        let serial: DispatchQueue? = Self.turnsByPath.withLock { all in
            var turns = all[path] ?? Turns()
            guard !turns.isClaimed else { return nil }
            turns.isClaimed = true
            turns.clients += 1
            all[path] = turns
            return turns.serial
        }
        guard let serial else { throw WeirClient.SetupError(Folder.inUseMessage(for: url)) }
        (self.url, self.serial, self.path) = (url, serial, path)
    }

    /// Lets another client claim the folder at once. `close` runs before any of that client's work.
    func release(after close: @escaping @Sendable () -> Void) {
        Self.turnsByPath.withLock { all in
            all[path]?.isClaimed = false
            serial.async {
                close()
                Self.turnsByPath.withLock { all in
                    all[path]?.clients -= 1
                    if all[path]?.clients == 0 { all[path] = nil }
                }
            }
        }
    }
}
