import WeirCompression
import WeirDecoders

/// The input is tried as a snappy block, and as the message that one would hold.
@_cdecl("LLVMFuzzerTestOneInput")
public func fuzzRemoteWrite(_ data: UnsafePointer<UInt8>?, _ count: Int) -> CInt {
    let buffer = UnsafeBufferPointer(start: data, count: count)
    let makeConverter = { RemoteWriteConverter(keepsNameTag: count.isMultiple(of: 2)) }
    checkConversion(of: buffer.span, makeConverter: makeConverter)
    if let inflated = Snappy.inflate(buffer.span) {
        precondition(inflated.count == Snappy.inflatedSize(of: buffer.span))
        checkConversion(of: inflated.span, makeConverter: makeConverter)
    }
    return 0
}
