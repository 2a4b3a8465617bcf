//! The messages in flight on one channel, and who waits for each.

use std::collections::VecDeque;

use bytes::Bytes;
use futures_util::future::BoxFuture;
use futures_util::stream::FuturesOrdered;
use futures_util::{FutureExt, StreamExt};
use lapin::options::BasicPublishOptions;
use lapin::types::ShortString;
use lapin::{BasicProperties, Channel, Confirmation};
use tokio::sync::{OwnedSemaphorePermit, oneshot};

use crate::error::LinkError;
use crate::topology::Routes;
use crate::{Kind, PublishError};

/// With this many confirms outstanding, further deliveries wait, and then share a message.
const SHARE_FROM: usize = 2;
const SHARED_MESSAGE_BYTES: usize = 256 * 1024;
const PERSISTENT: u8 = 2;

pub(crate) enum Job {
    /// One delivery, encoded as `Deliveries`. Protobuf merges these when they are concatenated.
    Delivery(Vec<u8>, Receipt),
    /// Messages that succeed or fail together.
    Messages(Vec<Outgoing>, Receipt),
}

pub(crate) struct Outgoing {
    pub exchange: ShortString,
    pub key: ShortString,
    pub kind: Kind,
    pub bytes: Bytes,
}

impl Outgoing {
    pub fn deliveries(routes: &Routes, bytes: Bytes) -> Self {
        Self {
            exchange: routes.events.exchange.clone(),
            key: ShortString::default(),
            kind: Kind::Deliveries,
            bytes,
        }
    }
}

/// Tells a caller the outcome. It holds the job's share of the budget even if the caller has left.
pub(crate) struct Receipt {
    reply: oneshot::Sender<Result<(), PublishError>>,
    _permit: OwnedSemaphorePermit,
}

impl Receipt {
    pub fn new(
        reply: oneshot::Sender<Result<(), PublishError>>,
        permit: OwnedSemaphorePermit,
    ) -> Self {
        Self {
            reply,
            _permit: permit,
        }
    }
}

/// Consecutive messages, and those who wait for all of them.
struct Group {
    unconfirmed: usize,
    outcome: Result<(), PublishError>,
    receipts: Vec<Receipt>,
}

impl Group {
    fn answer(self) {
        for receipt in self.receipts {
            // The caller may have timed out.
            let _ = receipt.reply.send(self.outcome);
        }
    }
}

pub(super) struct Pipeline<'a> {
    channel: &'a Channel,
    routes: &'a Routes,
    waiting: VecDeque<(Vec<u8>, Receipt)>,
    confirms: FuturesOrdered<BoxFuture<'a, lapin::Result<Confirmation>>>,
    groups: VecDeque<Group>,
}

impl<'a> Pipeline<'a> {
    pub fn new(channel: &'a Channel, routes: &'a Routes) -> Self {
        Self {
            channel,
            routes,
            waiting: VecDeque::new(),
            confirms: FuturesOrdered::new(),
            groups: VecDeque::new(),
        }
    }

    pub fn is_idle(&self) -> bool {
        self.groups.is_empty()
    }

    pub fn accept(&mut self, jobs: impl Iterator<Item = Job>) {
        for job in jobs {
            match job {
                Job::Delivery(encoded, receipt) => self.waiting.push_back((encoded, receipt)),
                Job::Messages(messages, receipt) => self.send(messages, vec![receipt]),
            }
        }
        self.send_waiting();
    }

    /// Awaits the oldest confirm, and takes those after it that are ready. Cancel-safe.
    pub async fn confirm(&mut self) -> Result<(), LinkError> {
        let mut next = self.confirms.next().await;
        while let Some(confirmation) = next {
            self.record(confirmation?)?;
            next = self.confirms.next().now_or_never().flatten();
        }
        self.send_waiting();
        Ok(())
    }

    pub async fn finish(&mut self) -> Result<(), LinkError> {
        while !self.is_idle() {
            self.confirm().await?;
        }
        Ok(())
    }

    fn record(&mut self, confirmation: Confirmation) -> Result<(), LinkError> {
        let outcome = match confirmation {
            Confirmation::Ack(None) => Ok(()),
            Confirmation::Nack(None) | Confirmation::NotRequested => Err(PublishError::Nacked),
            // lapin pins a return on whichever confirm comes next, and the returned message itself
            // may then get a clean ack. So nothing outstanding can be trusted.
            Confirmation::Ack(Some(_)) | Confirmation::Nack(Some(_)) => {
                for mut group in self.groups.drain(..) {
                    group.outcome = Err(PublishError::Unroutable);
                    group.answer();
                }
                return Err(LinkError::Returned);
            }
        };
        let finished = self.groups.pop_front_if(|group| {
            group.outcome = group.outcome.and(outcome);
            group.unconfirmed -= 1;
            group.unconfirmed == 0
        });
        if let Some(group) = finished {
            group.answer();
        }
        Ok(())
    }

    fn send_waiting(&mut self) {
        while self.groups.len() < SHARE_FROM
            && let Some((mut bytes, receipt)) = self.waiting.pop_front()
        {
            let mut receipts = vec![receipt];
            while let Some((more, receipt)) = self
                .waiting
                .pop_front_if(|(more, _)| bytes.len() + more.len() <= SHARED_MESSAGE_BYTES)
            {
                bytes.extend_from_slice(&more);
                receipts.push(receipt);
            }
            self.send(
                vec![Outgoing::deliveries(self.routes, bytes.into())],
                receipts,
            );
        }
    }

    fn send(&mut self, messages: Vec<Outgoing>, receipts: Vec<Receipt>) {
        self.groups.push_back(Group {
            unconfirmed: messages.len(),
            outcome: Ok(()),
            receipts,
        });
        for message in messages {
            self.confirms
                .push_back(publish(self.channel, message).boxed());
        }
    }
}

async fn publish(channel: &Channel, message: Outgoing) -> lapin::Result<Confirmation> {
    let mandatory = BasicPublishOptions {
        mandatory: true,
        ..Default::default()
    };
    let properties = BasicProperties::default()
        .with_delivery_mode(PERSISTENT)
        .with_type(message.kind.name().into());
    let confirm = channel
        .basic_publish(
            message.exchange,
            message.key,
            mandatory,
            &message.bytes,
            properties,
        )
        .await?;
    drop(message.bytes);
    confirm.await
}
