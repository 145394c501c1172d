import Testing
import WeirPlatform

@testable import WeirConfig

private func manual() throws -> String {
    let root = parentFolder(of: #filePath) + "/../.."
    return String(decoding: try readFile(root + "/docs/configuration.md"), as: UTF8.self)
}

@Test func `the manual has a row for every key, and for no other`() throws {
    let sections = try manual().split(separator: "\n## ")
    let tables = Configuration.keys
    #expect(tables.count == 9)
    for (heading, keys) in tables {
        let section = try #require(sections.first { $0.hasPrefix("`\(heading)`") })
        let firstCells = section.split(separator: "\n").filter { $0.hasPrefix("| `") }.map {
            $0.split(separator: "|")[0]
        }
        let named = firstCells.flatMap { $0.split(separator: "`") }.filter { !$0.contains(" ") }
        #expect(named.map(String.init).sorted() == keys.sorted())
    }
}

@Test func `the manual's examples load`() throws {
    let examples = try manual().split(separator: "```toml").dropFirst().map { $0.split(separator: "```")[0] }
    #expect(examples.count >= 5)
    for example in examples {
        var environment = machine(Array(example.utf8), files: ["/etc/weir/CREDENTIALS_DIRECTORY/admin": "a"])
        environment.variable = { $0 == "THREADS" ? "2" : $0 }
        _ = try Configuration.load(file: "weir/weir.toml", environment: environment)
    }
}
