/// Clients choose the names of buckets, measurements, tags and fields, so one must stay a name in InfluxQL.
public func quotedIdentifier(_ name: String) -> String {
    let escaped = name.unicodeScalars.map {
        $0 == "\n" ? "\\n" : $0 == "\"" || $0 == "\\" ? "\\\($0)" : String($0)
    }
    return "\"\(escaped.joined())\""
}
