import Glibc
import WeirPlatform

/// Writes and syncs a file that must not exist yet. `remedy` ends the message if it does.
func createFile(_ path: String, text: String, mode: mode_t, ifItExists remedy: String) throws {
    let descriptor = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode)
    guard descriptor >= 0 else {
        if errno == EEXIST { throw CommandFailure("\(path) exists already; \(remedy)") }
        throw FileError("create", path, .current)
    }
    defer { close(descriptor) }
    let written = write(descriptor, text, text.utf8.count)
    guard written == text.utf8.count, fsync(descriptor) == 0 else {
        let cause = (0..<text.utf8.count).contains(written) ? Errno.noSpace : .current
        unlink(path)
        throw FileError("write", path, cause)
    }
}
