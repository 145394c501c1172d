import CWeirCurl
import WeirPlatform

/// Where a `StreamedTransfer` gets its request's body, and where its answer goes.
public protocol TransferEnds: AnyObject {
    func nextPieceOfRequest(maxBytes: Int) -> StreamedTransfer.Piece

    /// The status line or a header, as it was sent. Returns false to hang up.
    func receive(headLine: [UInt8]) -> Bool

    /// Returns false if there is no room. The same bytes are then offered again after `resume`.
    func receive(pieceOfAnswer: Span<UInt8>) -> Bool
}

/// A `Transfer` that holds neither its request's body nor its answer, and pauses when either end must wait.
public final class StreamedTransfer {
    public enum Piece {
        case bytes([UInt8])
        /// Nothing is asked for until `resume`.
        case later
        case end
        /// Drops the connection, so that the server cannot take the body as complete.
        case abort
    }

    public enum BodyLength: Sendable {
        case known(Int)
        case unknown
    }

    public let transfer: Transfer
    private let ends: any TransferEnds

    /// `request.timeout` limits only connecting, and `stallTimeout` each silence of the server. Keep the
    /// result for as long as a pool runs its `transfer`.
    public init(_ request: OutgoingRequest, body: BodyLength?, stallTimeout: Duration, ends: any TransferEnds)
    {
        var head = request
        (head.method, head.timeout) = (body == nil ? "GET" : request.method, nil)
        transfer = Transfer(head, replyLimit: 0)
        self.ends = ends

        let easy = transfer.easy
        let context = Unmanaged.passUnretained(self).toOpaque()
        weir_curl_set_text(easy, CURLOPT_CUSTOMREQUEST, request.method)
        if request.method == "HEAD" { weir_curl_set_number(easy, CURLOPT_NOBODY, 1) }
        weir_curl_set_number(easy, CURLOPT_PATH_AS_IS, 1)
        // On a kept connection that has died, libcurl would send the request again, and the body is gone.
        weir_curl_set_number(easy, CURLOPT_FORBID_REUSE, 1)
        if let timeout = request.timeout {
            weir_curl_set_number(easy, CURLOPT_CONNECTTIMEOUT_MS, Int(timeout.nanosecondCount / 1_000_000))
        }
        weir_curl_set_number(easy, CURLOPT_LOW_SPEED_LIMIT, 1)
        weir_curl_set_number(easy, CURLOPT_LOW_SPEED_TIME, Int(stallTimeout.components.seconds))
        if let body { streamRequest(body, context: context) }
        streamAnswer(context: context)
    }

    /// Lets both directions go on. The ends may be called before it returns.
    public func resume() { curl_easy_pause(transfer.easy, CURLPAUSE_CONT) }

    private static func ends(of context: UnsafeMutableRawPointer?) -> (any TransferEnds)? {
        context.map { Unmanaged<StreamedTransfer>.fromOpaque($0).takeUnretainedValue().ends }
    }

    private func streamRequest(_ body: BodyLength, context: UnsafeMutableRawPointer) {
        let length = if case .known(let bytes) = body { bytes } else { -1 }
        weir_curl_set_number(transfer.easy, CURLOPT_POSTFIELDSIZE_LARGE, length)
        weir_curl_set_source(
            transfer.easy, context,
            { buffer, _, count, context in
                switch StreamedTransfer.ends(of: context)?.nextPieceOfRequest(maxBytes: count) {
                case .bytes(let piece):
                    UnsafeMutableRawBufferPointer(start: buffer, count: count).copyBytes(from: piece)
                    return piece.count
                case .later: return Int(CURL_READFUNC_PAUSE)
                case .end: return 0
                case .abort, nil: return Int(CURL_READFUNC_ABORT)
                }
            }, { _, _, _ in CURL_SEEKFUNC_CANTSEEK })
    }

    private func streamAnswer(context: UnsafeMutableRawPointer) {
        weir_curl_set_pointer(transfer.easy, CURLOPT_HEADERDATA, context)
        weir_curl_set_header_reader(transfer.easy) { bytes, _, count, context in
            let line = Array(UnsafeRawBufferPointer(start: bytes, count: count))
            return StreamedTransfer.ends(of: context)?.receive(headLine: line) == true ? count : 0
        }
        weir_curl_set_pointer(transfer.easy, CURLOPT_WRITEDATA, context)
        weir_curl_set_writer(transfer.easy) { bytes, _, count, context in
            let isTaken = UnsafeRawBufferPointer(start: bytes, count: count).withMemoryRebound(to: UInt8.self)
            {
                StreamedTransfer.ends(of: context)?.receive(pieceOfAnswer: $0.span)
            }
            return isTaken == true ? count : Int(CURL_WRITEFUNC_PAUSE)
        }
    }
}
