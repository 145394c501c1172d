/// Makes `DeflateRun`s. It keeps its working memory, so make one for a thread and reuse it.
///
/// Now and then it tries a sample in faster ways, and takes them where it comes out about as small:
///
/// - An agent repeats its series after many kilobytes. But where lines come from many clients, what lies that
///   far back is digits that match by chance, which costs both time and space.
/// - Steady traffic can keep its Huffman codes, instead of having new ones made for each run.
public final class Deflater {
    /// Shorter text says too little to learn from, and the learned codes' header would weigh on it.
    private static let longTextBytes = 32 << 10
    private static let sampleBytes = 96 << 10
    private static let bytesBetweenTrials = 64 << 20

    private(set) var window = DeflateStream.Window.far
    /// Compressed size over text size for the sample. Nil while no learned codes are in use.
    private(set) var learnedRatio: Double?
    /// The first trial waits too, so that it is not made for a deflater that is used once.
    private var bytesUntilTrial = 1 << 20
    private let stream = DeflateStream()

    public init() {}

    /// `text` is under 2 GiB.
    public func compress(_ text: Span<UInt8>) -> DeflateRun {
        let isLong = text.count >= Self.longTextBytes
        if isLong, bytesUntilTrial == 0 { makeTrial(on: text.extracting(first: Self.sampleBytes)) }
        bytesUntilTrial = max(bytesUntilTrial - text.count, 0)
        return DeflateRun(
            bytes: (isLong ? withLearnedCodes(text) : nil)
                ?? stream.deflate(text, window: window, codes: .fitted),
            textBytes: text.count,
            checksum: crc32(of: text))
    }

    /// Gives the codes up, until the next trial, at the first text that shrinks much less than the sample did.
    private func withLearnedCodes(_ text: Span<UInt8>) -> [UInt8]? {
        guard let ratio = learnedRatio else { return nil }
        let bytes = stream.deflate(text, window: window, codes: .learned)
        guard Double(bytes.count) > Double(text.count) * ratio * 1.15 else { return bytes }
        learnedRatio = nil
        return nil
    }

    private func makeTrial(on sample: Span<UInt8>) {
        func ratio(_ bytes: [UInt8]) -> Double { Double(bytes.count) / Double(sample.count) }
        bytesUntilTrial = Self.bytesBetweenTrials
        let near = ratio(stream.deflate(sample, window: .near, codes: .fitted))
        let far = ratio(stream.deflate(sample, window: .far, codes: .fitted))
        window = near <= far * 1.02 ? .near : .far

        stream.learnCodes(from: sample)
        let learned = ratio(stream.deflate(sample, window: window, codes: .learned))
        learnedRatio = learned <= min(near, far) * 1.05 ? learned : nil
    }
}

public func gzip(_ text: Span<UInt8>) -> [UInt8] {
    gzipPieces(joining: [Deflater().compress(text)]).reduce(into: [], +=)
}
