import Foundation

/// Flushes when the app goes to the background, and keeps the process running until that is done.
final class BackgroundObserver: @unchecked Sendable {
    /// UIKit's `didEnterBackgroundNotification` and AppKit's `didHideNotification`, spelled out so that
    /// the library links neither.
    static let notifications = [
        Notification.Name("UIApplicationDidEnterBackgroundNotification"),
        Notification.Name("NSApplicationDidHideNotification"),
    ]

    typealias Flush = @Sendable (_ completion: @escaping @Sendable (Bool) -> Void) -> Void

    private let center: NotificationCenter
    private let observers: [any NSObjectProtocol]

    init(center: NotificationCenter, flush: @escaping Flush) {
        self.center = center
        observers = Self.notifications.map { name in
            center.addObserver(forName: name, object: nil, queue: nil) { _ in
                let finished = DispatchSemaphore(value: 0)
                OperatingSystem.keepRunning(until: finished)
                flush { _ in finished.signal() }
            }
        }
    }

    deinit {
        for observer in observers { center.removeObserver(observer) }
    }
}
