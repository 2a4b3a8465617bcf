//! Delivers the story as a provider does: shuffled, some twice, some never, and again until the answer is 200.

use std::cell::RefCell;
use std::fmt;
use std::time::Duration;

use fastrand::Rng;
use hookwell_standin::StandIn;
use hookwell_tests::{DEADLINE, Webhook, client_keeping, unix_now};
use tokio::time::{Instant, sleep, sleep_until};

use crate::story::Story;

const SENDERS: usize = 64;
/// How many places a delivery may fall behind.
const SHUFFLE: usize = 2000;
const PATIENCE: Duration = Duration::from_secs(5);

#[derive(Clone, Copy, PartialEq)]
pub enum Fate {
    Unanswered,
    Acknowledged,
    /// Only in the provider's log.
    Omitted,
}

/// The senders' log.
pub struct Sent {
    /// By event.
    pub fates: Vec<Fate>,
    deliveries: usize,
    retries: u64,
}

/// Each delivery's event, and whether it is omitted.
fn schedule(events: usize, random: &mut Rng) -> Vec<(usize, bool)> {
    let mut places = Vec::new();
    for event in 0..events {
        let (times, omitted) = match random.u8(..100) {
            0 => (1, true),
            1..=10 => (2, false),
            _ => (1, false),
        };
        for _ in 0..times {
            let behind = if random.bool() { 10 } else { SHUFFLE };
            places.push((event + random.usize(..behind), event, omitted));
        }
    }
    places.sort_unstable();
    places
        .into_iter()
        .map(|(_, event, omitted)| (event, omitted))
        .collect()
}

pub async fn send(
    story: &Story,
    seed: u64,
    rate: u32,
    ingests: &[String],
    provider: &StandIn,
) -> Sent {
    let events = story.events.len();
    let schedule = schedule(events, &mut Rng::with_seed(!seed));
    let deliveries = schedule.len();
    let gap = Duration::from_secs_f64(events as f64 / f64::from(rate) / deliveries.max(1) as f64);
    let log = RefCell::new(Sent {
        fates: vec![Fate::Unanswered; events],
        deliveries,
        retries: 0,
    });
    let (queue, created) = (
        RefCell::new(schedule.into_iter().enumerate()),
        RefCell::new(vec![None; events]),
    );
    let (client, started) = (client_keeping(SENDERS), Instant::now());
    let next = || queue.borrow_mut().next();
    let sender = async || {
        while let Some((place, (event, omitted))) = next() {
            sleep_until(started + gap * place as u32).await;
            let is_first = created.borrow()[event].is_none();
            let json = story.json(
                event,
                *created.borrow_mut()[event].get_or_insert_with(unix_now),
            );
            // Few of the delivered events are listed too, so that reconciliation cannot hide a loss.
            if omitted || (is_first && event % 100 == 0) {
                provider.state().stripe.add_event(None, json.clone());
            }
            if omitted {
                log.borrow_mut().fates[event] = Fate::Omitted;
                continue;
            }
            let (webhook, first_try) = (Webhook::stripe_raw(json.to_string()), Instant::now());
            for ingest in ingests.iter().cycle().skip(place % ingests.len()) {
                let request = client
                    .post(format!("{ingest}/in/stripe"))
                    .timeout(PATIENCE)
                    .body(webhook.body.clone());
                let request = webhook
                    .headers()
                    .into_iter()
                    .fold(request, |request, (name, value)| {
                        request.header(name, value)
                    });
                if request
                    .send()
                    .await
                    .is_ok_and(|answer| answer.status() == 200)
                {
                    log.borrow_mut().fates[event] = Fate::Acknowledged;
                    break;
                }
                assert!(first_try.elapsed() < DEADLINE, "ingest has not recovered");
                log.borrow_mut().retries += 1;
                sleep(
                    (first_try.elapsed() / 4)
                        .clamp(Duration::from_millis(10), Duration::from_secs(1)),
                )
                .await;
            }
        }
    };
    futures_util::future::join_all((0..SENDERS).map(|_| sender())).await;
    log.into_inner()
}

impl fmt::Display for Sent {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let count = |fate| self.fates.iter().filter(|own| **own == fate).count();
        write!(
            f,
            "sent: {} acknowledged, {} omitted, {} duplicates, {} retries",
            count(Fate::Acknowledged),
            count(Fate::Omitted),
            self.deliveries - self.fates.len(),
            self.retries
        )
    }
}
