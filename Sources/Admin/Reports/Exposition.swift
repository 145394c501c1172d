import WeirPlatform

/// Writes Prometheus's text format. Every name gets the prefix `weir_`.
struct Exposition {
    typealias Labels = [(name: String, value: String)]

    private(set) var text = ""

    mutating func gauge(_ name: String, _ help: String, _ value: some Sample) {
        gauge(name, help, [([], value)])
    }

    mutating func gauge(_ name: String, _ help: String, _ samples: [(Labels, some Sample)]) {
        family(name, "gauge", help)
        for (labels, value) in samples { sample(name, labels, value) }
    }

    mutating func counter(_ name: String, _ help: String, _ value: some Sample) {
        counter(name, help, [([], value)])
    }

    mutating func counter(_ name: String, _ help: String, _ samples: [(Labels, some Sample)]) {
        family(name, "counter", help)
        for (labels, value) in samples { sample(name, labels, value) }
    }

    mutating func histogram(_ name: String, _ help: String, _ samples: [(Labels, LatencyHistogram)]) {
        family(name, "histogram", help)
        for (labels, histogram) in samples {
            for (bound, count) in histogram.buckets + [(.infinity, histogram.count)] {
                sample(name + "_bucket", labels + [("le", bound.exposed)], count)
            }
            sample(name + "_sum", labels, histogram.sumSeconds)
            sample(name + "_count", labels, histogram.count)
        }
    }

    private mutating func family(_ name: String, _ type: String, _ help: String) {
        text += "# HELP weir_\(name) \(help)\n# TYPE weir_\(name) \(type)\n"
    }

    private mutating func sample(_ name: String, _ labels: Labels, _ value: some Sample) {
        let pairs = labels.map { "\($0.name)=\"\(Self.escaped($0.value))\"" }.joined(separator: ",")
        text += "weir_\(name)\(labels.isEmpty ? "" : "{\(pairs)}") \(value.exposed)\n"
    }

    private static func escaped(_ value: String) -> String {
        value.unicodeScalars.map { $0 == "\n" ? "\\n" : $0 == "\"" || $0 == "\\" ? "\\\($0)" : "\($0)" }
            .joined()
    }
}

protocol Sample {
    var exposed: String { get }
}

extension Int: Sample {
    var exposed: String { "\(self)" }
}

extension Bool: Sample {
    var exposed: String { self ? "1" : "0" }
}

extension Double: Sample {
    var exposed: String { self == .infinity ? "+Inf" : Int(exactly: self)?.exposed ?? "\(self)" }
}
