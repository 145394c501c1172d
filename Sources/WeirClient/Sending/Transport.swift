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
    private let session: URLSession
    private let ownsSession: Bool

    init(options: WeirClient.Options) {
        ownsSession = options.session == nil
        session =
            options.session
            ?? URLSession(
                configuration: .ephemeral, delegate: OperatingSystem.sessionDelegate(for: options.trust),
                delegateQueue: nil)
    }

    deinit {
        if ownsSession { session.finishTasksAndInvalidate() }
    }

    func send(_ request: URLRequest, completion: @escaping @Sendable (UploadResult) -> Void) -> Cancel {
        let task = session.dataTask(with: request) { body, response, error in
            if error == nil, let response = response as? HTTPURLResponse {
                completion(.response(response, body: body ?? Data()))
            } else {
                completion(.failure(error?.localizedDescription ?? "the answer was not HTTP"))
            }
        }
        task.resume()
        return { task.cancel() }
    }
}
