//! Learns which process id a connection was greeted with. A pooler makes one up, where Postgres gives its own.

use std::future::{Ready, ready};
use std::io;
use std::pin::Pin;
use std::task::{Context, Poll};

use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio_postgres::Client;
use tokio_postgres::tls::{ChannelBinding, TlsConnect, TlsStream};

/// tokio-postgres shows the id only in a request to cancel, so it writes one into memory. Nothing is sent.
pub(crate) async fn announced_pid(client: &Client) -> Option<i32> {
    let mut written = Vec::new();
    let token = client.cancel_token();
    token
        .cancel_query_raw(Tape(&mut written), Unencrypted)
        .await
        .ok()?;
    // The request ends with the id and a secret of four bytes.
    let pid = written.last_chunk::<8>()?.first_chunk()?;
    Some(i32::from_be_bytes(*pid))
}

/// Keeps what is written to it, and agrees to a request for TLS.
struct Tape<'a>(&'a mut Vec<u8>);

struct Unencrypted;

impl AsyncRead for Tape<'_> {
    fn poll_read(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        Pin::new(&mut &b"S"[..]).poll_read(cx, buffer)
    }
}

impl AsyncWrite for Tape<'_> {
    fn poll_write(
        mut self: Pin<&mut Self>,
        _: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        self.0.extend(bytes);
        Poll::Ready(Ok(bytes.len()))
    }

    fn poll_flush(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }

    fn poll_shutdown(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }
}

impl TlsStream for Tape<'_> {
    fn channel_binding(&self) -> ChannelBinding {
        ChannelBinding::none()
    }
}

impl<'a> TlsConnect<Tape<'a>> for Unencrypted {
    type Stream = Tape<'a>;
    type Error = io::Error;
    type Future = Ready<io::Result<Tape<'a>>>;

    fn connect(self, tape: Tape<'a>) -> Self::Future {
        ready(Ok(tape))
    }
}
