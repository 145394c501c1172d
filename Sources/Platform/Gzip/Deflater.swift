import CISAL

/// Makes `DeflateRun`s. It keeps its working memory, so make one for a thread and reuse it.
///
/// It also learns how far back to look. An agent repeats its series after many kilobytes, but where lines come
/// from many clients, what lies that far back is digits that match by chance, which costs both time and space.
public final class Deflater {
    /// As a power of two of bytes.
    enum Window: UInt16 { case near = 13, far = 15 }

    private static let trialBytes = 96 << 10
    private static let bytesBetweenTrials = 64 << 20

    private(set) var window = Window.far
    /// The first trial waits too, so that it is not made for a deflater that is used once.
    private var bytesUntilTrial = 1 << 20

    private let stream = UnsafeMutablePointer<isal_zstream>.allocate(capacity: 1)
    private let workspace = UnsafeMutableBufferPointer<UInt8>.allocate(capacity: weir_level_one_bytes)
    private var output = UnsafeMutableBufferPointer<UInt8>.allocate(capacity: 0)

    public init() {}

    deinit {
        output.deallocate()
        stream.deallocate()
        workspace.deallocate()
    }

    /// `text` is under 2 GiB.
    public func compress(_ text: Span<UInt8>, isForSending: Bool = true) -> DeflateRun {
        if bytesUntilTrial == 0, text.count >= 1 << Window.far.rawValue {
            chooseWindow(for: text.extracting(first: Self.trialBytes))
        }
        bytesUntilTrial = max(bytesUntilTrial - text.count, 0)
        let count = deflate(text, window: window)
        return DeflateRun(
            bytes: Array(UnsafeBufferPointer(rebasing: output[..<count])), textBytes: text.count,
            checksum: isForSending
                ? text.withUnsafeBufferPointer { crc32_gzip_refl(0, $0.baseAddress, UInt64($0.count)) } : 0)
    }

    /// At the same size, the near window is the faster.
    private func chooseWindow(for sample: Span<UInt8>) {
        let (near, far) = (deflate(sample, window: .near), deflate(sample, window: .far))
        window = far * 100 < near * 98 ? .far : .near
        bytesUntilTrial = Self.bytesBetweenTrials
    }

    /// Returns how much of `output` it filled.
    private func deflate(_ text: Span<UInt8>, window: Window) -> Int {
        // Text that does not shrink is stored, at five bytes for each 64 KiB.
        let worstCase = text.count + text.count / 1024 + 1024
        if output.count < worstCase {
            output.deallocate()
            output = .allocate(capacity: worstCase)
        }
        return text.withUnsafeBufferPointer { text in
            isal_deflate_stateless_init(stream)
            stream.pointee.level = 1
            stream.pointee.hist_bits = window.rawValue
            stream.pointee.level_buf = workspace.baseAddress
            stream.pointee.level_buf_size = UInt32(workspace.count)
            stream.pointee.flush = UInt16(FULL_FLUSH)
            stream.pointee.next_in = UnsafeMutablePointer(mutating: text.baseAddress)
            stream.pointee.avail_in = UInt32(text.count)
            stream.pointee.next_out = output.baseAddress
            stream.pointee.avail_out = UInt32(worstCase)
            let status = isal_deflate_stateless(stream)
            precondition(status == COMP_OK, "ISA-L failed with room for the worst case")
            return Int(stream.pointee.total_out)
        }
    }
}

public func gzip(_ text: Span<UInt8>) -> [UInt8] {
    gzipPieces(joining: [Deflater().compress(text)]).reduce(into: [], +=)
}
