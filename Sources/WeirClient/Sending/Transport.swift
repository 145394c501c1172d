import Foundation

#if canImport(FoundationNetworking)
    import FoundationNetworking
#endif

/// What came of an upload.
enum UploadResult: Sendable {
    case response(HTTPURLResponse, body: Data)
    case failure(String)
}

protocol Transport: Sendable {
    typealias Cancel = @Sendable () -> Void

    /// Calls `completion` once, on any thread, also when cancelled.
    func send(_ request: URLRequest, completion: @escaping @Sendable (UploadResult) -> Void) -> Cancel
}

final class SessionTransport: Transport {
    private let appSession: URLSession?
    private let trust: WeirClient.Trust
    private let pins: KeyPins
    /// Made for the first upload, since starting the system's networking takes a while.
    private let ownSession = Locked<URLSession?>(nil)

    init(options: WeirClient.Options, pins: KeyPins) {
        (appSession, trust, self.pins) = (options.session, options.trust, pins)
    }

    deinit { ownSession.withLock { $0?.finishTasksAndInvalidate() } }

    private var session: URLSession {
        ownSession.withLock { own in
            if let session = appSession ?? own { return session }
            let session = URLSession(
                configuration: .ephemeral, delegate: OperatingSystem.sessionDelegate(for: trust, pins: pins),
                delegateQueue: nil)
            own = session
            return session
        }
    }

    func send(_ request: URLRequest, completion: @escaping @Sendable (UploadResult) -> Void) -> Cancel {
        let challenge = Locked<HTTPURLResponse?>(nil)
        let task = session.dataTask(with: request) { body, response, error in
            if let response = challenge.withLock({ $0 }) {
                completion(.response(response, body: Data()))
            } else if error == nil, let response = response as? HTTPURLResponse {
                completion(.response(response, body: body ?? Data()))
            } else {
                completion(.failure(error?.localizedDescription ?? "the answer was not HTTP"))
            }
        }
        OperatingSystem.cancelIfChallenged(task, keepingResponseIn: challenge)
        task.resume()
        return { task.cancel() }
    }
}
