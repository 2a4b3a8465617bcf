//! One telling of the story, and how it ended.

use std::collections::BTreeMap;

use serde_json::Value;

use super::rig::{Rig, wait};
use super::story::{Renamed, Step};
use super::{api, state};
use crate::admin;
use crate::error::Error;
use crate::records::{Event, Page, Run};

pub struct Scene {
    pub steps: Vec<Step>,
    renamed: Renamed,
    before: Value,
}

/// How far an event's runs must have come.
#[derive(Clone, Copy)]
pub enum Until {
    /// Each has had its first attempt, or is held.
    Tried,
    /// None has an attempt to come, though some may be held.
    Still,
}

pub struct Ending {
    /// One for each step, with its runs.
    pub events: Vec<Event>,
    /// How the business state changed, sorted. None if there is no way to read it.
    pub changes: Option<Vec<String>>,
}

impl Scene {
    pub async fn new(rig: &Rig) -> Result<Self, Error> {
        let (steps, renamed) = rig.story.tell(&rig.source)?;
        if steps.is_empty() {
            return Err(Error::Drill(
                "there is no event that the source's `types` allow".to_owned(),
            ));
        }
        let before = match &rig.probe {
            Some(probe) => probe.read().await?,
            None => Value::Null,
        };
        rig.proxy.traffic().taken.clear();
        Ok(Self {
            steps,
            renamed,
            before,
        })
    }

    /// Lets the events happen one by one, each delivered before the next.
    pub async fn play(&self, rig: &Rig, steps: &[Step]) -> Result<(), Error> {
        for step in steps {
            api::happen(&rig.api, &rig.source, step);
            rig.deliver(step).await?;
            settle(rig, step, Until::Tried).await?;
        }
        Ok(())
    }

    /// Every step's event, once none has an attempt to come.
    pub async fn rest(&self, rig: &Rig) -> Result<Vec<Event>, Error> {
        let mut last = Vec::new();
        loop {
            let mut events = Vec::new();
            for step in &self.steps {
                events.push(settle(rig, step, Until::Still).await?);
            }
            // A run that ends may wake one that was looked at earlier.
            let states: Vec<_> = events
                .iter()
                .flat_map(|event| &event.runs)
                .map(|run| run.state.clone())
                .collect();
            if states == last {
                return Ok(events);
            }
            if states.iter().any(|state| state == "waiting") {
                tokio::time::sleep(std::time::Duration::from_millis(500)).await;
            }
            last = states;
        }
    }

    pub async fn end(&self, rig: &Rig) -> Result<Ending, Error> {
        Ok(Ending {
            events: self.rest(rig).await?,
            changes: self.changes(rig).await?,
        })
    }

    pub async fn changes(&self, rig: &Rig) -> Result<Option<Vec<String>>, Error> {
        let Some(probe) = &rig.probe else {
            return Ok(None);
        };
        let changes = state::changes(&self.before, &probe.read().await?);
        let mut changes: Vec<_> = changes
            .into_iter()
            .map(|change| self.renamed.undo(change))
            .collect();
        changes.sort();
        Ok(Some(changes))
    }
}

/// The step's event with its runs, if the ledger has it.
pub async fn find(rig: &Rig, step: &Step) -> Result<Option<Event>, Error> {
    let request = rig
        .admin
        .get("events")
        .query(&[("source", &rig.source.name), ("event_id", &step.event.id)]);
    match admin::decode::<Page<Event>>(&admin::call(request).await?)?
        .data
        .first()
    {
        Some(event) => {
            admin::decode(&admin::call(rig.admin.get(&format!("events/{}", event.id))).await?)
                .map(Some)
        }
        None => Ok(None),
    }
}

impl Until {
    pub fn is_reached(self, event: &Event) -> bool {
        let busy = |run: &Run| {
            matches!(
                (run.state.as_str(), self),
                ("received" | "processing", _) | ("retry_scheduled", Self::Still)
            )
        };
        !event.runs.iter().any(busy)
    }
}

pub async fn settle(rig: &Rig, step: &Step, until: Until) -> Result<Event, Error> {
    let what = format!("the runs of {}", step.event.r#type);
    wait(&what, async || {
        Ok(find(rig, step)
            .await?
            .filter(|event| until.is_reached(event)))
    })
    .await
}

impl Ending {
    /// Each run once, oldest first, with the index of the step that created it.
    pub fn runs(&self) -> impl Iterator<Item = (usize, &Run)> {
        let events = self.events.iter().enumerate();
        events.flat_map(|(index, event)| {
            event
                .runs
                .iter()
                .filter(|run| run.event.as_ref() == Some(&event.id))
                .map(move |run| (index, run))
        })
    }

    pub fn runs_by_effect(&self) -> BTreeMap<&str, usize> {
        let mut counts = BTreeMap::new();
        self.runs()
            .for_each(|(_, run)| *counts.entry(run.effect.as_str()).or_default() += 1);
        counts
    }

    /// What went wrong with the first run that is not done.
    pub fn trouble(&self) -> Option<String> {
        let (_, run) = self
            .runs()
            .find(|(_, run)| !["processed", "superseded"].contains(&run.state.as_str()))?;
        let response = run
            .attempts
            .last()
            .and_then(|attempt| attempt.response.as_deref());
        let why: Vec<_> = run
            .last_error
            .as_deref()
            .into_iter()
            .chain(response)
            .collect();
        Some(format!(
            "a run of `{}` ended as {}: {}",
            run.effect,
            run.state,
            why.join(": ")
        ))
    }
}
