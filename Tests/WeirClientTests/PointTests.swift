import Foundation
import Testing

@testable import WeirClient

#if canImport(FoundationNetworking)
    import FoundationNetworking
#endif

struct PointTests {
    private func line(_ point: Point, common: [String: String] = [:]) -> String {
        do {
            return String(
                decoding: try LineEncoder.encode(point, commonTags: common, stamp: 7), as: UTF8.self)
        } catch {
            return error.reason
        }
    }

    @Test func `each type of field has its own spelling`() {
        let table: [(any FieldValueConvertible, String)] = [
            (0.25, "0.25"), (3.0, "3.0"), (1.5e-05, "1.5e-05"), (1e300, "1e+300"), (Float(0.5), "0.5"),
            (0, "0i"), (Int64.min, "-9223372036854775808i"), (UInt64.max, "18446744073709551615u"),
            (UInt(1), "1u"), (true, "true"), (FieldValue.boolean(false), "false"), ("", #""""#),
            ("a \"b\", c\\\nd", #""a \"b\", c\\"# + "\nd\""),
        ]
        for (value, text) in table { #expect(line(Point("m", fields: ["f": value])) == "m f=\(text) 7\n") }
    }

    @Test func `a tag value is escaped, and what cannot be written is replaced`() {
        let table = [
            "a b,c=d": #"a\ b\,c\=d"#, #"C:\tmp"#: #"C:\tmp"#, "\"é😀\"": "\"é😀\"", "a\nm f=1": #"a�m\ f\=1"#,
            "a\r\t\0": "a���", #"a\"#: "a�", #"a\,b"#: #"a�\,b"#, #"\\host"#: #"�\host"#,
            ",\u{301}": "\\,\u{301}",
        ]
        for (value, text) in table {
            #expect(line(Point("m", tags: ["t": value], fields: ["f": 1])) == "m,t=\(text) f=1i 7\n")
        }
    }

    @Test func `names are escaped, empty tags left out, and the point's own tags and time win`() {
        let table = [
            (
                line(Point("a b,c=d", tags: ["k =,": "v"], fields: ["f =,": 1])),
                #"a\ b\,c=d,k\ \=\,=v f\ \=\,=1i 7"#
            ),
            (line(Point("m", tags: ["t": ""], fields: ["f": 1]), common: ["t": "x"]), "m f=1i 7"),
            (line(Point("m", tags: ["t": "own"], fields: ["f": 1]), common: ["t": "x"]), "m,t=own f=1i 7"),
            (line(Point("m", fields: ["f": 1]), common: ["t": "x y"]), #"m,t=x\ y f=1i 7"#),
            (
                line(Point("m", fields: ["f": 1], time: Date(timeIntervalSince1970: -1.5))),
                "m f=1i -1500000000"
            ),
        ]
        for (found, expected) in table { #expect(found == expected + "\n") }
    }

    @Test func `a point that cannot be written is refused with its cause`() {
        let table: [(Point, String)] = [
            (Point("m", fields: [:]), "no fields"),
            (Point("m", fields: ["f": Double.nan]), "\"f\" is nan"),
            (Point("m", fields: ["f": -Double.infinity]), "\"f\" is -inf"),
            (Point("", fields: ["f": 1]), "measurement is empty"),
            (Point("#\u{301}m", fields: ["f": 1]), "starts with #"),
            (Point("\u{FEFF}m", fields: ["f": 1]), "starts with \\u{FEFF}"),
            (Point("a\nb", fields: ["f": 1]), "control character"),
            (Point("m", fields: ["f\\": 1]), "ambiguous backslash"),
            (Point("m", fields: ["": 1]), "empty name"),
            (Point("m", tags: ["time": "x"], fields: ["f": 1]), "named time"),
            (Point("m", fields: ["f": String(repeating: "\"", count: 40_000)]), "longer than"),
            (Point("m", fields: ["f": 1], time: .distantFuture), "its time"),
            (Point("m", fields: ["f": 1], time: Date(timeIntervalSince1970: .nan)), "its time"),
        ]
        for (point, cause) in table { #expect(line(point).contains(cause)) }
    }

    @Test func `timestamps never repeat, but follow a clock that is set back`() {
        var timestamps = UniqueTimestamps()
        let clock: [Int64] = [9_000_000, 9_000_000, 9_000_001, 9_000_500, 1000]
        #expect(clock.map { timestamps.next(now: $0) } == [9_000_000, 9_000_001, 9_000_002, 9_000_500, 1000])
    }

    @Test func `memory is bounded while nothing is written, and what is lost is counted`() {
        let inbox = Inbox(policy: .init(), wallClock: { 1 })
        let large = Point("m", fields: ["f": String(repeating: "x", count: 60_000)])
        for _ in 0..<250 {
            _ = inbox.add(large)
            _ = inbox.add(Point("m", fields: [:]))
        }
        let contents = inbox.take(leavingPoints: false)
        #expect(contents.lines.count == 64 + 139 && contents.diagnostics.count == 102)
        #expect(contents.diagnostics.suffix(2).map(\.points) == [150, 47])
    }
}
