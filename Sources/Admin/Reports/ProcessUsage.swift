import Glibc
import WeirPlatform

/// The process's use of CPU, memory and descriptors. A value that cannot be read is nil.
struct ProcessUsage {
    var cpuSeconds: Double
    var residentBytes: Int?
    var openDescriptors: Int?

    static var current: ProcessUsage {
        let sizes = (try? readFile("/proc/self/statm"))?.split(separator: UInt8(ascii: " "))
        let pages = sizes?.dropFirst().first.flatMap { Int(String(decoding: $0, as: UTF8.self)) }
        return ProcessUsage(
            cpuSeconds: Double(clock()) / 1e6, residentBytes: pages.map { $0 * Int(getpagesize()) },
            openDescriptors: try? SystemDisk().list("/proc/self/fd").count)
    }
}
