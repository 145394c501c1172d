"""Load tests and benchmarks, driven by wrk. Run them with `make loadtest` and `make bench`."""
