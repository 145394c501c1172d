import WeirConfig
import WeirPlatform

/// Loads `/etc/weir/weir.toml` from a machine that has only these variables and files.
func load(
    bytes: [UInt8], variables: [String: String] = [:], files: [String: String] = [:]
) throws(ConfigError) -> Configuration {
    try Configuration.load(
        file: "weir/weir.toml", environment: machine(bytes, variables: variables, files: files))
}

func load(
    _ text: String, variables: [String: String] = [:], files: [String: String] = [:]
) throws(ConfigError) -> Configuration {
    try load(bytes: Array(text.utf8), variables: variables, files: files)
}

func machine(_ bytes: [UInt8], variables: [String: String] = [:], files: [String: String] = [:])
    -> HostEnvironment
{
    HostEnvironment(
        variable: { variables[$0] },
        contents: { path throws(Errno) in
            if path == "/etc/weir/weir.toml" { return bytes }
            guard let text = files[path] else { throw .noSuchFile }
            return Array(text.utf8)
        },
        workingDirectory: "/etc")
}

/// The message that loading gives, or "loaded".
func complaint(bytes: [UInt8], variables: [String: String] = [:]) -> String {
    do {
        _ = try load(bytes: bytes, variables: variables)
        return "loaded"
    } catch {
        return error.description
    }
}

func complaint(_ text: String, variables: [String: String] = [:]) -> String {
    complaint(bytes: Array(text.utf8), variables: variables)
}

// Tables of four lines each, to which a test adds a fifth.
let token = "[[token]]\nname = 't'\nsecret = 's'\nbuckets = ['*']\n"
let upstream = "[[upstream]]\nname = 'u'\napi = 'v1'\nurl = 'http://db'\n"
let rule = "[[rollup]]\nmeasurement = 'm'\nwindow = '1m'\n\n"

let everyKey = """
    [server]
    listen = "[::]:1"
    admin_listen = "localhost:2"
    threads = 3
    max_body = "4MiB"
    max_inflated = "5MB"
    max_in_flight = "1.5GiB"
    max_connections = 6
    read_timeout = "7s"
    idle_timeout = "1h30m"
    trusted_proxies = ["10.0.0.0/8"]
    cors_origins = ["https://*.example.com"]
    idempotency_keys = 8
    tls_cert = "cert.pem"
    tls_key = "/keys/key.pem"
    admin_secret = "${ADMIN}"
    instance = "a"
    error_hook = ["./page.sh", "./x"]
    log_format = "json"

    [spool]
    dir = "data"
    max_size = "64KiB"
    min_free = 0
    dead_letter_size = "2GiB"
    rollup_memory = "3MiB"
    rollup_state_size = "4GiB"

    [[token]]
    name = "ios"
    secret = ["old", "new"]
    secret_sha256 = "\(String(repeating: "aB", count: 32))"
    anonymous = true
    buckets = ["mobile"]
    measurements = ["API*"]
    max_body = "256KiB"
    points_per_second = 5000
    burst_points = 7
    bytes_per_second = "1MiB"
    client_points_per_second = 0.5
    max_series = 10_000
    max_age = "7d"
    max_future = "10m"
    tags = { app = "i os" }
    header_tags = { country = "CF-IPCountry" }

    [[schema]]
    bucket = "mobile"
    measurement = "APIHealth"
    fields = { duration = "float", ok = "boolean" }
    strict = true
    ranges = { duration = [0, 300.5] }
    keep_tags = ["path"]
    url_tags = { path = ["/shops/*/items/**"] }
    unique_time = true

    [[rollup]]
    bucket = "mobile"
    measurement = "APIHealth"
    window = "60s"
    by = ["host"]
    fields = ["dur*"]
    stats = ["stddev", "p99.9"]
    histogram = [2, 0.1]
    name = "r_{window}"
    to_bucket = "longterm"
    keep_raw = false
    grace = "0s"
    revise_every = "2m"
    revise_for = "1w"

    [[upstream]]
    name = "main"
    url = "HTTPS://db:8086/influx/"
    api = "v2"
    token = "${file:token}"
    org = "o"
    ca_file = "cert.pem"
    buckets = ["mobile", "long*"]
    bucket_map = { "Home Assistant" = "home" }
    send = ["rollups"]
    create_buckets = true
    compression = "none"
    batch_points = 9
    flush_interval = "0.1s"
    batch_bytes = "10KiB"
    timeout = "11s"
    max_backoff = "12s"
    max_points_per_second = 700
    when_full = "drop_oldest"

    [[upstream]]
    name = "old"
    url = "http://[::1]"
    api = "v1"
    username = "u"
    password = "p"

    """

func loadEveryKey(_ text: String = everyKey) throws(ConfigError) -> Configuration {
    try load(
        text, variables: ["ADMIN": "root"],
        files: ["/etc/weir/cert.pem": "", "/keys/key.pem": "", "/etc/weir/token": "tk\n"])
}
