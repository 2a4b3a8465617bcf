//! The task that owns the publishing connection. It awaits every confirm itself, because lapin
//! keeps a dropped one in memory; callers wait, under their own timeout, on a [`Receipt`].

mod pipeline;

use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use futures_util::StreamExt;
use lapin::options::ConfirmSelectOptions;
use lapin::{Channel, Connection};
use tokio::sync::mpsc::UnboundedReceiver;
use tokio::time::{interval, timeout};
use tracing::{info, warn};

use self::pipeline::Pipeline;
pub(crate) use self::pipeline::{Job, Outgoing, Receipt};
use crate::broker::Shared;
use crate::connection::{self, CLOSE_TIMEOUT, SETUP_TIMEOUT};
use crate::error::LinkError;
use crate::{Backoff, PublishError};

/// Catches a closed channel for which lapin sent no event.
const CHECK_EVERY: Duration = Duration::from_secs(1);
const JOBS_AT_ONCE: usize = 1024;

pub(crate) async fn supervise(shared: Arc<Shared>, mut jobs: UnboundedReceiver<Job>) {
    let mut backoff = Backoff::new();
    let mut reported = None;
    while !shared.stop.is_cancelled() {
        let opening = timeout(SETUP_TIMEOUT, open(&shared));
        let Some(opened) = shared.stop.run_until_cancelled(opening).await else {
            return;
        };
        match opened.map_err(LinkError::from).flatten() {
            Ok((connection, channel)) => {
                info!(broker = %shared.endpoint, "connected to the broker");
                backoff.reset();
                reported = None;
                let outcome = serve(&shared, &connection, &channel, &mut jobs).await;
                shared
                    .status
                    .send_modify(|status| *status = Err(PublishError::Away));
                if let Err(error) = outcome {
                    warn!(broker = %shared.endpoint, %error, "lost the broker; reconnecting");
                }
                // Dropping a job tells its caller that the broker is away.
                while jobs.try_recv().is_ok() {}
                connection::close(&connection).await;
            }
            Err(error) => {
                let error = error.to_string();
                if reported.as_ref() != Some(&error) {
                    warn!(broker = %shared.endpoint, %error, "cannot use the broker; retrying");
                    reported = Some(error);
                }
                shared.endpoint.skip();
            }
        }
        shared.stop.run_until_cancelled(backoff.wait()).await;
    }
}

async fn open(shared: &Shared) -> Result<(Connection, Channel), LinkError> {
    let connection = shared.endpoint.connect("hookwell publisher").await?;
    let channel = connection.create_channel().await?;
    shared.routes.declare(&channel).await?;
    channel
        .confirm_select(ConfirmSelectOptions::default())
        .await?;
    Ok((connection, channel))
}

/// Publishes until the channel fails or the broker is closed.
async fn serve(
    shared: &Shared,
    connection: &Connection,
    channel: &Channel,
    jobs: &mut UnboundedReceiver<Job>,
) -> Result<(), LinkError> {
    let mut pipeline = Pipeline::new(channel, &shared.routes);
    let mut events = pin!(connection.events_listener());
    let mut checks = interval(CHECK_EVERY);
    let mut stopped = pin!(shared.stop.cancelled());
    let mut arrived = Vec::new();
    loop {
        tokio::select! {
            confirmed = pipeline.confirm(), if !pipeline.is_idle() => confirmed?,
            1.. = jobs.recv_many(&mut arrived, JOBS_AT_ONCE) => pipeline.accept(arrived.drain(..)),
            Some(event) = events.next() => match event {
                lapin::Event::Error(error) => return Err(error.into()),
                _ => check(shared, connection, channel)?,
            },
            _ = checks.tick() => check(shared, connection, channel)?,
            () = &mut stopped => return timeout(CLOSE_TIMEOUT, pipeline.finish()).await?,
        }
    }
}

fn check(shared: &Shared, connection: &Connection, channel: &Channel) -> Result<(), LinkError> {
    if !channel.status().connected() {
        return Err(LinkError::Closed);
    }
    let blocked = connection.status().blocked();
    let status = if blocked {
        Err(PublishError::Blocked)
    } else {
        Ok(())
    };
    let was_blocked = shared.status.send_replace(status) == Err(PublishError::Blocked);
    match (was_blocked, blocked) {
        (false, true) => warn!("{}", PublishError::Blocked),
        (true, false) => info!("the broker accepts publishes again"),
        _ => {}
    }
    Ok(())
}
