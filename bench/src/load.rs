//! The load generator: requests signed in advance, written to raw keep-alive sockets.

use std::io;
use std::net::SocketAddr;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use tokio::io::AsyncWriteExt;
use tokio::net::TcpStream;
use tokio::task::JoinSet;

use crate::wire::Connection;

pub const CONNECTIONS: usize = 128;

pub struct Load {
    connections: Vec<Connection>,
    requests: Arc<Vec<Vec<u8>>>,
}

impl Load {
    pub async fn connect(target: SocketAddr, requests: Vec<Vec<u8>>) -> io::Result<Self> {
        let mut connections = Vec::new();
        for _ in 0..CONNECTIONS {
            connections.push(Connection::new(TcpStream::connect(target).await?)?);
        }
        Ok(Self {
            connections,
            requests: Arc::new(requests),
        })
    }

    /// Sends every request once, and gives the number that were answered with 200.
    pub async fn send(self) -> io::Result<u64> {
        let next = Arc::new(AtomicUsize::new(0));
        let mut senders = JoinSet::new();
        for mut connection in self.connections {
            let (next, requests) = (next.clone(), self.requests.clone());
            senders.spawn(async move {
                let mut accepted = 0;
                while let Some(request) = requests.get(next.fetch_add(1, Ordering::Relaxed)) {
                    connection.socket.write_all(request).await?;
                    accepted += u64::from(
                        connection
                            .read_message()
                            .await?
                            .starts_with(b"HTTP/1.1 200"),
                    );
                }
                io::Result::Ok(accepted)
            });
        }
        senders.join_all().await.into_iter().sum()
    }
}
