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

/// Writes `{name}.crt` and `{name}.key` for localhost, issued by a new authority in `{name}-ca.crt`.
pub fn certificate(directory: &Path, name: &str) {
    let new = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2";
    openssl(
        directory,
        &format!("{new} -subj /CN={name}-ca -keyout {name}-ca.key -out {name}-ca.crt"),
    );
    openssl(
        directory,
        &format!(
            "{new} -subj /CN=localhost -CA {name}-ca.crt -CAkey {name}-ca.key -keyout {name}.key -out {name}.crt \
             -addext subjectAltName=DNS:localhost -addext basicConstraints=critical,CA:FALSE"
        ),
    );
}
