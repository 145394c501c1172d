// Command line and wiring.
