import Foundation
import WeirClient

/// What `record` costs its caller, and the memory that a backlog takes.
struct Benchmark {
    private static let steps = 5
    private static let pointsPerStep = 20_000

    func run() async throws {
        let folder = FileManager.default.temporaryDirectory.appendingPathComponent("weir-\(UUID())")
        defer { try? FileManager.default.removeItem(at: folder) }
        var options = WeirClient.Options()
        options.diagnostics = {
            print("not every point was queued: \($0)")
            exit(1)
        }
        // With no network allowed, nothing is sent and every point stays queued.
        guard let url = URL(string: "http://127.0.0.1") else { return }
        let weir = try WeirClient(
            url: url, token: "unused", bucket: "mobile", queueDirectory: folder,
            policy: .init(networks: .none, tags: ["version": "4.2.0"]), options: options)

        var costs = [Double](repeating: 1, count: Self.steps * Self.pointsPerStep)
        print("queued points   resident MiB   on disk MiB")
        for step in 0...Self.steps {
            for index in max(0, step - 1) * Self.pointsPerStep..<step * Self.pointsPerStep {
                costs[index] = microseconds(toRecord: index, in: weir)
            }
            await weir.flush()
            print(
                String(
                    format: "%13d %14.1f %13.1f", step * Self.pointsPerStep, try residentMebibytes(),
                    try mebibytes(in: folder)))
        }
        summarise("in a tight loop", costs)

        let paced = (0..<1000).map { index in
            usleep(2000)
            return microseconds(toRecord: index, in: weir)
        }
        summarise("one every 2 ms", paced)
    }

    private func microseconds(toRecord index: Int, in weir: WeirClient) -> Double {
        let point = Point(
            "APIHealth", tags: ["host": "api.example.com", "method": "GET", "path": "/shops/*/items"],
            fields: [
                "duration": Double(index) / 7919, "ok": true, "status": 200, "bytes_sent": 0,
                "bytes_received": index,
            ])
        let start = DispatchTime.now().uptimeNanoseconds
        weir.record(point)
        return Double(DispatchTime.now().uptimeNanoseconds - start) / 1000
    }

    private func summarise(_ title: String, _ costs: [Double]) {
        let sorted = costs.sorted()
        let figures = String(
            format: "mean %.2f, median %.2f, p99 %.2f", costs.reduce(0, +) / Double(costs.count),
            sorted[sorted.count / 2], sorted[sorted.count * 99 / 100])
        print("record, \(title): \(figures) µs")
    }

    private func residentMebibytes() throws -> Double {
        let status = try FileHandle(forReadingFrom: URL(fileURLWithPath: "/proc/self/statm")).readToEnd()
        let pages = String(decoding: status ?? Data(), as: UTF8.self).split(separator: " ").dropFirst().first
        return (pages.flatMap { Double($0) } ?? .nan) * Double(getpagesize()) / 1_048_576
    }

    private func mebibytes(in folder: URL) throws -> Double {
        try FileManager.default.contentsOfDirectory(atPath: folder.path).reduce(0) { total, name in
            var file = stat()
            stat(folder.path + "/" + name, &file)
            return total + Double(file.st_size) / 1_048_576
        }
    }
}
