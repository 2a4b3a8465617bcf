//! Black-box tests of the Hookwell binaries.
