import Glibc
import WeirAdmin
import WeirConfig
import WeirPlatform

/// The docs promise an exit within ten seconds of SIGTERM.
private let stopTimeout = Duration.seconds(9)

/// Serves until SIGTERM or SIGINT.
func runGateway(_ configuration: Configuration, file: String?) throws {
    let signals = ControlSignals()
    let listener = try Systemd.passedListener(for: configuration.server)
    tuneMalloc()
    let logger = Logger(format: configuration.server.logFormat == .json ? .json : .text)
    for warning in configuration.warnings { logger.warn("check the configuration", ["warning": warning]) }

    let gateway = try Gateway(configuration, file: file, passedListener: listener, logger: logger)
    let admin = try AdminServer(gateway: gateway, logger: logger)
    logger.info(
        "serving",
        [
            "version": weirVersion, "listen": "\(gateway.address)", "admin": "\(admin.address)",
            "spool": configuration.spool.directory,
        ])
    Systemd.notify(.ready, logger: logger)

    // A reload reads files and waits for the disk. On this thread, a stalled one would delay SIGTERM.
    let reloadRequested = Signal()
    Thread(name: "weir-reload") {
        while reloadRequested.wait() { gateway.reload() }
    }.detach()

    while true {
        let signal = signals.next(within: .seconds(5))
        if signal == .stop { break }
        if signal == .reload { reloadRequested.notify() }
        logger.summariseRepeats()
    }

    logger.info("stopping")
    Systemd.notify(.stopping, logger: logger)
    let stopping = Thread(name: "weir-stop") {
        gateway.stop()
        admin.stop()
    }
    // Every acknowledged point is on disk already, so leaving early costs at most a resend.
    let isClean = stopping.join(upTo: stopTimeout)
    logger.summariseRepeats(all: true)
    guard isClean else {
        logger.warn("stopped without waiting any longer for the disk")
        _exit(0)
    }
    logger.info("stopped")
}
