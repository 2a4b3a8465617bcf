//! Hookwell's operator API.
