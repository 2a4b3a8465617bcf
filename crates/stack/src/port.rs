use std::{
    net::{Ipv4Addr, Shutdown, TcpListener, TcpStream, UdpSocket},
    os::fd::OwnedFd,
};

use crate::Error;

/// A free TCP port on loopback, which no other `Port` in any process gets while this one lives.
///
/// A reserved one lies below the range that the kernel hands to outgoing connections, and is claimed by holding
/// the UDP port of the same number. So it stays free while its server is stopped.
#[derive(Debug)]
pub struct Port {
    number: u16,
    _claim: UdpSocket,
}

impl Port {
    pub fn reserve() -> Result<Self, Error> {
        (0..1000)
            .find_map(|_| Self::claim(fastrand::u16(10_000..32_000)))
            .ok_or(Error::NoFreePort)
    }

    /// That very port, unless it is in use or claimed.
    pub fn claim(number: u16) -> Option<Self> {
        let address = (Ipv4Addr::LOCALHOST, number);
        let claim = UdpSocket::bind(address).ok()?;
        // The trial listener could live on for a moment in a child that another thread is
        // forking, and keep the server from binding. Shutting it down ends it for all holders.
        let trial = TcpListener::bind(address).ok()?;
        let _ = TcpStream::from(OwnedFd::from(trial)).shutdown(Shutdown::Both);
        Some(Self {
            number,
            _claim: claim,
        })
    }

    pub fn number(&self) -> u16 {
        self.number
    }
}
