import Foundation
import Testing

@testable import WeirClient

#if canImport(FoundationNetworking)
    import FoundationNetworking
#endif

/// Answers by the request's last path segment: a status, a `URLError` code, `write` or `never`.
private final class ScriptedAPI: URLProtocol {
    override class func canInit(with request: URLRequest) -> Bool { true }
    override class func canonicalRequest(for request: URLRequest) -> URLRequest { request }
    override func stopLoading() {}

    override func startLoading() {
        let segment = request.url?.lastPathComponent ?? ""
        guard let number = segment == "write" ? 204 : Int(segment) else { return }
        guard number > 0, let response = response(number, from: request.url) else {
            client?.urlProtocol(self, didFailWithError: NSError(domain: NSURLErrorDomain, code: number))
            return
        }
        client?.urlProtocol(self, didReceive: response, cacheStoragePolicy: .notAllowed)
        client?.urlProtocol(self, didLoad: Data("hello".utf8))
        client?.urlProtocolDidFinishLoading(self)
    }
}

struct MeasuringTests {
    struct Unreadable: Error {}

    static let session: URLSession = {
        let configuration = URLSessionConfiguration.ephemeral
        configuration.protocolClasses = [ScriptedAPI.self]
        return URLSession(configuration: configuration)
    }()

    let rig = Rig()

    /// Each point as its sorted parts, without the values that vary.
    private func recorded(by weir: WeirClient) async -> [String] {
        await weir.flush()
        return rig.uploads.flatMap { $0.text.split(separator: "\n") }.map { line in
            let parts = line.split { $0 == "," || $0 == " " }.dropLast()
            return parts.map { $0.hasPrefix("duration=") ? "duration" : $0 }.sorted().joined(separator: " ")
        }
    }

    private func post(_ body: String, headers: [String: String] = [:]) throws -> URLRequest {
        var request = URLRequest(url: try url("https://API.test/users/200?secret=1"))
        request.httpMethod = "POST"
        request.httpBody = Data(body.utf8)
        request.allHTTPHeaderFields = headers
        return request
    }

    @Test func `a request becomes a point of APIHealth, and its result reaches the caller`() async throws {
        let weir = try rig.client { $0.session = Self.session }
        let (body, _) = try await weir.data(for: post(#"{"query":"query Me{id}"}"#))
        await #expect(throws: Unreadable.self) {
            try await weir.data(for: post("")) { _, _ in throw Unreadable() }
        }
        await #expect(throws: (any Error).self) {
            try await weir.data(for: URLRequest(url: url("https://api.test/-1001")))
        }
        let expected = [
            "APIHealth bytes_received=5i bytes_sent=24i duration host=api.test method=POST ok=true "
                + "operation=Me path=/users/* status=200i",
            "APIHealth bytes_received=5i bytes_sent=0i duration host=api.test method=POST ok=false "
                + "path=/users/* reason=decoding status=200i",
            "APIHealth bytes_received=0i bytes_sent=0i duration host=api.test method=GET ok=false "
                + "path=/* reason=timeout",
        ]
        #expect(await recorded(by: weir) == expected && body == Data("hello".utf8))
    }

    @Test func `cancelled requests and the client's own uploads give no point`() async throws {
        let weir = try rig.client()
        let request = URLRequest(url: try url("https://api.test/never"))
        let task = Task { try await weir.data(for: request, using: Self.session) }
        task.cancel()
        _ = await task.result
        weir.start(request).stop(error: URLError(.cancelled))
        weir.start("Work").stop(error: CancellationError())
        weir.start(URLRequest(url: try url("https://weir.test/api/v2/write?bucket=b"))).stop()
        #expect(await recorded(by: weir) == [])
    }

    @MainActor @Test func `a view model can decode inside the call, into a class`() async throws {
        final class Model {}
        let weir = try rig.client()
        let request = URLRequest(url: try url("https://api.test/200"))
        _ = try await weir.data(for: request, using: Self.session) { _, _ in Model() }
        await weir.flush()
        #expect(rig.uploads.map { $0.text.contains("ok=true") } == [true])
    }

    @Test func `uploads go through the app's own session`() async throws {
        var options = WeirClient.Options()
        options.session = Self.session
        let weir = try WeirClient(
            url: url("https://weir.test"), token: "t", bucket: "b", queueDirectory: rig.folder,
            options: options)
        weir.record(0..<1)
        #expect(await weir.flush())
    }

    @Test func `a trace carries custom values, and stops once`() async throws {
        let weir = try rig.client()
        let trace = weir.start("Checkout", tags: ["step": "pay"])
        trace.setField("items", 3)
        trace.setTag("card", "visa")
        trace.stop()
        trace.stop(error: Unreadable())
        weir.start("Checkout").stop(error: Unreadable())
        let expected = [
            "Checkout card=visa duration items=3i ok=true step=pay",
            "Checkout duration ok=false reason=other",
        ]
        #expect(await recorded(by: weir) == expected)
    }

    @Test func `the reason is the earliest thing that went wrong`() throws {
        let wrapped = NSError(
            domain: "Library", code: 1,
            userInfo: [NSUnderlyingErrorKey: NSError(domain: NSURLErrorDomain, code: NSURLErrorTimedOut)])
        let errors = #"{"errors": [{"message": "no"}]}"#
        let table: [(Int?, String, (any Error)?, FailureReason?)] = [
            (200, "{}", nil, nil), (304, "", nil, nil), (404, "", nil, .httpStatus),
            (500, errors, Unreadable(), .httpStatus), (200, errors, Unreadable(), .graphQL),
            (200, "[{}, \(errors)]", nil, .graphQL), (200, #"{"errors": []}"#, nil, nil),
            (200, #"{"errors": null}"#, nil, nil), (200, #"{"data": \#(errors)}"#, nil, nil),
            (200, "", Unreadable(), .decoding), (200, "", URLError(.timedOut), .timeout),
            (nil, "", URLError(.notConnectedToInternet), .offline),
            (nil, "", URLError(.cannotFindHost), .dns),
            (nil, "", URLError(.serverCertificateUntrusted), .tls), (nil, "", wrapped, .timeout),
            (nil, "", URLError(.cannotConnectToHost), .connection), (nil, "", URLError(.badURL), .other),
        ]
        let address = try url("https://api.test")
        for (status, body, error, reason) in table {
            let outcome = TraceOutcome(
                response: status.flatMap { response($0, from: address) }, body: Data(body.utf8), error: error)
            #expect(outcome.failure(isGraphQL: true) == reason, "\(body)")
        }
        let rest = TraceOutcome(response: response(200, from: address), body: Data(errors.utf8))
        #expect(rest.failure(isGraphQL: false) == nil)
    }

    @Test func `bytes on the wire replace the bodies' sizes where they are known`() throws {
        let hops = [WireBytes(sent: 1, received: 2), WireBytes(sent: 10, received: 20)]
        for (hops, expected) in [(hops, [11, 22]), ([], [3, 100])] {
            var point = Point("m", fields: [:])
            TraceOutcome(body: Data(count: 100), wireBytes: WireBytes(totalOf: hops))
                .describe(in: &point, request: try post("abc"), paths: PathTemplates([]))
            let found = ["bytes_sent", "bytes_received"].map { point.fields[$0]?.fieldValue }
            #expect(found == expected.map(\.fieldValue))
        }
    }

    @Test func `a path loses its query and its ids`() throws {
        let templates = PathTemplates(["/users/me", "/users/*", "/files/**/raw"])
        let table = [
            "": "/", "/users/me?a=1#b": "/users/me", "/users/ann/": "/users/*",
            "/files/a/b/raw": "/files/**/raw",
            "/v2/oauth2/2fa/v1.2/getUserProfile": "/v2/oauth2/2fa/v1.2/getUserProfile",
            "/shops/7/items/42.json": "/shops/*/items/*", "/a/F47AC10B-58CC-4372-A567-0E02B2C3D479": "/a/*",
            "/a/deadbeef/ann@example.com/x%2Fy/cus_NffrFeUfNV2Hib": "/a/*/*/*/*",
            "/cart;session=abc": "/cart",
            String(repeating: "/a", count: 30): String(repeating: "/a", count: 16) + "/**",
        ]
        for (path, expected) in table {
            #expect(templates.template(for: try url("https://h.test" + path)) == expected)
        }
    }

    @Test func `a GraphQL request is known by its operation, and nothing else is taken for one`() throws {
        func get(_ query: String) throws -> URLRequest {
            URLRequest(url: try url("https://h.test/?" + query))
        }
        let table: [(URLRequest, String?)] = [
            (try post(#"{"operationName": "B", "query": "query A {a} query B {b}"}"#), "B"),
            (
                try post(##"{"operationName": null, "query": "# query No\n mutation Pay($a: Int) {a}"}"##),
                "Pay"
            ),
            (try post(#"{"query": "fragment F on T { a(b: \"}\") { c } } query Feed { ...F }"}"#), "Feed"),
            (try post(#"{"query": "{ me }"}"#), "anonymous"),
            (try post(#"{"query": "query($a: ID) {a}"}"#), "anonymous"),
            (try post(#"{"operationName": "Saved", "extensions": {"persistedQuery": {}}}"#), "Saved"),
            (try post(#"[{"query": "query A {a}"}, {"query": "query B {b}"}]"#), "batch"),
            (try post("query Raw {a}", headers: ["Content-Type": "application/graphql"]), "Raw"),
            (try post("", headers: ["X-APOLLO-OPERATION-NAME": "Hero"]), "Hero"),
            (try get("query=query+Get+%7Ba%7D"), "Get"),
            (try get("operationName=Saved&extensions=%7B%7D"), "Saved"),
            (try get("query=shoes"), nil), (try post(#"{"query": "mutation of my genes"}"#), nil),
            (try post(#"{"query": {"match": 1}}"#), nil), (try post(#"{"query": "{\"a\": 1}"}"#), nil),
            (try post(#"{"query": "#), nil),
        ]
        for (request, expected) in table { #expect(GraphQL.operation(of: request) == expected) }
    }
}
