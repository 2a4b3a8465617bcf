//! Where the services listen under `hookwell dev`.

use std::net::{Ipv4Addr, SocketAddr, TcpListener, UdpSocket};

use hookwell_config::Config;
use hookwell_stack::Port;

use crate::error::Error;

/// Keeps any other `hookwell dev` from choosing the same ports before the services have bound them.
#[derive(Default)]
pub struct Claims {
    defaults: Vec<UdpSocket>,
    others: Vec<Port>,
}

/// Moves each address that the config leaves out to loopback, and to a free port if its own is taken.
pub fn assign(config: &mut Config) -> Result<Claims, Error> {
    let mut claims = Claims::default();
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
    for listen in listeners {
        if !listen.explicit {
            listen.address.set_ip(Ipv4Addr::LOCALHOST.into());
            if !written.contains(&listen.address.port())
                && let Some(claim) = claim(listen.address)
            {
                claims.defaults.push(claim);
                continue;
            }
        } else if listen.address.port() != 0 {
            continue;
        }
        let port = Port::reserve()?;
        listen.address.set_port(port.number());
        claims.others.push(port);
    }
    Ok(claims)
}

fn claim(address: SocketAddr) -> Option<UdpSocket> {
    UdpSocket::bind(address)
        .ok()
        .filter(|_| TcpListener::bind(address).is_ok())
}
