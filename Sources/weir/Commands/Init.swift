import WeirConfig
import WeirPlatform

extension Command {
    static let initialise = Command(
        name: "init", summary: "Write a commented configuration to start from",
        details: """
            The file has one token, whose secret is printed once, and an InfluxDB 1.x on this machine as its
            upstream. An existing file is never replaced. `--config -` prints the file instead.
            """,
        options: [.config, .json]
    ) { arguments in
        let path = arguments.configurationPath
        let token = NewToken(name: "default")
        let text = startingConfiguration(tokenEntry: token.entry)
        if path == "-" {
            Console.printError("The secret of the token \"default\": \(token.secret)")
            return Console.print(text)
        }
        // Not for everyone to read, since it will hold an upstream's credentials.
        try createFile(
            path, text: text + "\n", mode: 0o640, ifItExists: "remove it, or name another file with --config")
        if arguments.has(.json) {
            return try Console.printJSON(["file": path, "token": token.name, "secret": token.secret])
        }
        Console.print(
            """
            Wrote \(path). The secret of its token is shown only now:

                \(token.secret)

            Set the url of your InfluxDB in the file, then run `weir check --connect` and `weir serve`.
            """)
    }
}

private func startingConfiguration(tokenEntry: String) -> String {
    """
    # weir's configuration. `weir check` checks it, and SIGHUP reloads it.
    # In a string, ${NAME} reads the environment and ${file:PATH} a file.
    # Patterns are globs. Relative paths start at this file's folder.

    [server]
    listen = "127.0.0.1:8186"           # clients write here; ":8186" opens it to other machines
    admin_listen = "127.0.0.1:8187"     # the status page, /health and /metrics
    # admin_secret = "${ADMIN_SECRET}"  # needed to see the status page from another machine
    # tls_cert = "cert.pem"
    # tls_key = "key.pem"

    [spool]
    dir = "weir-data"                   # accepted points wait here until they are delivered
    max_size = "10GiB"                  # decides how long an outage weir can ride out

    # Who may write. `weir token NAME` makes another.
    \(tokenEntry)
    # points_per_second = 5000
    # max_series = 10000
    # max_age = "7d"

    # Where points go. With several upstreams, each gets every point at its own pace.
    [[upstream]]
    name = "main"                       # its backlog is kept under this name
    url = "http://127.0.0.1:8086"
    api = "v1"                          # v1, v2 or v3; or file, with a folder as url
    create_buckets = true
    # token = "${INFLUX_TOKEN}"         # v2 and v3; v1 takes username and password
    # org = "my-org"                    # v2

    # Aggregates a measurement for each minute and host, as APIHealth_1m.
    # [[rollup]]
    # measurement = "APIHealth"
    # window = "1m"
    # by = ["host"]
    # fields = ["duration"]
    # stats = ["count", "sum", "min", "max"]
    # histogram = { from = 0.005, to = 60, growth = 1.25 }   # for percentiles; see `weir query --help`

    # Keeps a field's type the same, whatever clients send.
    # [[schema]]
    # measurement = "APIHealth"
    # fields = { duration = "float" }
    """
}
