//! A rolling restart, behind a proxy that learns of it only through `/readyz`, as Kubernetes' does.

use std::cell::Cell;
use std::sync::{Arc, Mutex};

use hookwell_tests::{Ingest, Reply, Webhook, World, eventually};
use tokio::net::{TcpListener, TcpStream};

use crate::common::{CREATE_PAYMENTS, RECORD_PAYMENTS, idempotency_keys};

/// Passes each new connection to one of the `endpoints`, and never tries another.
async fn proxy(listener: TcpListener, endpoints: Arc<Mutex<Vec<String>>>) {
    while let Ok((mut client, _)) = listener.accept().await {
        let target = fastrand::choice(endpoints.lock().unwrap().iter())
            .unwrap()
            .clone();
        tokio::spawn(async move {
            tokio::io::copy_bidirectional(&mut client, &mut TcpStream::connect(target).await?).await
        });
    }
}

#[tokio::test]
async fn a_rolling_restart_under_load_fails_no_request_and_loses_nothing() {
    let world = World::new(&format!(
        "ingest.shutdown_delay = '6s'\n{}{RECORD_PAYMENTS}",
        World::FORWARD_ALL
    ))
    .await;
    world.database.execute(CREATE_PAYMENTS).await;
    let address = |ingest: &Ingest| ingest.url.replace("http://", "");
    let mut replicas = [world.services().await, world.services().await];
    let endpoints = Arc::new(Mutex::new(
        replicas
            .iter()
            .map(|(ingest, _)| address(ingest))
            .collect::<Vec<_>>(),
    ));
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    tokio::spawn(proxy(listener, endpoints.clone()));

    let (sent, done) = (Cell::new(0), Cell::new(false));
    let sender = async || {
        // One connection each, always busy.
        let client = reqwest::Client::builder().no_proxy().build().unwrap();
        while !done.get() {
            let request = Webhook::paid(&format!("evt_{}", sent.replace(sent.get() + 1)))
                .request(&url)
                .build()
                .unwrap();
            assert_eq!(
                Reply::to(reqwest::RequestBuilder::from_parts(client.clone(), request))
                    .await
                    .status,
                200
            );
        }
    };
    let roll = async {
        for replica in &mut replicas {
            let (mut ingest, mut processor) = std::mem::replace(replica, world.services().await);
            endpoints.lock().unwrap().push(address(&replica.0));
            ingest.terminate();
            processor.terminate();
            eventually("it to say that it is stopping", async || {
                !ingest.is_ready().await
            })
            .await;
            // A proxy learns of it late, and opens new connections meanwhile.
            let late = Webhook::paid(&format!("evt_{}", sent.replace(sent.get() + 1)));
            assert_eq!(Reply::to(late.request(&ingest.url)).await.status, 200);
            endpoints
                .lock()
                .unwrap()
                .retain(|endpoint| *endpoint != address(&ingest));
            assert!(ingest.wait_exit().await.success() && processor.wait_exit().await.success());
        }
        done.set(true);
    };
    tokio::join!(sender(), sender(), sender(), roll);

    world.settle(sent.get()).await;
    let requests = world.destination.requests();
    let counts = [
        requests.len() as u64,
        idempotency_keys(&requests).len() as u64,
        world.database.count("payments").await,
    ];
    assert_eq!(counts, [sent.get(); 3]);
}
