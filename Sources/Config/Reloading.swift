extension Configuration {
    /// The configuration after reloading `new`, and the changed keys that need a restart. Those keys keep
    /// their current values, so the result always describes what is in force.
    public func reloaded(from new: Configuration) -> (configuration: Configuration, needsRestart: [String]) {
        var result = new
        var needsRestart: [String] = []
        func keep<Value: Equatable>(_ key: String, _ setting: WritableKeyPath<Configuration, Value>) {
            guard new[keyPath: setting] != self[keyPath: setting] else { return }
            result[keyPath: setting] = self[keyPath: setting]
            needsRestart.append(key)
        }
        keep("server.listen", \.server.listen)
        keep("server.admin_listen", \.server.adminListen)
        keep("server.threads", \.server.threads)
        keep("server.max_body", \.server.maxBody)
        keep("server.max_inflated", \.server.maxInflated)
        keep("server.max_in_flight", \.server.maxInFlight)
        keep("server.max_connections", \.server.maxConnections)
        keep("server.read_timeout", \.server.readTimeout)
        keep("server.idle_timeout", \.server.idleTimeout)
        keep("server.idempotency_keys", \.server.idempotencyKeys)
        // Certificates can be replaced, but a listener cannot start or stop speaking TLS.
        if (new.server.tls == nil) != (server.tls == nil) { keep("server.tls_cert", \.server.tls) }
        keep("server.instance", \.server.instance)
        keep("server.error_hook", \.server.errorHook)
        keep("server.log_format", \.server.logFormat)
        keep("spool.dir", \.spool.directory)
        keep("spool.min_free", \.spool.minFree)
        keep("spool.dead_letter_size", \.spool.deadLetterSize)
        keep("spool.rollup_memory", \.spool.rollupMemory)
        keep("spool.rollup_state_size", \.spool.rollupStateSize)
        return (result, needsRestart)
    }
}
