import WeirCompression
import WeirConfig
import WeirHTTPClient
import WeirHub
import WeirPlatform

/// Another weir. Each request says which lines it holds, so the hub stores a line once however often it is sent.
struct HubSink: Sink {
    let takesUnsignedAsIntegers = false
    let upstream: Upstream

    func write(_ request: UpstreamRequest) -> SinkStep {
        // Two upstreams may send the same lines to one hub, under different buckets.
        let name = Array(upstream.name.utf8)
        let manifest = request.manifest.mappingSenders { hash64(name.span, seed: $0) }
        // A line that a search sends out of turn, to see whether anything is taken, has no id. An empty write
        // shows as much.
        let payload = manifest.spans.isEmpty ? .text([]) : request.payload
        guard let body = try? body(of: payload, after: manifest) else { return .finished(.damaged) }

        var write = self.request(to: "\(HubRoute.write)?bucket=\(percentEncoded(request.bucket.name))")
        (write.method, write.body) = ("POST", body)
        write.headers.append(("Content-Type", "text/plain; charset=utf-8"))
        if upstream.compression == .gzip { write.headers.append(("Content-Encoding", "gzip")) }
        write.maxReplyBytes = (1 << 20) + 10 * manifest.lineCount
        return .exchange(write) { .finished(Self.verdict(on: $0, to: payload)) }
    }

    func probe() -> SinkStep {
        .exchange(request(to: "\(HubRoute.ping)")) { .finished(Self.verdict(on: $0, to: .text([]))) }
    }

    private func request(to route: String) -> OutgoingRequest {
        OutgoingRequest(
            url: "\(upstream.url)/\(route)", headers: upstream.authorization, timeout: upstream.timeout,
            caFile: upstream.caFile)
    }

    private func body(of payload: Payload, after manifest: Manifest) throws(MalformedBytes) -> [[UInt8]] {
        let firstLine = manifest.encoded()
        guard upstream.compression == .gzip else { return [firstLine, try payload.text()] }
        switch payload {
        case .compressed(let runs):
            return Payload.compressed([DeflateRun(storing: firstLine)] + runs).gzipped()
        case .text(let text): return Payload.text(firstLine + text).gzipped()
        }
    }

    /// Only the hub's own list blames a line.
    private static func verdict(on result: Result<Reply, NoReply>, to payload: Payload) -> Verdict {
        let reply: Reply
        do { reply = try result.get() } catch { return Verdict(error) }
        let answer = HubAnswer(body: reply.body)
        if reply.status == 200, let refused = answer?.refused {
            let reasons = refused.flatMap { refusal in refusal.lines.map { ($0, refusal.reason) } }
            return reasons.isEmpty ? .stored : .storedExcept(Dictionary(reasons) { first, _ in first })
        }

        let message = "HTTP \(reply.status)" + (answer?.error.map { ": \($0)" } ?? "")
        switch (reply.status, answer?.cause) {
        case (413, _):
            return .tooLarge(message)
        case (408, _), (429, _), (500..., _):
            return .retry(message, after: reply.retryAfter)
        case (300..<400, _):
            return .hold(.upstream, "\(message): redirected to \(reply.location ?? "nowhere")")
        case (_, nil):
            return .hold(
                .upstream,
                "\(message), and not from a weir hub: the url leads to another kind of server, to a weir that is "
                    + #"too old for api = "weir", or to a proxy that does not pass /weir/v1/ on"#)
        case (_, "forbidden"), (_, "no_upstream"), (_, "bad_parameter"):
            return .hold(.bucket, message)
        case (_, "encoding") where (try? payload.text()) == nil:
            return .damaged
        default:
            return .hold(.upstream, message)
        }
    }
}
