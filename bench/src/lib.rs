//! Hookwell's benchmarks.
