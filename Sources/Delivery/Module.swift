// Reads both logs for each upstream.
