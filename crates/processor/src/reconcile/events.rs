//! A pass over a provider's log: which span to read, and which of its events the ledger lacks.

use std::collections::HashSet;
use std::time::Duration;

use futures_util::future::try_join_all;
use hookwell_config::{Accounts, Log, Reconcile};
use hookwell_ledger::Hash;
use hookwell_providers::Provider;
use jiff::Timestamp;

use super::work::Found;
use super::{PassError, Work, described, github, stripe};

/// Bounds the memory of what was handed over. Forgetting costs a duplicate, which intake drops.
const REMEMBERED: usize = 100_000;

pub(super) struct Recovery<'a> {
    pub work: &'a Work<'a>,
    /// Both are included.
    pub from: Timestamp,
    pub to: Timestamp,
    handed_over: HashSet<Hash>,
    /// The types of all that the API has listed.
    listed: HashSet<String>,
}

/// Gives the new watermark, if the pass has earned one.
pub(super) async fn recover(
    work: &Work<'_>,
    settings: &Reconcile,
) -> Result<Option<Timestamp>, PassError> {
    let (pass, source) = (&work.pass, work.source);
    let earlier = |time: Timestamp, by: Duration| time.checked_sub(by).unwrap_or(Timestamp::MIN);
    let mark = work.ledger.watermark(&source.name).await?;
    let first_seen = mark
        .as_ref()
        .map_or(pass.started_at, |mark| mark.first_seen_at);
    let unread = mark
        .and_then(|mark| mark.read_up_to)
        .unwrap_or(first_seen)
        .max(first_seen);
    let usual = earlier(unread, settings.overlap)
        .max(first_seen)
        .max(source.start_at.unwrap_or(Timestamp::MIN));
    // Providers count whole seconds.
    let from = Timestamp::from_second(pass.since.unwrap_or(usual).as_second()).unwrap_or(usual);
    let to = earlier(pass.started_at, settings.grace);

    let keeps = match &settings.log {
        Log::Stripe => Some(stripe::KEEPS),
        Log::GitHub { .. } => Some(github::KEEPS),
        Log::Described(log) => log.keeps,
    };
    if !pass.dry_run
        && keeps.is_some_and(|keeps| unread.max(usual) < earlier(pass.started_at, keeps))
    {
        work.ledger.gap_report(&source.name).await?;
    }
    let mut recovery = Recovery {
        work,
        from,
        to,
        handed_over: HashSet::new(),
        listed: HashSet::new(),
    };
    match &settings.log {
        Log::Stripe => stripe::read(&mut recovery).await?,
        Log::GitHub { hook } => github::read(&mut recovery, hook).await?,
        Log::Described(log) => described::read(&mut recovery, log).await?,
    }
    let kept_from = keeps.map_or(from, |keeps| earlier(pass.started_at, keeps));
    recovery.check_against_webhooks(from.max(kept_from)).await?;
    Ok((from <= usual).then_some(to))
}

impl Recovery<'_> {
    /// Notes an event that the API has listed, and says whether the pass is about its time and type.
    pub fn wants(&mut self, time: Timestamp, kind: &str) -> bool {
        if !self.listed.contains(kind) && self.listed.len() < REMEMBERED {
            self.listed.insert(kind.to_owned());
        }
        (self.from..=self.to).contains(&time) && self.work.source.types.matches(kind)
    }

    /// A list that lacks a whole type of what did arrive says nothing about what did not, as when the API misreads a
    /// filter or the token is another account's.
    async fn check_against_webhooks(&self, from: Timestamp) -> Result<(), PassError> {
        let Work { ledger, source, .. } = self.work;
        let was_read = |account: &Option<String>| match self.work.accounts() {
            Accounts::Own if source.provider == Provider::STRIPE => account.is_none(),
            Accounts::Connected => account.is_some(),
            _ => true,
        };
        let mut received = ledger
            .webhooks_received(&source.name, from, self.to)
            .await?
            .into_iter();
        let unlisted = received.find(|webhooks| {
            was_read(&webhooks.account)
                && source.types.matches(&webhooks.event_type)
                && !self.listed.contains(&webhooks.event_type)
        });
        unlisted.map_or(Ok(()), |webhooks| {
            Err(PassError::SawLess(webhooks.event_type, webhooks.count))
        })
    }

    /// Notes how far a list that runs from newest to oldest has come.
    pub fn reached(&self, time: Timestamp) {
        let span = self.to.duration_since(self.from).as_secs_f64().max(1.0);
        let progress = self.to.duration_since(time).as_secs_f64() / span;
        self.work
            .count(|tally| tally.progress = progress.clamp(0.0, 1.0));
    }

    /// Keeps the entries whose events the ledger lacks, once each. A dry run counts them, and keeps none.
    pub async fn lacking<T>(
        &mut self,
        entries: Vec<T>,
        id: impl Fn(&T) -> &str,
    ) -> Result<Vec<T>, PassError> {
        if self.handed_over.len() > REMEMBERED {
            self.handed_over.clear();
        }
        let keys: Vec<_> = entries
            .iter()
            .map(|entry| Hash::event(&self.work.source.name, id(entry)))
            .collect();
        let known = self.work.ledger.events_known(&keys).await?;
        let new = entries
            .into_iter()
            .zip(keys)
            .filter(|(_, key)| !known.contains(key) && self.handed_over.insert(*key));
        let new: Vec<_> = new.map(|(entry, _)| entry).collect();
        if self.work.pass.dry_run {
            self.work.count(|tally| tally.recovered += new.len() as i64);
            return Ok(Vec::new());
        }
        Ok(new)
    }

    pub async fn hand_over(&self, found: Found) -> Result<(), PassError> {
        self.work.hand_over(found).await?;
        self.work.count(|tally| tally.recovered += 1);
        Ok(())
    }

    /// Hands over those of a page's events that the ledger lacks.
    pub async fn offer(&mut self, page: Vec<Found>) -> Result<(), PassError> {
        let lacking = self.lacking(page, |found| &found.event.id).await?;
        try_join_all(lacking.into_iter().map(|found| self.hand_over(found)))
            .await
            .map(drop)
    }
}
