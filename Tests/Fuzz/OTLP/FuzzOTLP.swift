import WeirDecoders

/// The input is tried in both of OTLP's encodings.
@_cdecl("LLVMFuzzerTestOneInput")
public func fuzzOTLP(_ data: UnsafePointer<UInt8>?, _ count: Int) -> CInt {
    let buffer = UnsafeBufferPointer(start: data, count: count)
    let makeConverter = { OTLPConverter { key in key.count != 4 } }
    checkConversion(of: buffer.span, makeConverter: makeConverter)
    checkConversion(of: buffer.span) { OTLPJSONConverter(makeConverter()) }
    return 0
}
