import Foundation

/// Just enough of an HTTP server for the example's own requests: one at a time, one a connection.
struct LoopbackServer {
    struct Request {
        let host: String
        let body: String
    }

    let port: UInt16
    private let listener: Int32

    init() throws {
        signal(SIGPIPE, SIG_IGN)
        #if canImport(Glibc)
            let listener = socket(AF_INET, Int32(SOCK_STREAM.rawValue), 0)
        #else
            let listener = socket(AF_INET, SOCK_STREAM, 0)
        #endif
        var address = sockaddr_in()
        address.sin_family = sa_family_t(AF_INET)
        address.sin_addr.s_addr = inet_addr("127.0.0.1")
        var size = socklen_t(MemoryLayout<sockaddr_in>.size)
        let isListening = withUnsafeMutablePointer(to: &address) {
            $0.withMemoryRebound(to: sockaddr.self, capacity: 1) {
                bind(listener, $0, size) == 0 && listen(listener, 16) == 0
                    && getsockname(listener, $0, &size) == 0
            }
        }
        guard isListening else { throw POSIXError(POSIXErrorCode(rawValue: errno) ?? .EIO) }
        self.listener = listener
        port = UInt16(bigEndian: address.sin_port)
    }

    func serve(_ answer: (Request) -> (status: Int, body: String)) {
        while case let connection = accept(listener, nil, nil), connection >= 0 {
            defer { close(connection) }
            guard let request = readRequest(from: connection) else { continue }
            let (status, body) = answer(request)
            let head =
                "HTTP/1.1 \(status) -\r\nContent-Length: \(body.utf8.count)\r\nConnection: close\r\n\r\n"
            try? FileHandle(fileDescriptor: connection).write(contentsOf: Data((head + body).utf8))
        }
    }

    private func readRequest(from connection: Int32) -> Request? {
        var received: [UInt8] = []
        var buffer = [UInt8](repeating: 0, count: 4096)
        while received.count < 65536, case let count = read(connection, &buffer, buffer.count), count > 0 {
            received += buffer[..<count]
            let parts = String(decoding: received, as: UTF8.self).components(separatedBy: "\r\n\r\n")
            let headers = parts[0].lowercased().components(separatedBy: "\r\n").map {
                $0.split { $0 == ":" || $0 == " " }
            }
            func header(_ name: Substring) -> String {
                String(headers.first { $0.first == name }?.dropFirst().first ?? "")
            }
            if parts.count > 1, parts[1].utf8.count >= Int(header("content-length")) ?? 0 {
                return Request(host: header("host"), body: parts[1])
            }
        }
        return nil
    }
}
