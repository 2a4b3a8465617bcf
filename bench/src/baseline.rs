//! The usual hand-written receiver: verify, one durable INSERT, answer. It runs as a process of its own.

use std::net::SocketAddr;

use actix_web::{App, HttpRequest, HttpResponse, HttpServer, error::ErrorServiceUnavailable, web};
use deadpool_postgres::{Manager, Pool};
use ring::hmac;
use serde::Deserialize;

use crate::{error::Error, stripe};

pub const TABLE: &str = "create table webhooks (
    id text primary key, type text not null, body bytea not null, received_at timestamptz not null default now())";
const INSERT: &str =
    "insert into webhooks (id, type, body) values ($1, $2, $3) on conflict do nothing";

/// Enough for Postgres to commit many inserts with each flush.
const POOL_SIZE: usize = 32;

struct Shared {
    key: hmac::Key,
    pool: Pool,
}

#[derive(Deserialize)]
struct Event<'a> {
    id: &'a str,
    r#type: &'a str,
}

pub async fn serve(listen: SocketAddr, database_url: &str) -> Result<(), Error> {
    let manager = Manager::new(database_url.parse()?, tokio_postgres::NoTls);
    let shared = web::Data::new(Shared {
        key: stripe::key(),
        pool: Pool::builder(manager).max_size(POOL_SIZE).build()?,
    });
    let app = move || {
        App::new()
            .app_data(shared.clone())
            .route("/in/stripe", web::post().to(receive))
            .route("/readyz", web::get().to(HttpResponse::Ok))
    };
    Ok(HttpServer::new(app).bind(listen)?.run().await?)
}

async fn receive(
    request: HttpRequest,
    body: web::Bytes,
    shared: web::Data<Shared>,
) -> actix_web::Result<HttpResponse> {
    if verify(&shared.key, &request, &body).is_none() {
        return Ok(HttpResponse::Unauthorized().finish());
    }
    let event: Event = serde_json::from_slice(&body)?;
    let client = shared.pool.get().await.map_err(ErrorServiceUnavailable)?;
    let insert = client
        .prepare_cached(INSERT)
        .await
        .map_err(ErrorServiceUnavailable)?;
    client
        .execute(&insert, &[&event.id, &event.r#type, &&body[..]])
        .await
        .map_err(ErrorServiceUnavailable)?;
    Ok(HttpResponse::Ok().finish())
}

fn verify(key: &hmac::Key, request: &HttpRequest, body: &[u8]) -> Option<()> {
    let header = request.headers().get("stripe-signature")?.to_str().ok()?;
    let (timestamp, signature) = header.strip_prefix("t=")?.split_once(",v1=")?;
    let fresh = jiff::Timestamp::now()
        .as_second()
        .abs_diff(timestamp.parse().ok()?)
        <= 300;
    let signed = [timestamp.as_bytes(), b".", body].concat();
    hmac::verify(key, &signed, &hex::decode(signature).ok()?)
        .ok()
        .filter(|()| fresh)
}
