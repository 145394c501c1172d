@testable import Platform

/// Whatever its codes were learned from, `NumberDeflater` must write what zlib turns back into the text.
@_cdecl("LLVMFuzzerTestOneInput")
public func fuzzDeflate(_ data: UnsafePointer<UInt8>?, _ count: Int) -> CInt {
    // libFuzzer's own buffer, which is exactly as long as the input, so that any read past it is seen.
    let buffer = UnsafeBufferPointer(start: data, count: count)
    let text = buffer.span
    guard let deflater = NumberDeflater(learningFrom: text.extracting(first: count / 2)) else { return 0 }
    let stream = deflater.deflate(text) + [0x03, 0x00]

    let inflater = Inflater(.deflate)
    var inflated: [UInt8] = []
    let used = try? inflater.inflate(stream.span, into: &inflated, limit: count + 1)
    precondition(used == stream.count && inflater.isComplete, "zlib could not read it")
    precondition(inflated.elementsEqual(buffer), "the text changed")
    return 0
}
