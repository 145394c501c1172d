// TOML to checked values, and the routing table.
