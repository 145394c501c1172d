import CWeirSystem
import Glibc

public struct ProgramFailure: Error, CustomStringConvertible {
    public let description: String
}

/// Runs a program, never a shell, with `input` as its standard input, and waits for it. Past the time
/// limit it is killed, with all that it started.
public func runProgram(_ command: [String], input: [UInt8], timeLimit: Duration) throws(ProgramFailure) {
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
        guard SystemTime().now < deadline else {
            kill(-child, SIGKILL)
            waitpid(child, &status, 0)
            throw ProgramFailure(
                description: "\(program) was killed after \(Int(timeLimit.inSeconds)) seconds")
        }
        Thread.sleep(for: .milliseconds(5))
    }
    guard status != 0 else { return }
    let signal = status & 0x7F
    let ending = signal == 0 ? "exited with \(status >> 8 & 0xFF)" : "died of signal \(signal)"
    throw ProgramFailure(description: "\(program) \(ending)")
}

/// The child gets a process group of its own, and none of weir's signal settings.
private func spawn(_ command: [String], standardInput: Int32) throws(ProgramFailure) -> pid_t {
    var actions = posix_spawn_file_actions_t()
    posix_spawn_file_actions_init(&actions)
    defer { posix_spawn_file_actions_destroy(&actions) }
    posix_spawn_file_actions_adddup2(&actions, standardInput, STDIN_FILENO)

    var attributes = posix_spawnattr_t()
    posix_spawnattr_init(&attributes)
    defer { posix_spawnattr_destroy(&attributes) }
    var (none, all) = (sigset_t(), sigset_t())
    sigemptyset(&none)
    sigfillset(&all)
    posix_spawnattr_setsigmask(&attributes, &none)
    posix_spawnattr_setsigdefault(&attributes, &all)
    posix_spawnattr_setflags(
        &attributes, Int16(POSIX_SPAWN_SETPGROUP | POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF))

    let arguments = command.map { strdup($0) } + [nil]
    defer { for argument in arguments { free(argument) } }
    var child = pid_t()
    let result = posix_spawnp(&child, command[0], &actions, &attributes, arguments, environ)
    guard result == 0 else {
        throw ProgramFailure(description: "cannot run \(command[0]): \(Errno(code: result))")
    }
    return child
}
