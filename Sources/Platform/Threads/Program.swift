import CWeirSystem
import Glibc

public struct ProgramFailure: Error, CustomStringConvertible {
    public let description: String
}

/// Runs a program, with `input` as its standard input, and waits for it. Past the time limit, or once it is
/// cancelled, it is killed with all that it started.
public func runProgram(_ command: [String], input: [UInt8], timeLimit: Duration, isCancelled: () -> Bool)
    throws(ProgramFailure)
{
    guard let program = command.first else { return }
    // A file in memory, unlike a pipe, cannot block weir if the program does not read.
    let descriptor = weir_memory_file()
    guard descriptor >= 0 else {
        throw ProgramFailure(description: "cannot run \(program): \(Errno.current)")
    }
    defer { close(descriptor) }
    guard pwrite(descriptor, input, input.count, 0) == input.count else {
        throw ProgramFailure(description: "cannot pass \(program) its input: \(Errno.current)")
    }

    let child = try spawn(command, standardInput: descriptor)
    let deadline = SystemTime().now + timeLimit
    var status: Int32 = 0
    while waitpid(child, &status, WNOHANG) == 0 {
        let isLate = SystemTime().now >= deadline
        if isLate || isCancelled() {
            kill(-child, SIGKILL)
            waitpid(child, &status, 0)
            let when = isLate ? "after \(Int(timeLimit.inSeconds)) seconds" : "because weir is stopping"
            throw ProgramFailure(description: "\(program) was killed \(when)")
        }
        Thread.sleep(for: .milliseconds(5))
    }
    guard status != 0 else { return }
    let signal = status & 0x7F
    let ending = signal == 0 ? "exited with \(status >> 8 & 0xFF)" : "died of signal \(signal)"
    throw ProgramFailure(description: "\(program) \(ending)")
}

private func spawn(_ command: [String], standardInput: Int32) throws(ProgramFailure) -> pid_t {
    let arguments = command.map { strdup($0) } + [nil]
    defer { for argument in arguments { free(argument) } }
    let child = weir_spawn(arguments, standardInput)
    guard child > 0 else { throw ProgramFailure(description: "cannot run \(command[0]): \(Errno.current)") }
    return child
}
