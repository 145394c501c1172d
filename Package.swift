// swift-tools-version: 6.2
// That is enough for `WeirClient`. The gateway needs Swift 6.3.
import PackageDescription

let strict: [SwiftSetting] = [.treatAllWarnings(as: .error)]

/// The gateway returns `Span`s, which needs lifetime annotations. `WeirClient` does without.
///
/// Run-time exclusivity checks are a large part of a short request's cost, so only debug builds, which the
/// unit tests use, keep them. Bounds and overflow are checked in every build.
let gateway =
    strict + [
        .enableExperimentalFeature("Lifetimes"),
        .unsafeFlags(
            ["-enforce-exclusivity=unchecked", "-cross-module-optimization"], .when(configuration: .release)),
    ]

// An app's package graph allows each target name once, so every name here contains "Weir". Folders
// and the lists below leave that out.

func cLibrary(_ name: String, debian: String) -> Target {
    .systemLibrary(name: "CWeir\(name)", path: "Sources/C/CWeir\(name)", providers: [.apt([debian])])
}

/// A target lists every module that it imports. SwiftPM would not rebuild it when any other changed.
func dependencies(_ modules: [String], c libraries: [String] = []) -> [Target.Dependency] {
    modules.map { .target(name: "Weir\($0)") } + libraries.map { .target(name: "CWeir\($0)") }
}

func module(
    _ name: String, uses modules: [String] = [], c libraries: [String] = [], embedding files: [String] = []
) -> Target {
    .target(
        name: "Weir\(name)", dependencies: dependencies(modules, c: libraries), path: "Sources/\(name)",
        resources: files.map { .embedInCode("Resources/\($0)") }, swiftSettings: gateway)
}

func tests(of name: String, using modules: [String] = []) -> Target {
    .testTarget(
        name: "Weir\(name)Tests", dependencies: dependencies([name] + modules), path: "Tests/\(name)Tests",
        swiftSettings: gateway)
}

// Xcode builds a dependency with -suppress-warnings, which cannot go with warnings as errors.
let client: [SwiftSetting] = [.treatAllWarnings(as: .error, .when(platforms: [.linux]))]

// Apple systems have CryptoKit instead.
#if os(Linux)
    let sealingLibrary = dependencies(["HPKE"])
#else
    let sealingLibrary = dependencies([])
#endif

let clientTargets: [Target] = [
    cLibrary("Zlib", debian: "zlib1g-dev"),
    .target(name: "WeirClient", dependencies: ["CWeirZlib"], swiftSettings: client),
    .target(
        name: "WeirSealing", dependencies: ["WeirClient"] + sealingLibrary,
        swiftSettings: client),
    .executableTarget(
        name: "WeirClientExample", dependencies: ["WeirClient"], path: "Sources/ClientExample",
        swiftSettings: strict),
    .executableTarget(
        name: "WeirClientDriver", dependencies: ["WeirClient", "WeirSealing"], path: "Tests/ClientDriver",
        swiftSettings: strict),
    .testTarget(
        name: "WeirClientTests", dependencies: ["WeirClient", "WeirSealing"], exclude: ["QueueVersion1"],
        swiftSettings: strict),
]

let gatewayTargets: [Target] = [
    cLibrary("Crypto", debian: "libssl-dev"),
    cLibrary("Curl", debian: "libcurl4-openssl-dev"),
    cLibrary("Deflate", debian: "libdeflate-dev"),
    cLibrary("ISAL", debian: "libisal-dev"),
    cLibrary("MaxMind", debian: "libmaxminddb-dev"),
    cLibrary("Memory", debian: "libc6-dev"),
    cLibrary("OpenSSL", debian: "libssl-dev"),
    cLibrary("Snappy", debian: "libsnappy-dev"),
    cLibrary("SQLite", debian: "libsqlite3-dev"),
    cLibrary("System", debian: "libc6-dev"),
    cLibrary("Systemd", debian: "libsystemd-dev"),
    cLibrary("UV", debian: "libuv1-dev"),
    cLibrary("XXHash", debian: "libxxhash-dev"),
    cLibrary("YAJL", debian: "libyajl-dev"),
    .target(name: "CWeirCharconv", path: "Sources/C/CWeirCharconv"),
    .target(name: "CWeirTOML", path: "Sources/C/CWeirTOML", linkerSettings: [.linkedLibrary("tomlplusplus")]),
    .target(name: "CWeirZones", path: "Sources/C/CWeirZones", linkerSettings: [.linkedLibrary("cctz")]),

    module("LineProtocol"),
    .target(name: "WeirHPKE", dependencies: ["CWeirCrypto"], path: "Sources/HPKE", swiftSettings: client),
    module("Platform", c: ["OpenSSL", "System", "UV", "XXHash"]),
    module("Compression", uses: ["Platform"], c: ["Deflate", "ISAL", "Snappy", "Zlib"]),
    module("Decoders", uses: ["LineProtocol", "Platform"], c: ["Charconv", "YAJL"]),
    module("HTTP", uses: ["Platform"]),
    module("HTTPClient", uses: ["Platform"], c: ["Curl"]),
    module("Hub", uses: ["Platform"]),
    module("Config", uses: ["HPKE", "LineProtocol", "Platform"], c: ["TOML", "Zones"]),
    module("Routing", uses: ["Config", "LineProtocol", "Platform"]),
    module("Query", uses: ["Config", "LineProtocol", "Routing"]),
    module("Spool", uses: ["Compression", "LineProtocol", "Platform"]),
    module(
        "Ingest",
        uses: [
            "Compression", "Config", "Decoders", "HPKE", "HTTP", "HTTPClient", "Hub", "LineProtocol",
            "Platform", "Routing", "Spool",
        ],
        c: ["MaxMind"]),
    module(
        "Rollup", uses: ["Config", "LineProtocol", "Platform", "Routing", "Spool"], c: ["Memory", "SQLite"]),
    module(
        "Delivery",
        uses: ["Compression", "Config", "HTTPClient", "Hub", "LineProtocol", "Platform", "Routing", "Spool"]),
    module(
        "Alerts", uses: ["Config", "HTTPClient", "LineProtocol", "Platform", "Rollup", "Routing", "Spool"]),
    module(
        "Admin",
        uses: [
            "Alerts", "Config", "Delivery", "HTTP", "Ingest", "LineProtocol", "Platform", "Rollup", "Spool",
        ],
        embedding: ["status.html", "status.css", "status.js"]),
    .executableTarget(
        name: "weir",
        dependencies: dependencies(
            [
                "Admin", "Alerts", "Compression", "Config", "Delivery", "HPKE", "HTTPClient", "Ingest",
                "LineProtocol", "Platform", "Query", "Rollup", "Routing", "Spool",
            ], c: ["Systemd"]), swiftSettings: gateway),

    .target(
        name: "WeirSimulated", dependencies: dependencies(["Platform", "Rollup"]), path: "Tests/Simulated",
        swiftSettings: gateway),
    .executableTarget(
        name: "weir-simulation",
        dependencies: dependencies([
            "Alerts", "Compression", "Config", "Delivery", "HTTP", "HTTPClient", "Ingest", "LineProtocol",
            "Platform", "Rollup", "Routing", "Simulated", "Spool",
        ]), path: "Tests/Simulation", exclude: ["mutants"], swiftSettings: gateway),
    tests(of: "LineProtocol", using: ["Platform"]),
    tests(of: "Platform", using: ["Simulated"]),
    tests(of: "Compression", using: ["Platform"]),
    tests(of: "HPKE"),
    tests(of: "HTTP", using: ["Platform"]),
    tests(of: "Config", using: ["LineProtocol", "Platform"]),
    tests(of: "Routing", using: ["Config", "LineProtocol", "Platform"]),
    tests(of: "Spool", using: ["Compression", "LineProtocol", "Platform", "Simulated"]),
    tests(
        of: "Ingest",
        using: [
            "Compression", "Config", "Decoders", "HPKE", "HTTP", "LineProtocol", "Platform", "Routing",
            "Simulated", "Spool",
        ]),
    tests(of: "Rollup", using: ["Config", "LineProtocol", "Platform", "Routing", "Simulated", "Spool"]),
    tests(
        of: "Delivery",
        using: ["Compression", "Config", "HTTPClient", "LineProtocol", "Platform", "Simulated", "Spool"]),
    tests(
        of: "Alerts",
        using: ["Config", "HTTPClient", "LineProtocol", "Platform", "Rollup", "Simulated", "Spool"]),
    tests(of: "Admin", using: ["Alerts", "Config", "Delivery", "Ingest", "Platform", "Rollup", "Spool"]),
]

let package = Package(
    name: "weir",
    platforms: [.iOS(.v15), .macOS(.v12)],
    products: [
        .library(name: "WeirClient", targets: ["WeirClient"]),
        .library(name: "WeirSealing", targets: ["WeirSealing"]),
    ],
    targets: clientTargets,
    swiftLanguageModes: [.v6],
    cxxLanguageStandard: .cxx17
)

// The gateway runs on Linux only, so an app that is built on a Mac never sees its targets.
#if os(Linux)
    package.products.append(.executable(name: "weir", targets: ["weir"]))
    package.targets += gatewayTargets
#endif
