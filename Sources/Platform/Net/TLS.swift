import CWeirOpenSSL
import Glibc

/// A server's certificate chain and key, for TLS 1.2 and 1.3. It never changes: a reload makes a new
/// one, and open connections keep the one that they began with.
public final class TLSContext: @unchecked Sendable {
    fileprivate let raw: OpaquePointer

    /// When the certificate expires, in seconds since 1970.
    public let expiresAt: Int64

    /// Reads PEM files, and checks that the key is the certificate's.
    public init(certificateFile: String, keyFile: String) throws(NetworkError) {
        guard let raw = SSL_CTX_new(TLS_server_method()) else { throw Self.error("cannot set up TLS") }
        do {
            try Self.load(certificateFile, keyFile, into: raw)
        } catch {
            SSL_CTX_free(raw)
            throw error
        }
        var end = tm()
        ASN1_TIME_to_tm(X509_get0_notAfter(SSL_CTX_get0_certificate(raw)), &end)
        expiresAt = Int64(timegm(&end))
        self.raw = raw
        // OpenSSL writes to sockets without MSG_NOSIGNAL.
        signal(SIGPIPE, SIG_IGN)
    }

    deinit { SSL_CTX_free(raw) }

    private static func load(_ certificate: String, _ key: String, into raw: OpaquePointer)
        throws(NetworkError)
    {
        weir_tls_configure_server(raw)
        // By default an encrypted key makes OpenSSL wait for a passphrase at the terminal.
        SSL_CTX_set_default_passwd_cb(raw) { _, _, _, _ in 0 }
        guard SSL_CTX_use_certificate_chain_file(raw, certificate) == 1 else {
            throw error("cannot read a PEM certificate from \(certificate)")
        }
        guard SSL_CTX_use_PrivateKey_file(raw, key, SSL_FILETYPE_PEM) == 1,
            SSL_CTX_check_private_key(raw) == 1
        else {
            throw error("cannot read the unencrypted PEM key of \(certificate) from \(key)")
        }
    }

    private static func error(_ attempt: String) -> NetworkError {
        NetworkError("\(attempt): \(String(cString: weir_tls_take_error()))")
    }
}

/// The server's side of one TLS connection. The first reads carry out the handshake.
final class TLSSession {
    private let context: TLSContext
    private let descriptor: CInt
    /// Made when the first byte arrives, so that a silent connection costs no more than a plain one.
    private var raw: OpaquePointer?
    private var hasFailed = false

    /// The handshake has filled the socket, and goes on once that is writable.
    private(set) var mustWriteToRead = false

    init(context: TLSContext, descriptor: CInt) {
        self.context = context
        self.descriptor = descriptor
    }

    deinit { SSL_free(raw) }

    var isHandshaking: Bool { raw.map { SSL_is_init_finished($0) == 0 } ?? false }

    func read(into buffer: UnsafeMutableRawBufferPointer) -> IOResult {
        guard let raw = raw ?? begin() else { return .ended }
        let result = SSL_read(raw, buffer.baseAddress, CInt(clamping: buffer.count))
        mustWriteToRead = result <= 0 && SSL_want(raw) == SSL_WRITING
        return transfer(result)
    }

    func write(_ bytes: UnsafeRawBufferPointer) -> IOResult {
        guard let raw else { return .ended }
        return transfer(SSL_write(raw, bytes.baseAddress, CInt(clamping: bytes.count)))
    }

    func sendClose() {
        guard let raw, !hasFailed else { return }
        SSL_shutdown(raw)
        ERR_clear_error()
    }

    private func begin() -> OpaquePointer? {
        guard let session = SSL_new(context.raw) else { return nil }
        SSL_set_fd(session, descriptor)
        SSL_set_accept_state(session)
        raw = session
        return session
    }

    private func transfer(_ result: CInt) -> IOResult {
        if result > 0 { return .moved(bytes: Int(result)) }
        let error = SSL_get_error(raw, result)
        if error == SSL_ERROR_WANT_READ || error == SSL_ERROR_WANT_WRITE { return .wouldBlock }
        hasFailed = error != SSL_ERROR_ZERO_RETURN
        // OpenSSL's error queue is per thread, so a leftover error would be blamed on another connection.
        ERR_clear_error()
        return .ended
    }
}
