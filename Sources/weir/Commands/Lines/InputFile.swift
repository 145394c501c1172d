import Glibc
import WeirCompression
import WeirPlatform

/// A file or standard input, a piece at a time, inflated if it begins as gzip does.
final class InputFile {
    private static let pieceBytes = 1 << 20

    /// For messages.
    let name: String
    private let descriptor: Int32
    private let size: Int?
    private var bytesRead = 0
    private var inflater: Inflater?
    /// Read, and not yet handed on.
    private var waiting: [UInt8] = []
    private var isInflaterFull = false

    /// `-` is standard input.
    init(path: String) throws(CommandFailure) {
        name = path == "-" ? "<stdin>" : path.printable
        descriptor = path == "-" ? dup(STDIN_FILENO) : open(path, O_RDONLY | O_CLOEXEC)
        guard descriptor >= 0 else { throw CommandFailure("cannot read \(name): \(Errno.current)") }
        var status = stat()
        size = fstat(descriptor, &status) == 0 && status.st_size > 0 ? status.st_size : nil
        // Four bytes are enough to recognise gzip and the other formats that are not line protocol.
        while waiting.count < 4, try fill() {}
        if waiting.starts(with: [0x1F, 0x8B]) { inflater = Inflater(.gzip) }
    }

    deinit { close(descriptor) }

    /// Such as "42%", or the size so far where the whole is unknown.
    var progress: String {
        size.map { "\(min(100, bytesRead * 100 / $0))%" } ?? "\(bytesRead >> 20) MiB"
    }

    /// Whether the input is a pipe on which nothing arrives within a second.
    var isPausing: Bool {
        var watch = pollfd(fd: descriptor, events: Int16(POLLIN), revents: 0)
        return waiting.isEmpty && !isInflaterFull && poll(&watch, 1, 1000) == 0
    }

    /// Appends the next piece, which may be empty. False at the end.
    func read(into text: inout [UInt8]) throws(CommandFailure) -> Bool {
        if waiting.isEmpty, !isInflaterFull, try !fill() {
            guard inflater?.isComplete != false else {
                throw CommandFailure("\(name): the gzip data ends early")
            }
            return false
        }
        guard let inflater else {
            text += waiting
            waiting.removeAll()
            return true
        }
        do {
            let (input, before) = (waiting, text.count)
            waiting.removeFirst(try inflater.inflate(input.span, into: &text, limit: Self.pieceBytes))
            isInflaterFull = text.count - before == Self.pieceBytes
            return true
        } catch {
            throw CommandFailure("\(name): the gzip data is damaged: \(error)")
        }
    }

    private func fill() throws(CommandFailure) -> Bool {
        var failure: Errno?
        let piece = [UInt8](unsafeUninitializedCapacity: Self.pieceBytes) { buffer, count in
            var result: Int
            repeat {
                result = Glibc.read(descriptor, buffer.baseAddress, buffer.count)
            } while result < 0 && errno == EINTR
            if result < 0 { failure = .current } else { count = result }
        }
        if let failure { throw CommandFailure("cannot read \(name): \(failure)") }
        waiting += piece
        bytesRead += piece.count
        return !piece.isEmpty
    }
}
