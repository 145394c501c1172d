// A disk and a clock for tests.
