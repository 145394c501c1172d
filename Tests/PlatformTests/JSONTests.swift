import Testing
import WeirPlatform

@Test(arguments: [
    ("", #""""#), ("a/é€\u{a0}\u{2027}", "\"a/é€\u{a0}\u{2027}\""), ("\"\\\n", #""\"\\\n""#),
    ("\0\t\u{1b}\u{7f}", #""\u0000\u0009\u001b\u007f""#),
    ("a\u{80}\u{9f}b\u{2028}\u{2029}", #""a\u0080\u009fb\u2028\u2029""#),
])
func `a quoted string has no control character, and decodes to what it was`(text: String, json: String) throws
{
    #expect(JSON.quoted(text) == json)
    #expect(try JSON.decode(String.self, from: Array(json.utf8)) == text)
}

@Test(arguments: [
    (JSON.Keys.snakeCase, #"{"name":"a/b","org_id":1}"#), (.asDeclared, #"{"name":"a/b","orgID":1}"#),
])
func `keys are sorted, in the style that was asked for`(keys: JSON.Keys, json: String) throws {
    struct Bucket: Encodable {
        let orgID = 1
        let name = "a/b"
    }
    #expect(try JSON.encode(Bucket(), keys: keys) == Array(json.utf8))
}
