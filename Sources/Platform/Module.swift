// Loop, sockets, files, clock, gzip, TLS and hashing.
