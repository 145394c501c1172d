import WeirConfig

extension Command {
    static let serve = Command(
        name: "serve", summary: "Run the gateway",
        details: """
            SIGHUP reloads the configuration. On SIGTERM or SIGINT, weir answers the requests in flight and stops.

            With no --config and no weir.toml, it listens on loopback with a token that it prints, spools to
            weir-data, and delivers to files in weir-out.
            """,
        options: [.config]
    ) { arguments in
        if let file = arguments.configurationFile {
            return try runGateway(Configuration.load(file: file), file: file)
        }
        let secret = NewToken(name: "default").secret
        let configuration = Configuration.starter(
            secret: Secret(secret), folder: HostEnvironment.system.workingDirectory)
        Console.print(
            """
            There is no weir.toml (`weir init` writes one), so points go to files in weir-out.

                Token:        \(secret)
                Status page:  http://\(configuration.server.adminListen)/

                curl -H 'Authorization: Token \(secret)' \\
                    'http://\(configuration.server.listen)/write?db=demo' --data-binary 'cpu load=0.5'

            """)
        try runGateway(configuration, file: nil)
    }
}
