// Reads the points log, keeps windows, writes the rows log.
