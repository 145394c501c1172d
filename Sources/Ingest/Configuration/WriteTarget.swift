import WeirHTTP
import WeirLineProtocol
import WeirRouting

/// What a write's URL, credentials and content type resolve to: its format, token, bucket and parameters.
final class WriteTarget {
    let endpoint: any WriteEndpoint
    let token: TokenContext
    let routes: BucketRoutes
    let explicitAutogen: Bucket?
    let parameters: WriteParameters
    /// In its initial state. Each write works on a copy.
    let decoder: any BodyDecoder
    /// Made once, since nearly every write gets this response.
    let success: Response
    /// For a write that needs no CORS headers.
    let style: ResponseStyle
    let recognizesRepeatedBodies: Bool
    /// Whether the catalog knows that the token has written to this bucket.
    var isInCatalog = false

    init(
        endpoint: any WriteEndpoint, token: TokenContext, bucketName: ArraySlice<UInt8>,
        parameters: WriteParameters
    ) throws(RequestError) {
        let destination = try token.destination(named: bucketName)
        (routes, explicitAutogen) = (destination.routes, destination.explicitAutogen)
        (self.endpoint, self.token, self.parameters) = (endpoint, token, parameters)
        decoder = endpoint.decoder(for: token)
        success = endpoint.success
        style = ResponseStyle(
            errorFormat: endpoint, allowedOrigin: nil, policy: token.settings.clientPolicy?.header)
        recognizesRepeatedBodies = endpoint.recognizesRepeatedBodies
    }

    /// The same target under a configuration that was loaded after the write began.
    func resolved(in configuration: LoopConfiguration) throws(RequestError) -> WriteTarget {
        guard let token = configuration.token(named: token.settings.name) else { throw .unknownSecret }
        return try WriteTarget(
            endpoint: endpoint, token: token,
            bucketName: Array((explicitAutogen ?? routes.bucket).name.utf8)[...],
            parameters: parameters)
    }
}
