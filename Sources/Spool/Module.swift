// Segmented, checksummed, append-only logs.
