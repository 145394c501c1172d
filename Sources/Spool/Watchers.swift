import WeirPlatform

/// How to wake each consumer when it has more to read, or should make room.
final class Watchers: Sendable {
    private let callbacks = Locked<[Consumer: @Sendable () -> Void]>([:])

    func watch(for consumer: Consumer, wake: (@Sendable () -> Void)?) {
        callbacks.withLock { $0[consumer] = wake }
    }

    func wake(where isConcerned: (Consumer) -> Bool = { _ in true }) {
        // Copied, since the dictionary is changed in place.
        for (consumer, wake) in callbacks.withLock({ Array($0) }) where isConcerned(consumer) { wake() }
    }
}
