import Foundation
import Testing

@testable import WeirClient

/// The certificates and the pins were made with the `openssl` command.
struct KeyPinTests {
    private static let ellipticPin = "ZIDkWZlOuJzX7tN4LxtEOIX4lyiXjZC3VlDoNb1rhmU="
    private static let rsaPin = "Yi9F27EiS2Z59UKfgHipDQWaqfyjikML/CFyMvuYA3k="
    private static let elliptic = der(
        """
        MIIBbjCCAROgAwIBAgIUQcdSoY39JQ5q8krntCRSrPsuv4wwCgYIKoZIzj0EAwIwDDEKMAgGA1UEAwwBYTAeFw0yNjEyMjkx
        MTA3MjVaFw0yNjEyMzAxMTA3MjVaMAwxCjAIBgNVBAMMAWEwWTATBgcqhkjOPQIBBggqhkjOPQMBBwNCAAT+oFdmm74GEf/N
        NeIG1uCdXP4kXTxx9N6Ch7jd80RVZ3LaG4Ir+0o1E7ibn/8W5AlgBD2rVH9DdifyQUndS4Sqo1MwUTAdBgNVHQ4EFgQU+OZ5
        XTXiCEzda8tua35mXLBKCnkwHwYDVR0jBBgwFoAU+OZ5XTXiCEzda8tua35mXLBKCnkwDwYDVR0TAQH/BAUwAwEB/zAKBggq
        hkjOPQQDAgNJADBGAiEAoQNvSMMy24vGk3ny1DSac1GjKFCuOz45evpupZkFGFECIQDgr27+bZlj0HQtQRWCY/0b9HPd0m4g
        JxbGwFxYSdcyPg==
        """)
    /// The same key in a later certificate, which has no version field.
    private static let renewed = der(
        """
        MIIBHjCBxQIUU3wCtxpBpgSJRM+ax/ccDqq5R5wwCgYIKoZIzj0EAwIwEjEQMA4GA1UEAwwHcmVuZXdlZDAeFw0yNjEyMjkx
        MTA3MjVaFw0yNzAzMjkxMTA3MjVaMBIxEDAOBgNVBAMMB3JlbmV3ZWQwWTATBgcqhkjOPQIBBggqhkjOPQMBBwNCAAT+oFdm
        m74GEf/NNeIG1uCdXP4kXTxx9N6Ch7jd80RVZ3LaG4Ir+0o1E7ibn/8W5AlgBD2rVH9DdifyQUndS4SqMAoGCCqGSM49BAMC
        A0gAMEUCIQCsA+dME36RfasgosUfx7LR9rAEqphEg0Cjgmf3YJmPcQIgUfK3R/iaV0BfGawaIezjiqpRJmuolUz9T9dMlS3O
        xkA=
        """)
    private static let rsa = der(
        """
        MIIC+TCCAeGgAwIBAgIULJB5hy9Bu3uRfVeb/cJJrlKLpnQwDQYJKoZIhvcNAQELBQAwDDEKMAgGA1UEAwwBYjAeFw0yNjEy
        MjkxMTA3MjVaFw0yNjEyMzAxMTA3MjVaMAwxCjAIBgNVBAMMAWIwggEiMA0GCSqGSIb3DQEBAQUAA4IBDwAwggEKAoIBAQDt
        tZa8p22SptutZci2R5S+keb47Bibq9MmzmnrpbTI0W9SvMHCOjTlhkMwZlDAOGSvw/Ur/RJPOgBLLMMmRuh4ekX3fj0qX3S7
        jYnUnp4XBJkdL//3l6loyiLoYSRM5DnpYX9gmosN7VCpZuDoiWFOksN2xVDCsIGQc8+ktF6xN3g4lggJ7cjT6W0Dr1Z3v+Jt
        3NOAObfNI/IcPg8CYc+rUpFW0dZi716/if4wTT901Kj2w6aoQqvtan00MRIBotFtFqg3hSJDFubzQO0txzCP7bxtDYd2FLuj
        YIX04cYU9ywXa6IPkNFBeZobFahk18tqeuW4zHeSQX9o+1ZMIzaLAgMBAAGjUzBRMB0GA1UdDgQWBBQ99tCZrLSXG4i8iOkA
        hN5EFUUvvTAfBgNVHSMEGDAWgBQ99tCZrLSXG4i8iOkAhN5EFUUvvTAPBgNVHRMBAf8EBTADAQH/MA0GCSqGSIb3DQEBCwUA
        A4IBAQBZQieyTMP9ZJiCpnQoKLpAZgicFOF/sUwN67XX9AyTo17a1d78CugW2o5izqoKAcgTv7H2w6O9WnlgwTCSiDRgFbjU
        hMIDLAcDHfoGWv226yMmnhSay5O0/a7KnO8soTn2HjarQFNlI4PW+jhbK6AioOscyE2Sh0uTxKE0IdgWOxaSRm0A/TeHPntG
        R+nYd4PnworEL8bQVClJRnKkw3Awn4uZz9gzMYrb8HKWsSL+SF2Dfi9J43QrXw3L3ehdLzb8qBKwMmIIZ/XayNwPzriONrqr
        PKkQW+iHtD6tgH8rYM624uW2TV8EuFb0zzSBAJXi4C/Pj4oFWrvK3OoEDzEc
        """)
    /// Stands in for SHA-256, which Foundation lacks.
    private static let pinsByKeyInfo = [ellipticKeyInfo: ellipticPin, rsaKeyInfo: rsaPin]
    private static let ellipticKeyInfo = der(
        """
        MFkwEwYHKoZIzj0CAQYIKoZIzj0DAQcDQgAE/qBXZpu+BhH/zTXiBtbgnVz+JF08cfTegoe43fNEVWdy2huCK/tKNRO4m5//
        FuQJYAQ9q1R/Q3Yn8kFJ3UuEqg==
        """)
    private static let rsaKeyInfo = der(
        """
        MIIBIjANBgkqhkiG9w0BAQEFAAOCAQ8AMIIBCgKCAQEA7bWWvKdtkqbbrWXItkeUvpHm+OwYm6vTJs5p66W0yNFvUrzBwjo0
        5YZDMGZQwDhkr8P1K/0STzoASyzDJkboeHpF9349Kl90u42J1J6eFwSZHS//95epaMoi6GEkTOQ56WF/YJqLDe1QqWbg6Ilh
        TpLDdsVQwrCBkHPPpLResTd4OJYICe3I0+ltA69Wd7/ibdzTgDm3zSPyHD4PAmHPq1KRVtHWYu9ev4n+ME0/dNSo9sOmqEKr
        7Wp9NDESAaLRbRaoN4UiQxbm80DtLccwj+28bQ2HdhS7o2CF9OHGFPcsF2uiD5DRQXmaGxWoZNfLanrluMx3kkF/aPtWTCM2
        iwIDAQAB
        """)

    private static func der(_ text: String) -> Data {
        Data(base64Encoded: text, options: .ignoreUnknownCharacters) ?? Data()
    }

    @Test(arguments: [
        ([ellipticPin], [elliptic], true), ([ellipticPin], [renewed], true), ([ellipticPin], [rsa], false),
        (["sha256/" + rsaPin], [elliptic, rsa], true), ([ellipticPin, "sha256//\(rsaPin)\n"], [rsa], true),
        ([rsaPin], [elliptic, renewed], false), ([rsaPin], [], false), ([], [rsa], true),
    ])
    func `a chain needs a pinned key, in any certificate`(pins: [String], chain: [Data], isAccepted: Bool)
        throws
    {
        let accepts = try KeyPins(pins).accepts(chain: chain) { Self.der(Self.pinsByKeyInfo[$0] ?? "") }
        #expect(accepts == isAccepted)
    }

    @Test func `a cut certificate has no key, and a damaged one has none from outside itself`() {
        for index in Self.elliptic.indices {
            #expect(KeyPins.publicKeyInfo(of: Self.elliptic.prefix(index)) == nil)
            for byte: UInt8 in [0, 0x7F, 0x80, 0x83, 0xFF] {
                var damaged = Self.elliptic
                damaged[index] = byte
                #expect(KeyPins.publicKeyInfo(of: damaged).map { damaged.range(of: $0) != nil } != false)
            }
        }
    }
}
