import Foundation

#if canImport(FoundationNetworking)
    import FoundationNetworking
#endif

// All that needs Apple's SDK is in this file. It decides nothing: the logic is in `Trust`,
// `BackgroundObserver` and `TraceOutcome`, which are tested on Linux.

#if canImport(Security)
    import Security

    enum OperatingSystem {
        static let canCheckCertificates = true

        static func isBackgroundSession(_ session: URLSession) -> Bool {
            session.configuration.identifier != nil
        }

        static func sessionDelegate(for trust: WeirClient.Trust) -> (any URLSessionDelegate)? {
            trust == .system ? nil : TrustDelegate(trust)
        }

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

        init(_ trust: WeirClient.Trust) { self.trust = trust }

        func urlSession(_ session: URLSession, didReceive challenge: URLAuthenticationChallenge) async
            -> (URLSession.AuthChallengeDisposition, URLCredential?)
        {
            guard let server = challenge.protectionSpace.serverTrust else {
                return (.performDefaultHandling, nil)
            }
            let isValid = SecTrustEvaluateWithError(server, nil)
            let certificates = SecTrustCopyCertificateChain(server) as? [SecCertificate] ?? []
            let chain = certificates.map { SecCertificateCopyData($0) as Data }
            return trust.accepts(chain: chain, isValidToSystem: isValid)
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
        }
    }
#else
    enum OperatingSystem {
        static let canCheckCertificates = false

        static func isBackgroundSession(_ session: URLSession) -> Bool { false }
        static func sessionDelegate(for trust: WeirClient.Trust) -> (any URLSessionDelegate)? { nil }
        static func excludeFromBackup(_ folder: URL) {}
        static func keepRunning(until finished: DispatchSemaphore) {}

        static func load(
            _ request: URLRequest, in session: URLSession, wireBytes: Locked<WireBytes?>
        ) async throws -> (Data, URLResponse) {
            try await session.data(for: request)
        }
    }
#endif
