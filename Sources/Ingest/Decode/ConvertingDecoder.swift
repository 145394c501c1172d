import WeirDecoders

/// The decoder for a format that is not line protocol. It feeds the pipeline from a `LineConverter`.
struct ConvertingDecoder: BodyDecoder {
    /// A body's converter, and the lines of its current slice.
    private final class Conversion {
        let converter: any LineConverter
        var lines: ConvertedLines
        /// How much of `lines` the pipeline has taken.
        var offset = 0
        var isConverted = false
        var convertedBytes = 0

        init(_ converter: any LineConverter, maxBytes: Int) {
            self.converter = converter
            lines = ConvertedLines(maxBytes: maxBytes)
        }
    }

    /// A slice is converted in pieces of this size, whose lines the pipeline finds in the CPU's first cache.
    private static let pieceBytes = 16 << 10

    private let format: String
    private let bytesPerPoint: Int
    private let makeConverter: () -> any LineConverter
    /// Made by the first slice, so that each copy of a new decoder has its own.
    private var conversion: Conversion?

    /// `format` names the format in errors. `bytesPerPoint` is the size of a typical point in a body.
    init(format: String, bytesPerPoint: Int, makeConverter: @escaping () -> any LineConverter) {
        (self.format, self.bytesPerPoint, self.makeConverter) = (format, bytesPerPoint, makeConverter)
    }

    var heldBytes: Int { conversion.map { $0.converter.heldBytes + $0.lines.text.count } ?? 0 }
    var convertedBytes: Int { conversion?.convertedBytes ?? 0 }

    func estimatedPoints(in body: Span<UInt8>) -> Int { body.count / bytesPerPoint }

    mutating func decodeSlice(of body: Span<UInt8>, sliceBytes: Int, into pipeline: inout WritePipeline)
        throws(RequestError) -> WritePipeline.Progress
    {
        let conversion = conversion ?? Conversion(makeConverter(), maxBytes: pipeline.maxOutputBytes)
        self.conversion = conversion
        for _ in 0..<max(sliceBytes / Self.pieceBytes, 1) {
            let progress = try decodePiece(
                of: body, bytes: min(sliceBytes, Self.pieceBytes), with: conversion, into: &pipeline)
            guard progress == .finished, !conversion.isConverted else { return progress }
        }
        return .unfinished
    }

    /// Returns `.finished` once the pipeline has taken all that is converted so far.
    private func decodePiece(
        of body: Span<UInt8>, bytes: Int, with conversion: Conversion, into pipeline: inout WritePipeline
    ) throws(RequestError) -> WritePipeline.Progress {
        if conversion.offset == conversion.lines.text.count {
            conversion.lines.beginSlice()
            conversion.offset = 0
            do {
                conversion.isConverted = try conversion.converter.convertSlice(
                    of: body, sliceBytes: bytes, into: &conversion.lines)
            } catch {
                guard case .malformed(let cause) = error else { return .tooLarge }
                throw RequestError(400, .malformed, "the body is not valid \(format): \(cause)")
            }
            conversion.convertedBytes += conversion.lines.text.count
            Self.reportOmissions(from: conversion.lines, to: &pipeline)
        }
        // The share of the body that is done suggests the final size of the lines.
        let ratio = conversion.converter.bytesRead.map { 1.1 * Double(body.count) / Double(max($0, 1)) }
        pipeline.expectedGrowth = conversion.isConverted ? 1 : min(max(ratio ?? 2, 1.5), 32)
        return Self.process(conversion.lines, from: &conversion.offset, in: &pipeline)
    }

    private static func reportOmissions(
        from lines: borrowing ConvertedLines, to pipeline: inout WritePipeline
    ) {
        pipeline.countSkippedValues(lines.skippedValues)
        for index in lines.errors.indices {
            let error = lines.errors[index]
            let cause: LineRejectionCause =
                switch error {
                case .keyTooLong, .pointTooLarge: .tooLong
                case .noName, .noTime, .bucketsDoNotMatchBounds: .syntax
                }
            pipeline.rejectLine(cause: cause, message: error.message)
        }
    }

    private static func process(
        _ lines: borrowing ConvertedLines, from offset: inout Int, in pipeline: inout WritePipeline
    ) -> WritePipeline.Progress {
        guard !lines.text.isEmpty else { return .finished }
        return pipeline.process(lines.text.span, from: &offset, sliceBytes: lines.text.count)
    }
}
