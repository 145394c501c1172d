/// A request that another server answers. Its body is read only as fast as that server takes it, and the
/// exchange is released as soon as the client goes.
///
/// It does not use the `Responder` that `finish` gives it, since the answer may come before the body ends.
public protocol ProxiedExchange: Exchange {
    /// Called first. `wake` may be called from any thread. It makes the connection ask again for what it is
    /// waiting for: room for the body, the response, or a piece of a streamed response.
    func start(wake: @escaping @Sendable () -> Void)

    /// Asked after each piece of the body. If true, nothing more is read until the next `wake`.
    var isFull: Bool { get }

    /// Nil until the response is ready.
    func takeResponse() -> Response?
}
