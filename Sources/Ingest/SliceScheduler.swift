import WeirHTTP

/// Divides one loop's time for slices of bodies among the tokens.
///
/// Each token has one place in the loop's queue, however many writes it has waiting. So a write waits for one
/// slice of each other token, and not for one of each of their connections.
final class SliceScheduler {
    private let loop: any RequestLoop
    /// A token has an entry for as long as it has a place in the loop's queue.
    private var waiting: [Owner: [() -> Void]] = [:]

    init(loop: any RequestLoop) { self.loop = loop }

    /// Runs `slice` later, after those that `token` has scheduled before.
    func schedule(for token: Owner, _ slice: @escaping () -> Void) {
        if waiting[token] == nil { awaitTurn(of: token) }
        waiting[token, default: []].append(slice)
    }

    private func awaitTurn(of token: Owner) {
        loop.yield { [self] in
            let slice = waiting[token]?.removeFirst()
            slice?()
            if waiting[token]?.isEmpty == false { awaitTurn(of: token) } else { waiting[token] = nil }
        }
    }
}
