import Foundation

#if canImport(FoundationNetworking)
    import FoundationNetworking
#endif

// All that needs Apple's SDK is in this file, and has never been compiled. It decides nothing: the logic is
// in `Trust`, `KeyPins`, `BackgroundObserver` and `TraceOutcome`, which are tested on Linux.

#if canImport(Security)
    import CryptoKit
    import Security

    enum OperatingSystem {
        static let canCheckCertificates = true

        static func isBackgroundSession(_ session: URLSession) -> Bool {
            session.configuration.identifier != nil
        }

        static func sessionDelegate(for trust: WeirClient.Trust, pins: KeyPins) -> (any URLSessionDelegate)? {
            trust == .system && pins.isEmpty ? nil : TrustDelegate(trust, pins)
        }

        /// Here a task with no password to give ends with the 401, as it should.
        static func cancelIfChallenged(_ task: URLSessionTask, keepingResponseIn: Locked<HTTPURLResponse?>) {}

        /// A queue restored from a backup would be sent a second time.
        static func excludeFromBackup(_ folder: URL) {
            try? (folder as NSURL).setResourceValue(true, forKey: .isExcludedFromBackupKey)
        }

        static func keepRunning(until finished: DispatchSemaphore) {
            #if !os(macOS)
                // The time lasts while the first call blocks. A second call says that it has run out.
                ProcessInfo.processInfo.performExpiringActivity(withReason: "weir flush") { hasExpired in
                    if hasExpired { finished.signal() } else { finished.wait() }
                }
            #endif
        }

        static func load(
            _ request: URLRequest, in session: URLSession, wireBytes: Locked<WireBytes?>
        ) async throws -> (Data, URLResponse) {
            try await session.data(for: request, delegate: MetricsDelegate(wireBytes))
        }
    }

    private final class TrustDelegate: NSObject, URLSessionDelegate {
        private let trust: WeirClient.Trust
        private let pins: KeyPins

        init(_ trust: WeirClient.Trust, _ pins: KeyPins) { (self.trust, self.pins) = (trust, pins) }

        func urlSession(_ session: URLSession, didReceive challenge: URLAuthenticationChallenge) async
            -> (URLSession.AuthChallengeDisposition, URLCredential?)
        {
            guard let server = challenge.protectionSpace.serverTrust else {
                return (.performDefaultHandling, nil)
            }
            let isValid = SecTrustEvaluateWithError(server, nil)
            let certificates = SecTrustCopyCertificateChain(server) as? [SecCertificate] ?? []
            let chain = certificates.map { SecCertificateCopyData($0) as Data }
            let hasPinnedKey = pins.accepts(chain: chain) { Data(SHA256.hash(data: $0)) }
            return hasPinnedKey && trust.accepts(chain: chain, isValidToSystem: isValid)
                ? (.useCredential, URLCredential(trust: server)) : (.cancelAuthenticationChallenge, nil)
        }
    }

    private final class MetricsDelegate: NSObject, URLSessionTaskDelegate {
        private let wireBytes: Locked<WireBytes?>

        init(_ wireBytes: Locked<WireBytes?>) { self.wireBytes = wireBytes }

        func urlSession(
            _ session: URLSession, task: URLSessionTask, didFinishCollecting metrics: URLSessionTaskMetrics
        ) {
            let hops = metrics.transactionMetrics.map {
                WireBytes(sent: $0.countOfRequestBodyBytesSent, received: $0.countOfResponseBodyBytesReceived)
            }
            wireBytes.withLock { $0 = WireBytes(totalOf: hops) }
            // URLSession calls a task's delegate in place of the session's, which is the app's own.
            let appDelegate = session.delegate as? any URLSessionTaskDelegate
            appDelegate?.urlSession?(session, task: task, didFinishCollecting: metrics)
        }
    }
#else
    enum OperatingSystem {
        static let canCheckCertificates = false

        static func isBackgroundSession(_ session: URLSession) -> Bool { false }
        static func sessionDelegate(for trust: WeirClient.Trust, pins: KeyPins) -> (any URLSessionDelegate)? {
            nil
        }
        static func excludeFromBackup(_ folder: URL) {}
        static func keepRunning(until finished: DispatchSemaphore) {}

        /// Here a task that gets a 401 with a Basic challenge would wait for a password for ever.
        static func cancelIfChallenged(
            _ task: URLSessionTask, keepingResponseIn response: Locked<HTTPURLResponse?>
        ) {
            task.delegate = ChallengeDelegate(response)
        }

        static func load(
            _ request: URLRequest, in session: URLSession, wireBytes: Locked<WireBytes?>
        ) async throws -> (Data, URLResponse) {
            try await session.data(for: request)
        }
    }

    /// URLSession calls a task's delegate in place of the session's, so this passes on what an upload can
    /// cause. It cancels only a challenge for which the app has no password either.
    private final class ChallengeDelegate: NSObject, URLSessionTaskDelegate {
        private let response: Locked<HTTPURLResponse?>

        init(_ response: Locked<HTTPURLResponse?>) { self.response = response }

        func urlSession(
            _ session: URLSession, task: URLSessionTask, didReceive challenge: URLAuthenticationChallenge,
            completionHandler:
                @escaping @Sendable (URLSession.AuthChallengeDisposition, URLCredential?) -> Void
        ) {
            let hasStoredPassword = challenge.proposedCredential != nil
            let refusal = challenge.failureResponse as? HTTPURLResponse
            @Sendable func follow(_ choice: URLSession.AuthChallengeDisposition, _ password: URLCredential?) {
                if choice == .useCredential || (choice == .performDefaultHandling && hasStoredPassword) {
                    return completionHandler(choice, password)
                }
                response.withLock { $0 = refusal }
                completionHandler(.cancelAuthenticationChallenge, nil)
            }
            guard let app = session.taskDelegate else { return follow(.performDefaultHandling, nil) }
            app.urlSession(session, task: task, didReceive: challenge, completionHandler: follow)
        }

        func urlSession(
            _ session: URLSession, task: URLSessionTask, willPerformHTTPRedirection response: HTTPURLResponse,
            newRequest request: URLRequest, completionHandler: @escaping @Sendable (URLRequest?) -> Void
        ) {
            guard let app = session.taskDelegate else { return completionHandler(request) }
            app.urlSession(
                session, task: task, willPerformHTTPRedirection: response, newRequest: request,
                completionHandler: completionHandler)
        }

        func urlSession(
            _ session: URLSession, task: URLSessionTask, didSendBodyData bytes: Int64, totalBytesSent: Int64,
            totalBytesExpectedToSend: Int64
        ) {
            session.taskDelegate?.urlSession(
                session, task: task, didSendBodyData: bytes, totalBytesSent: totalBytesSent,
                totalBytesExpectedToSend: totalBytesExpectedToSend)
        }
    }

    extension URLSession {
        fileprivate var taskDelegate: (any URLSessionTaskDelegate)? {
            delegate as? any URLSessionTaskDelegate
        }
    }
#endif
