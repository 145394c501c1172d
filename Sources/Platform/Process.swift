import CWeirSystem
import Glibc

/// The signals that an operator sends, taken one at a time by whichever thread asks.
public struct ControlSignals {
    public enum Kind: Sendable { case stop, reload }

    private var signals = sigset_t()

    /// Create it before starting any thread, so that every thread inherits the signal mask.
    public init() {
        // A closed log pipe, or a file past `ulimit -f`, should be an error, and not end the process.
        for number in [SIGPIPE, SIGXFSZ] { signal(number, SIG_IGN) }
        sigemptyset(&signals)
        for number in [SIGTERM, SIGINT, SIGHUP] { sigaddset(&signals, number) }
        pthread_sigmask(SIG_BLOCK, &signals, nil)
    }

    public func next(within limit: Duration) -> Kind? {
        var (signals, wait) = (signals, timespec(nanoseconds: limit.nanosecondCount))
        switch sigtimedwait(&signals, nil, &wait) {
        case SIGTERM, SIGINT: return .stop
        case SIGHUP: return .reload
        default: return nil
        }
    }
}

/// The cores that this process may run on, within its cgroup's quota.
public func usableProcessors() -> Int {
    func fields(in path: String) -> [Substring] {
        String(decoding: (try? readFile(path)) ?? [], as: UTF8.self).split(whereSeparator: \.isWhitespace)
    }
    var quotas = [
        fields(in: "/sys/fs/cgroup/cpu/cpu.cfs_quota_us") + fields(in: "/sys/fs/cgroup/cpu/cpu.cfs_period_us")
    ]
    // Under cgroup v2, a limit on any ancestor applies too.
    var group = (fields(in: "/proc/self/cgroup").first { $0.hasPrefix("0::") } ?? "").dropFirst(3).split(
        separator: "/")
    repeat {
        quotas.append(fields(in: "/sys/fs/cgroup/\(group.joined(separator: "/"))/cpu.max"))
    } while group.popLast() != nil
    return processors(allowed: Int(weir_allowed_processors()), quotas: quotas)
}

/// Each quota is a cgroup's CPU time and its period. `max` and `-1` mean that there is no limit.
func processors(allowed: Int, quotas: [[Substring]]) -> Int {
    let limits = quotas.compactMap { quota -> Int? in
        guard quota.count == 2, let share = Int(quota[0]), let period = Int(quota[1]), share > 0, period > 0
        else { return nil }
        return (share - 1) / period + 1
    }
    return max(min(allowed, limits.min() ?? allowed), 1)
}

/// Makes malloc keep a few megabytes of freed memory. By default it returns request-sized buffers to the
/// kernel, and every page of the next such buffer then costs a page fault.
public func tuneMalloc() {
    mallopt(M_MMAP_THRESHOLD, 4 << 20)
    mallopt(M_TRIM_THRESHOLD, 8 << 20)
}
