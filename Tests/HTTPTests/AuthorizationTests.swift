import Testing
import WeirHTTP

private let headers: [(String, String?)] = [
    ("Token a:b", "a:b"), ("bearer  a:b ", "a:b"), ("Bearer", ""),
    ("Basic dXNlcjphOmI=", "a:b"), ("BASIC OmE6Yg==", "a:b"), ("Basic OmE6Yg", "a:b"),
    ("Basic dTo+Pj4/Pz8/", ">>>????"), ("Basic dTo-Pj4_Pz8_", ">>>????"),
    ("Basic YWJj", nil), ("Basic !", nil), ("Basic", nil), ("Digest a:b", nil), ("a:b", nil), ("", nil),
]

@Test(arguments: headers)
func `an Authorization header gives its secret`(header: String, secret: String?) {
    #expect(Authorization(ArraySlice(header.utf8))?.secret.text == secret)
}
