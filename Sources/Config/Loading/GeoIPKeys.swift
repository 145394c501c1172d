extension ValueParser<[String: String]> {
    static var geoTags: ValueParser {
        let path = ValueParser<String>.name.refusing(
            #"must be keys joined by dots, such as "country.iso_code""#
        ) {
            $0.split(separator: ".", omittingEmptySubsequences: false).contains(where: \.isEmpty)
        }
        return path.dictionary(keys: .tagKey, example: #"{ country = "country.iso_code" }"#)
    }
}

extension CrossChecks {
    static func checkGeoTags(of tokens: [Entry<Token>], server: ServerSettings) {
        for token in tokens where !token.value.geoTags.isEmpty && server.geoIP == nil {
            token.table.report(
                "geo_tags", #"geo_tags needs a database in [server], such as geoip = "country.mmdb""#)
        }
    }
}
