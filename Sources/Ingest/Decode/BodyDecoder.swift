/// Turns a decompressed body into line protocol, and feeds that to the write pipeline.
///
/// A decoder is a value that holds its position in one body. It works a slice at a time, so that its loop
/// can serve other requests in between. One that converts another format keeps the lines of the current
/// slice until the pipeline has finished them.
protocol BodyDecoder {
    /// The memory that it holds between slices, which is charged to the token.
    var heldBytes: Int { get }

    /// The size of the lines that it has made so far, if it converts another format.
    var convertedBytes: Int { get }

    /// A cheap guess at the number of points in `body`, which the rate limits charge before decoding
    /// starts. The true number replaces it afterwards.
    func estimatedPoints(in body: Span<UInt8>) -> Int

    /// Decodes about `sliceBytes` more of `body`, which holds the same bytes in every call. Returns
    /// `.finished` once all of the body has gone through the pipeline. If it throws, nothing is stored.
    mutating func decodeSlice(of body: Span<UInt8>, sliceBytes: Int, into pipeline: inout WritePipeline)
        throws(RequestError) -> WritePipeline.Progress
}
