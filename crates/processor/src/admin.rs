//! What the admin API asks of the processor, because it needs the config or the broker.

use std::collections::HashSet;
use std::sync::Arc;

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use hookwell_admin::OperationError;
use hookwell_ledger::reconcile::Subject;
use hookwell_ledger::{Ledger, Woken};
use hookwell_model::{Hash, RunKey};
use hookwell_providers::safe_text;
use jiff::Timestamp;
use serde_json::Value;

use crate::effect::Effect;
use crate::route::Router;
use crate::wakes::Waker;

pub(crate) struct Pipeline {
    pub ledger: Ledger,
    pub router: Arc<Router>,
    pub waker: Waker,
    pub subjects: Vec<Subject>,
}

impl Pipeline {
    fn effect_named(&self, name: &str) -> Result<&Effect, OperationError> {
        let found = self
            .router
            .effects
            .iter()
            .find(|effect| &*effect.name == name);
        found
            .map(|effect| &**effect)
            .ok_or_else(|| OperationError::UnknownEffect(name.to_owned()))
    }

    async fn mark_keys_done(
        &self,
        name: &str,
        keys: &[String],
        dry_run: bool,
    ) -> Result<u64, OperationError> {
        let effect = self.effect_named(name)?;
        let done: Vec<_> = keys.iter().map(|key| done(effect, key)).collect();
        let hashes: Vec<_> = done.iter().flatten().map(|(key, _)| key.hash).collect();
        let mut taken: HashSet<_> = self
            .ledger
            .keys_taken(effect.id(), &hashes)
            .await?
            .into_iter()
            .collect();
        let new = done
            .iter()
            .filter(|runs| {
                runs.iter()
                    .filter(|(key, _)| taken.insert(key.hash))
                    .count()
                    > 0
            })
            .count();
        if !dry_run {
            self.ledger.mark_done(effect.id(), &done.concat()).await?;
        }
        Ok(new as u64)
    }
}

/// The keys that an imported text stands for, each with the object that `after` may be waiting for.
fn done(effect: &Effect, text: &str) -> Vec<(RunKey, Hash)> {
    let part = |value: Value| {
        safe_text(
            value
                .as_str()
                .map_or_else(|| value.to_string(), str::to_owned)
                .as_bytes(),
        )
    };
    let list = serde_json::from_str::<Vec<Value>>(text)
        .ok()
        .filter(|list| !list.is_empty());
    let parts: Vec<_> = list
        .unwrap_or_else(|| vec![text.into()])
        .into_iter()
        .map(part)
        .collect();
    let keys = match effect.config.once_per {
        Some(_) => vec![RunKey::business(&parts)],
        None => effect
            .config
            .sources
            .iter()
            .map(|source| RunKey::event(source, &safe_text(text.as_bytes())))
            .collect(),
    };
    keys.into_iter()
        .map(|key| (key, Hash::object(&parts)))
        .collect()
}

impl hookwell_admin::Operations for Pipeline {
    fn wake(&self, runs: Vec<Woken>) -> BoxFuture<'_, ()> {
        async move { self.waker.wake_or_leave(&runs).await }.boxed()
    }

    fn requeue(&self, message: Vec<u8>) -> BoxFuture<'_, Result<(), OperationError>> {
        let published = self.waker.broker.publish_encoded(message.into());
        async {
            published
                .await
                .map_err(|error| OperationError::Broker(error.to_string()))
        }
        .boxed()
    }

    fn subjects(&self) -> &[Subject] {
        &self.subjects
    }

    fn backfill<'a>(
        &'a self,
        effect: &'a str,
        since: Timestamp,
        dry_run: bool,
    ) -> BoxFuture<'a, Result<u64, OperationError>> {
        async move {
            let effect = self.effect_named(effect)?;
            Ok(crate::upkeep::backfill(
                &self.ledger,
                &self.router,
                &self.waker,
                effect,
                since,
                dry_run,
            )
            .await?)
        }
        .boxed()
    }

    fn mark_done<'a>(
        &'a self,
        effect: &'a str,
        keys: &'a [String],
        dry_run: bool,
    ) -> BoxFuture<'a, Result<u64, OperationError>> {
        self.mark_keys_done(effect, keys, dry_run).boxed()
    }
}
