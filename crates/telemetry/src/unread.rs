//! Closes the connection of a request that is answered before its body has been read.
//!
//! Once a chunked body's reader is dropped, actix discards the rest with no time limit, so a sender could hold the
//! connection for ever. While the reader lives, actix closes the connection after the response instead.

use std::pin::Pin;
use std::task::{Context, Poll};

use actix_web::body::{BodySize, BoxBody, MessageBody};
use actix_web::dev::Payload;
use actix_web::web::Bytes;

/// A response's body that keeps the request's alive until it has been sent.
pub fn close_if_unread(response: BoxBody, request: Payload) -> BoxBody {
    BoxBody::new(Holding {
        response,
        _request: request,
    })
}

struct Holding {
    response: BoxBody,
    _request: Payload,
}

impl MessageBody for Holding {
    type Error = <BoxBody as MessageBody>::Error;

    fn size(&self) -> BodySize {
        self.response.size()
    }

    fn poll_next(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
    ) -> Poll<Option<Result<Bytes, Self::Error>>> {
        Pin::new(&mut self.response).poll_next(cx)
    }
}
