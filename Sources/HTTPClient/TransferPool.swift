import CWeirCurl
import WeirPlatform

/// Runs several requests at once on one thread, over connections that it keeps open.
///
/// It sets no limit on connections, since requests that hang would then block others. The caller bounds them.
public final class TransferPool: @unchecked Sendable {
    private let multi: UnsafeMutableRawPointer
    private var running: [UnsafeMutableRawPointer: (id: Int, transfer: Transfer)] = [:]

    public init() {
        Transfer.setUpLibrary
        guard let multi = curl_multi_init() else { fatalError("libcurl is out of memory") }
        self.multi = multi
    }

    deinit {
        for easy in running.keys { curl_multi_remove_handle(multi, easy) }
        running = [:]
        curl_multi_cleanup(multi)
    }

    public func start(_ transfer: Transfer, id: Int) {
        running[transfer.easy] = (id, transfer)
        curl_multi_add_handle(multi, transfer.easy)
    }

    /// Hangs up. `poll` will not report the transfer.
    public func cancel(_ transfer: Transfer) {
        curl_multi_remove_handle(multi, transfer.easy)
        running[transfer.easy] = nil
    }

    /// Waits until something happens, `wake()` is called or `limit` passes, and returns what has ended.
    public func poll(upTo limit: Duration) -> [(id: Int, result: Result<Reply, NoReply>)] {
        // Rounded up, so that the caller's deadline has passed on return.
        let milliseconds = Int32(clamping: max(limit.nanosecondCount, 0).saturatingAdd(999_999) / 1_000_000)
        curl_multi_poll(multi, nil, 0, milliseconds, nil)
        guard !running.isEmpty else { return [] }
        var count: Int32 = 0
        curl_multi_perform(multi, &count)
        var ended: [(id: Int, result: Result<Reply, NoReply>)] = []
        while let message = curl_multi_info_read(multi, &count)?.pointee {
            guard message.msg == CURLMSG_DONE,
                let (id, transfer) = running.removeValue(forKey: message.easy_handle)
            else { continue }
            ended.append((id, transfer.result(message.data.result)))
            curl_multi_remove_handle(multi, transfer.easy)
        }
        return ended
    }

    /// The one call that other threads may make.
    public func wake() { curl_multi_wakeup(multi) }
}

/// Blocking requests, for commands.
public final class HTTPClient {
    private let pool = TransferPool()

    public init() {}

    /// With `readingBody`, a 2xx answer's body goes there piece by piece, until that returns false.
    public func send(
        _ request: OutgoingRequest, readingBody: (([UInt8]) -> Bool)? = nil
    ) throws(NoReply) -> Reply {
        pool.start(Transfer(request, replyLimit: 64 << 20, bodyReader: readingBody), id: 0)
        while true {
            if let ended = pool.poll(upTo: .seconds(1)).first { return try ended.result.get() }
        }
    }
}
