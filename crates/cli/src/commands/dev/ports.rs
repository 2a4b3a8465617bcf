//! Where the services listen under `hookwell dev`.

use std::net::Ipv4Addr;

use hookwell_config::Config;
use hookwell_stack::Port;

use crate::error::Error;

/// Moves each address that the config leaves out to loopback, and to a free port if its own is taken.
/// Until the result is dropped, no other `hookwell dev` chooses the same ports.
pub fn assign(config: &mut Config) -> Result<Vec<Port>, Error> {
    let listeners = [
        &mut config.ingest.listen,
        &mut config.ingest.ops_listen,
        &mut config.processor.ops_listen,
        &mut config.admin.listen,
    ];
    let written: Vec<u16> = listeners
        .iter()
        .filter(|listen| listen.explicit)
        .map(|listen| listen.address.port())
        .collect();
    let mut claims = Vec::new();
    for listen in listeners {
        let number = listen.address.port();
        if !listen.explicit {
            listen.address.set_ip(Ipv4Addr::LOCALHOST.into());
        } else if number != 0 {
            continue;
        }
        let usual = Some(number).filter(|number| !written.contains(number));
        let port = usual.and_then(Port::claim).map_or_else(Port::reserve, Ok)?;
        listen.address.set_port(port.number());
        claims.push(port);
    }
    Ok(claims)
}
