import CWeirCurl
import WeirPlatform

/// One request that libcurl runs. It owns all the memory that libcurl points into.
public final class Transfer {
    /// Gets each piece of a 2xx body, and returns false to hang up.
    public typealias BodyReader = ([UInt8]) -> Bool

    /// Run once, before libcurl's first use.
    static let setUpLibrary: Void = { curl_global_init(Int(CURL_GLOBAL_SSL)) }()
    /// A host name may move to a new address, so even a busy connection is reopened after this long.
    private static let connectionLifetimeSeconds = 300

    let easy: UnsafeMutableRawPointer
    private var upload: Upload
    private let errorText = UnsafeMutableBufferPointer<CChar>.allocate(capacity: Int(CURL_ERROR_SIZE))
    private var headers: UnsafeMutablePointer<curl_slist>?
    private let replyLimit: Int
    private let bodyReader: BodyReader?
    private var received: [UInt8] = []
    private var hungUp = false

    public init(_ request: OutgoingRequest, replyLimit: Int, bodyReader: BodyReader? = nil) {
        Self.setUpLibrary
        guard let easy = curl_easy_init() else { fatalError("libcurl is out of memory") }
        self.easy = easy
        self.replyLimit = replyLimit
        self.bodyReader = bodyReader
        upload = Upload(request.body)
        errorText.initialize(repeating: 0)

        // An empty `Expect` keeps libcurl from waiting for a 100. A line break would forge a header.
        for header in ["Expect:"] + request.headers.map({ "\($0.name): \($0.value)" }) {
            headers = curl_slist_append(
                headers, String(decoding: header.utf8.filter { $0 >= 0x20 }, as: UTF8.self))
        }
        weir_curl_set_text(easy, CURLOPT_URL, request.url)
        weir_curl_set_text(easy, CURLOPT_USERAGENT, "weir")
        weir_curl_set_pointer(easy, CURLOPT_HTTPHEADER, headers)
        if request.method != "GET" { setBody(method: request.method) }
        if let caFile = request.caFile {
            weir_curl_set_text(easy, CURLOPT_CAINFO, caFile)
            // Debian's libcurl would also trust the system's folder of certificates.
            weir_curl_set_text(easy, CURLOPT_CAPATH, nil)
        }
        if let timeout = request.timeout {
            weir_curl_set_number(easy, CURLOPT_TIMEOUT_MS, Int(max(timeout.nanosecondCount / 1_000_000, 1)))
        }
        if Self.isLoopback(request.url) { weir_curl_set_text(easy, CURLOPT_PROXY, "") }
        weir_curl_set_number(easy, CURLOPT_HTTP_VERSION, Int(CURL_HTTP_VERSION_1_1))
        weir_curl_set_number(easy, CURLOPT_NOSIGNAL, 1)
        weir_curl_set_number(easy, CURLOPT_TCP_KEEPALIVE, 1)
        weir_curl_set_number(easy, CURLOPT_DNS_CACHE_TIMEOUT, 0)
        weir_curl_set_number(easy, CURLOPT_MAXLIFETIME_CONN, Self.connectionLifetimeSeconds)
        weir_curl_set_pointer(easy, CURLOPT_ERRORBUFFER, errorText.baseAddress)
        weir_curl_set_pointer(easy, CURLOPT_WRITEDATA, Unmanaged.passUnretained(self).toOpaque())
        weir_curl_set_writer(easy) { bytes, _, count, transfer in
            guard let transfer else { return 0 }
            let piece = UnsafeRawBufferPointer(start: bytes, count: count)
            return Unmanaged<Transfer>.fromOpaque(transfer).takeUnretainedValue().receive(piece) ? count : 0
        }
    }

    deinit {
        curl_easy_cleanup(easy)
        curl_slist_free_all(headers)
        errorText.deallocate()
    }

    private func setBody(method: String) {
        weir_curl_set_number(easy, CURLOPT_POST, 1)
        weir_curl_set_text(easy, CURLOPT_CUSTOMREQUEST, method)
        weir_curl_set_number(easy, CURLOPT_POSTFIELDSIZE_LARGE, upload.size)
        weir_curl_set_number(easy, CURLOPT_UPLOAD_BUFFERSIZE, min(upload.size, 256 << 10))
        weir_curl_set_source(
            easy, Unmanaged.passUnretained(self).toOpaque(),
            { buffer, _, count, transfer in
                guard let transfer else { return 0 }
                return Unmanaged<Transfer>.fromOpaque(transfer).takeUnretainedValue().upload
                    .fill(UnsafeMutableRawBufferPointer(start: buffer, count: count))
            },
            // libcurl starts again by itself when a connection that it kept turns out to be dead.
            { transfer, offset, origin in
                guard let transfer, offset == 0, origin == SEEK_SET else { return CURL_SEEKFUNC_CANTSEEK }
                Unmanaged<Transfer>.fromOpaque(transfer).takeUnretainedValue().upload.rewind()
                return CURL_SEEKFUNC_OK
            })
    }

    private func receive(_ piece: UnsafeRawBufferPointer) -> Bool {
        let status = weir_curl_status(easy)
        if let bodyReader, (200..<300).contains(status) {
            hungUp = !bodyReader(Array(piece))
        } else {
            hungUp = piece.count > replyLimit - received.count
            received += piece.prefix(replyLimit - received.count)
        }
        return !hungUp
    }

    func result(_ code: CURLcode) -> Result<Reply, NoReply> {
        let status = weir_curl_status(easy)
        // A server that refuses may close before it has read the request. Its answer still stands.
        guard code == CURLE_OK || hungUp || status >= 300 else {
            let detail = errorText.baseAddress.map { String(cString: $0) } ?? ""
            let connectError = code == CURLE_COULDNT_CONNECT ? weir_curl_errno(easy) : 0
            return .failure(
                NoReply(
                    Self.cause(of: code), detail.isEmpty ? String(cString: curl_easy_strerror(code)) : detail,
                    connectError: connectError == 0 ? nil : Errno(code: connectError)))
        }
        func text(_ info: CURLINFO) -> String? { weir_curl_text(easy, info).map { String(cString: $0) } }
        let retrySeconds = weir_curl_retry_after(easy)
        return .success(
            Reply(
                status: status, body: received, contentType: text(CURLINFO_CONTENT_TYPE) ?? "",
                retryAfter: retrySeconds > 0 ? .seconds(retrySeconds) : nil,
                location: text(CURLINFO_REDIRECT_URL)))
    }

    private static func cause(of code: CURLcode) -> NoReply.Cause {
        switch code {
        case CURLE_OPERATION_TIMEDOUT:
            .timeout
        case CURLE_COULDNT_CONNECT, CURLE_COULDNT_RESOLVE_HOST, CURLE_COULDNT_RESOLVE_PROXY:
            .unreachable
        case CURLE_SSL_CONNECT_ERROR, CURLE_PEER_FAILED_VERIFICATION, CURLE_SSL_CACERT_BADFILE,
            CURLE_SSL_CERTPROBLEM,
            CURLE_SSL_CIPHER, CURLE_SSL_ISSUER_ERROR:
            .tls
        default:
            .interrupted
        }
    }

    /// libcurl would send even a loopback request through `http_proxy`, which cannot reach it.
    private static func isLoopback(_ url: String) -> Bool {
        let authority = url.split(separator: "/").dropFirst().first ?? ""
        let host = authority.prefix { $0 != ":" }
        return authority.hasPrefix("[::1]") || host == "localhost"
            || (host.hasPrefix("127.") && host.allSatisfy { $0.isNumber || $0 == "." })
    }
}
