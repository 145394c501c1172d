extension Command {
    /// The table of commands.
    static let weir: Command = Command(
        name: "weir",
        summary: "A gateway that takes InfluxDB writes, keeps them on disk, rolls them up and delivers them",
        subcommands: [
            .serve, .initialise, .token, .keygen, .check, .lint, .tryLines, .send, .status, .tap, .top,
            .alerts,
            .spool, .dead,
            .pause, .resume, .reload, .flush, .drain,
            .query, .completions, .man,
        ])
}
