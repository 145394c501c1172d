import Testing
import WeirConfig

@testable import WeirAdmin

private let local = "localhost:8187"

private func status(_ access: Access, secret: Secret?) -> Int {
    switch access.decide(secret: secret) {
    case .allowed: 200
    case .needsSecret: 401
    case .forbidden: 403
    }
}

@Test func `without a secret, only this machine's own pages and programs are served`() {
    let cases: [([String: String], Int)] = [
        ([:], 200), (["host": local], 200), (["host": "LOCALHOST"], 200), (["host": "[::1]:1"], 200),
        (["host": "127.0.0.2"], 200),
        (["host": "rebound.example:8187"], 403), (["host": "localhost.example"], 403),
        (["host": "127.0.0.1.example"], 403),
        (["host": "rebound.example", "sec-fetch-site": "same-origin"], 403),
        (["host": local, "origin": "http://\(local)"], 200),
        (["host": local, "origin": "http://localhost:3000"], 403),
        (["host": local, "origin": "null"], 403), (["host": local, "sec-fetch-site": "none"], 200),
        (["host": local, "sec-fetch-site": "same-site"], 403),
        (["host": local, "sec-fetch-site": "cross-site", "sec-fetch-dest": "document"], 403),
        (["host": local, "forwarded": "for=192.0.2.1"], 403),
    ]
    for (headers, expected) in cases {
        #expect(status(Access(isFromLoopback: true, headers: headers), secret: nil) == expected, "\(headers)")
        #expect(status(Access(isFromLoopback: false, headers: headers), secret: nil) == 403, "\(headers)")
    }
}

@Test(arguments: [
    ("Bearer a:b", 200), ("bearer  a:b", 200), ("Basic dXNlcjphOmI=", 200), ("Basic OmE6Yg==", 200),
    ("Basic YTpi", 401), ("Basic !", 401), ("Bearer a:", 401), ("Bearer a:ba:b", 401), ("Bearer", 401),
    ("a:b", 401), ("", 401),
])
func `with a secret, the secret decides wherever the request is from`(authorization: String, expected: Int) {
    for isLocal in [true, false] {
        let access = Access(
            isFromLoopback: isLocal, headers: ["authorization": authorization, "host": "weir.example"])
        #expect(status(access, secret: "a:b") == expected)
    }
}

@Test(arguments: [("document", 200), ("iframe", 403), ("empty", 403)])
func `another site may link to the page, and no more`(destination: String, expected: Int) {
    let headers = ["host": local, "sec-fetch-site": "cross-site", "sec-fetch-dest": destination]
    #expect(status(Access(isFromLoopback: true, headers: headers, isForPage: true), secret: nil) == expected)
}
