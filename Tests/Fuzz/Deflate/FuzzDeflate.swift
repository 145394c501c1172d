@testable import Platform

/// Whatever its codes were learned from, `NumberDeflater` must write what zlib and ISA-L turn back into the text.
@_cdecl("LLVMFuzzerTestOneInput")
public func fuzzDeflate(_ data: UnsafePointer<UInt8>?, _ count: Int) -> CInt {
    // libFuzzer's own buffer, which is exactly as long as the input, so that any read past it is seen.
    let input = UnsafeBufferPointer(start: data, count: count)
    guard let deflater = NumberDeflater(learningFrom: input.span.extracting(first: count / 2)) else {
        preconditionFailure("no codes were made")
    }
    check(deflater, on: input)
    // Inputs are short. A second copy brings repeats from every distance up to deflate's limit, and past it.
    let gap = input.prefix(2).reduce(0) { $0 << 8 | Int($1) } % 36_000
    let twice = Array(input) + [UInt8](repeating: 10, count: gap) + input
    twice.withUnsafeBufferPointer { check(deflater, on: $0) }
    return 0
}

private func check(_ deflater: NumberDeflater, on text: UnsafeBufferPointer<UInt8>) {
    let run = DeflateRun(bytes: deflater.deflate(text.span), textBytes: text.count, checksum: 0)
    let stream = run.bytes + [0x03, 0x00]
    let inflater = Inflater(.deflate)
    var inflated: [UInt8] = []
    let used = try? inflater.inflate(stream.span, into: &inflated, limit: text.count + 1)
    precondition(used == stream.count && inflater.isComplete, "zlib could not read it")
    precondition(inflated == Array(text), "the text changed")
    precondition((try? run.text()) == inflated, "ISA-L read something else")
}
