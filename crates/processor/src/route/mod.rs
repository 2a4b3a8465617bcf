//! Decides which runs an event causes.

mod livemode;
mod order;

use std::cell::LazyCell;
use std::collections::BTreeMap;

use hookwell_config::{EventFields, Scope, Source};
use hookwell_destinations::in_setting;
use hookwell_ledger::{Ledger, NewEvent, NewRun, Routed};
use hookwell_model::{Content, EffectId, EventFacts, Fault, RunKey};
use hookwell_providers::{Headers, Provider, safe_text};
use hookwell_reconcile::REPAIR;
use hookwell_runtime::persist;

use self::livemode::LiveSources;
use crate::effect::{Effect, Effects};

pub(crate) struct Router {
    sources: BTreeMap<String, Source>,
    pub effects: Effects,
    considered: Vec<EffectId>,
    live: LiveSources,
}

/// Why an effect does not want an event.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Unwanted {
    OtherEvents,
    WhenIsFalse,
}

impl Router {
    pub fn new(sources: BTreeMap<String, Source>, effects: Effects) -> Self {
        let considered = effects.iter().map(|effect| effect.id()).collect();
        Self {
            sources,
            effects,
            considered,
            live: LiveSources::default(),
        }
    }

    /// The effects that an event stored by this replica has been routed for.
    pub fn considered(&self) -> &[EffectId] {
        &self.considered
    }

    pub fn provider(&self, source: &str) -> Result<Provider, Fault> {
        let unknown = || {
            Fault::new(
                "unknown source",
                format!("source `{source}` is not in this processor's config"),
            )
        };
        self.sources
            .get(source)
            .map(|source| source.provider)
            .ok_or_else(unknown)
    }

    pub fn source_names(&self) -> Vec<&str> {
        self.sources.keys().map(String::as_str).collect()
    }

    /// Why the event's own source wants nothing done for it.
    fn out_of_bounds(&self, event: &EventFacts) -> Option<String> {
        let source = self.sources.get(&event.source)?;
        match source.start_at.zip(event.time) {
            Some((start, time)) if time < start => Some(format!("older than `start_at`, {start}")),
            _ => self.live.objection(source, event),
        }
    }

    /// Removes the runs of test events whose source has had a live event, on this replica or another.
    pub async fn ignore_tests_of_live_sources(&self, ledger: &Ledger, events: &mut [NewEvent]) {
        let unsure: Vec<_> = events
            .iter()
            .map(|event| &event.facts)
            .filter(|event| self.live.is_unsure_of(event))
            .collect();
        if !unsure.is_empty() {
            let live = unsure.iter().filter(|event| event.livemode == Some(true));
            let live: Vec<_> = live.map(|event| event.source.as_str()).collect();
            persist("learn which sources are live", || {
                self.live.exchange(ledger, &live)
            })
            .await;
        }
        for event in events.iter_mut().filter(|event| !event.unreadable) {
            self.live.note(&event.facts);
            if let Some(reason) = self.out_of_bounds(&event.facts) {
                (event.runs, event.reason) = (Vec::new(), Some(reason));
            }
        }
    }

    /// Call this before routing stored events again.
    pub async fn learn_live_sources(&self, ledger: &Ledger) -> Result<(), hookwell_ledger::Error> {
        self.live.exchange(ledger, &[]).await
    }

    /// For an event whose id belongs to a different event: adds a suffix to the id, and routes it again.
    pub fn route_as_variant(&self, mut event: NewEvent) -> NewEvent {
        let variant = event.variant.take().unwrap_or_default();
        event.facts.event_id =
            safe_text(format!("{}~{variant:.32}", event.facts.event_id).as_bytes());
        event.runs.clear();
        self.route_new(&mut event);
        NewEvent {
            variant: None,
            ..event
        }
    }

    /// Gives the event its runs, or the reason why it has none.
    pub fn route_new(&self, event: &mut NewEvent) {
        let provider = match self.provider(&event.facts.source) {
            Ok(provider) => provider,
            Err(fault) => {
                return (event.unknown_source, event.reason) = (true, Some(fault.message));
            }
        };
        // What reconciliation finds is not the bytes that were sent, so only its id can be compared.
        if let Some(source) = self
            .sources
            .get(&event.facts.source)
            .filter(|_| !event.facts.reconciled)
        {
            let identity = source.identity(&headers(&event.content), &event.content.body);
            (event.variant, event.content_digest) = (identity.variant, identity.content);
        }
        event.reason = self.out_of_bounds(&event.facts);
        if event.reason.is_some() {
            return;
        }
        let scope = LazyCell::new(|| scope(provider, &event.facts, &event.content));
        let mut filtered = Vec::new();
        for effect in self.effects.iter() {
            match decide(effect, &event.facts, || &scope) {
                Ok(Ok(run)) => event.runs.push(Routed::run(effect.id(), run)),
                Ok(Err(Unwanted::WhenIsFalse)) => filtered.push(&*effect.name),
                Ok(Err(Unwanted::OtherEvents)) => {}
                Err(fault) => {
                    event
                        .runs
                        .push(Routed::placeholder(effect.id(), &event.facts, fault))
                }
            }
        }
        event.reason = event.runs.is_empty().then(|| reason(&filtered));
    }

    /// Routes a stored event for one effect: its run, or the reason why it has none.
    pub fn route_again(
        &self,
        effect: &Effect,
        event: &EventFacts,
        content: &Content,
    ) -> Result<Result<Routed, String>, Fault> {
        if let Some(reason) = self.out_of_bounds(event) {
            return Ok(Err(reason));
        }
        let scope = scope(self.provider(&event.source)?, event, content);
        Ok(match decide(effect, event, || &scope)? {
            Ok(run) => Ok(Routed::run(effect.id(), run)),
            Err(Unwanted::WhenIsFalse) => Err(reason(&[&effect.name])),
            Err(Unwanted::OtherEvents) => Err(reason(&[])),
        })
    }
}

fn reason(filtered: &[&str]) -> String {
    match filtered {
        [] => "no effect takes this type from this source".to_owned(),
        names => format!("`when` is false for {}", names.join(", ")),
    }
}

/// The effect's run for the event, or why it wants none. An expression that fails is a fault, and never means "no".
fn decide<'a>(
    effect: &Effect,
    event: &EventFacts,
    scope: impl Fn() -> &'a Scope,
) -> Result<Result<NewRun, Unwanted>, Fault> {
    let config = &effect.config;
    let wanted = match event.kind.strip_prefix(REPAIR).filter(|_| event.reconciled) {
        Some(name) => name == config.name || config.renamed_from.as_deref() == Some(name),
        None => config.takes(&event.source, &event.kind),
    };
    if !wanted || !config.sources.contains(&event.source) {
        return Ok(Err(Unwanted::OtherEvents));
    }
    if let Some(when) = &config.when
        && !when.eval_bool(scope()).map_err(in_setting("when"))?
    {
        return Ok(Err(Unwanted::WhenIsFalse));
    }
    let key = match &config.once_per {
        Some(key) => RunKey::business(&key.eval_key(scope()).map_err(in_setting("once_per"))?),
        None => RunKey::event(&event.source, &event.event_id),
    };
    order::place(effect, key, event, scope).map(Ok)
}

/// The event as expressions see it.
pub(crate) fn scope(provider: Provider, event: &EventFacts, content: &Content) -> Scope {
    let fields = EventFields {
        id: event.event_id.clone(),
        r#type: event.kind.clone(),
        source: event.source.clone(),
        object_id: event.object_id.clone(),
        account: event.account.clone(),
        time: event.time.map(|time| time.to_string()),
        origin: if event.reconciled {
            "reconciliation"
        } else {
            "webhook"
        }
        .to_owned(),
    };
    Scope::new(fields, headers(content), provider, content.body.clone())
}

fn headers(content: &Content) -> Headers {
    content
        .headers
        .iter()
        .map(|(name, value)| (name.as_str(), &value[..]))
        .collect()
}
