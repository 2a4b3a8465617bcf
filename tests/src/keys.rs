//! Keys and certificates, made by `openssl` for one test.

use std::{path::Path, process::Command};

use crate::servers::must;

/// Runs `openssl` in `directory`. The arguments are split at spaces.
pub fn openssl(directory: &Path, arguments: &str) {
    let output = must(
        Command::new("openssl")
            .current_dir(directory)
            .args(arguments.split(' '))
            .output(),
    );
    assert!(
        output.status.success(),
        "openssl {arguments}: {}",
        String::from_utf8_lossy(&output.stderr)
    );
}
