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

func cLibrary(_ name: String, debian: String) -> Target {
    .systemLibrary(name: name, path: "Sources/C/\(name)", providers: [.apt([debian])])
}

/// A target lists every module that it imports. SwiftPM would not rebuild it when any other changed.
func module(_ name: String, uses dependencies: [Target.Dependency] = []) -> Target {
    .target(name: name, dependencies: dependencies, swiftSettings: gateway)
}

func tests(of name: String, using others: [Target.Dependency] = []) -> Target {
    .testTarget(
        name: "\(name)Tests", dependencies: [.target(name: name)] + others, swiftSettings: gateway)
}

let package = Package(
    name: "weir",
    platforms: [.iOS(.v15), .macOS(.v12)],
    products: [
        .executable(name: "weir", targets: ["weir"]),
        .library(name: "WeirClient", targets: ["WeirClient"]),
    ],
    targets: [
        cLibrary("CCurl", debian: "libcurl4-openssl-dev"),
        cLibrary("CDeflate", debian: "libdeflate-dev"),
        cLibrary("CISAL", debian: "libisal-dev"),
        cLibrary("CMemory", debian: "libc6-dev"),
        cLibrary("COpenSSL", debian: "libssl-dev"),
        cLibrary("CSQLite", debian: "libsqlite3-dev"),
        cLibrary("CSystem", debian: "libc6-dev"),
        cLibrary("CUV", debian: "libuv1-dev"),
        cLibrary("CXXHash", debian: "libxxhash-dev"),
        cLibrary("CZlib", debian: "zlib1g-dev"),
        .target(name: "CTOML", path: "Sources/C/CTOML", linkerSettings: [.linkedLibrary("tomlplusplus")]),

        module("Vectors"),
        module("LineProtocol", uses: ["Vectors"]),
        module(
            "Platform",
            uses: ["CDeflate", "CISAL", "COpenSSL", "CSystem", "CUV", "CXXHash", "CZlib", "Vectors"]),
        module("HTTP", uses: ["Platform"]),
        module("Config", uses: ["CTOML", "LineProtocol", "Platform"]),
        module("Spool", uses: ["LineProtocol", "Platform"]),
        module("Ingest", uses: ["Config", "HTTP", "LineProtocol", "Platform", "Spool"]),
        module("Rollup", uses: ["CMemory", "CSQLite", "Config", "LineProtocol", "Platform", "Spool"]),
        module("Delivery", uses: ["CCurl", "Config", "LineProtocol", "Platform", "Spool"]),
        module(
            "Admin",
            uses: ["Config", "Delivery", "HTTP", "Ingest", "LineProtocol", "Platform", "Rollup", "Spool"]),
        .executableTarget(
            name: "weir",
            dependencies: [
                "Admin", "Config", "Delivery", "Ingest", "LineProtocol", "Platform", "Rollup", "Spool",
            ], swiftSettings: gateway),

        // Xcode builds a dependency with -suppress-warnings, which cannot go with warnings as errors.
        .target(
            name: "WeirClient", dependencies: ["CZlib"],
            swiftSettings: [.treatAllWarnings(as: .error, .when(platforms: [.linux]))]),
        .executableTarget(name: "ClientExample", dependencies: ["WeirClient"], swiftSettings: strict),
        .executableTarget(
            name: "ClientDriver", dependencies: ["WeirClient"], path: "Tests/ClientDriver",
            swiftSettings: strict),
        .testTarget(
            name: "WeirClientTests", dependencies: ["WeirClient"], exclude: ["QueueVersion1"],
            swiftSettings: strict),

        .target(
            name: "Simulated", dependencies: ["Platform", "Rollup"], path: "Tests/Simulated",
            swiftSettings: gateway),
        tests(of: "LineProtocol", using: ["Platform", "Vectors"]),
        .executableTarget(
            name: "weir-simulation",
            dependencies: ["Config", "Delivery", "LineProtocol", "Platform", "Rollup", "Simulated", "Spool"],
            path: "Tests/Simulation",
            exclude: ["mutants"], swiftSettings: gateway),
        tests(of: "HTTP", using: ["Platform"]),
        tests(of: "Ingest", using: ["Config", "HTTP", "LineProtocol", "Platform", "Simulated", "Spool"]),
        tests(of: "Platform", using: ["Simulated"]),
        tests(of: "Config", using: ["LineProtocol", "Platform"]),
        tests(of: "Spool", using: ["LineProtocol", "Platform", "Simulated"]),
        tests(of: "Delivery", using: ["Config", "LineProtocol", "Platform", "Simulated", "Spool"]),
        tests(of: "Admin", using: ["Config", "Delivery", "Ingest", "Platform", "Rollup", "Spool"]),
        tests(of: "Rollup", using: ["Config", "LineProtocol", "Platform", "Simulated", "Spool"]),
    ],
    swiftLanguageModes: [.v6],
    cxxLanguageStandard: .cxx17
)
