//! Which sources and effects the ledger knows.

use hookwell_model::{EffectId, NameClash};

use crate::connection::{Connection, column};
use crate::{Error, Ledger};

/// An effect as the config describes it.
pub struct EffectName<'a> {
    pub name: &'a str,
    pub renamed_from: Option<&'a str>,
    pub impact: &'a str,
    pub alert_after: std::time::Duration,
    pub breaker_after: Option<u32>,
}

/// An effect as the ledger knows it.
#[derive(Clone, Debug)]
pub struct Registered {
    pub id: EffectId,
    /// Names its queue and seeds its idempotency keys.
    pub first_name: String,
}

impl Ledger {
    /// Records a replica's sources and effects. The result is in the order of `effects`.
    pub async fn register(
        &self,
        sources: &[&str],
        effects: &[EffectName<'_>],
    ) -> Result<Vec<Registered>, Error> {
        let db = self.begin().await?;
        // Replicas take turns here; readers and workers are not held up.
        db.script("lock table hookwell.effect_names in share row exclusive mode")
            .await?;
        db.execute(
            "insert into hookwell.sources (name) select unnest($1::text[]) on conflict do nothing",
            &[&sources],
        )
        .await?;
        let mut registered: Vec<Registered> = Vec::new();
        for effect in effects {
            let found = db.effect_register(effect).await?;
            if let Some(twin) = registered.iter().position(|other| other.id == found.id) {
                return Err(NameClash::SameEffect(
                    effects[twin].name.to_owned(),
                    effect.name.to_owned(),
                )
                .into());
            }
            registered.push(found);
        }
        db.commit().await?;
        Ok(registered)
    }

    /// Records that a running replica has these effects in its config.
    pub async fn effects_seen(&self, effects: &[EffectId]) -> Result<(), Error> {
        const SQL: &str = "
            update hookwell.effects set seen_at = now()
            where id in (select id from hookwell.effects where id = any($1) for no key update skip locked)";
        self.execute(SQL, &[&column(effects, |effect| effect.0)])
            .await
    }
}

impl Connection {
    async fn effect_register(&self, effect: &EffectName<'_>) -> Result<Registered, Error> {
        const FIND: &str = "
            select distinct e.first_name from hookwell.effect_names n join hookwell.effects e on e.id = n.effect
            where n.name = any($1)";
        const UPSERT: &str = "
            with effect as (
                insert into hookwell.effects (first_name, name, impact, alert_after, breaker_after)
            values ($1, $2, $4, make_interval(secs => $5), $6)
                on conflict (first_name) do update set name = excluded.name, seen_at = now(),
                impact = excluded.impact, alert_after = excluded.alert_after, breaker_after = excluded.breaker_after
                returning id
            ), named as (
                insert into hookwell.effect_names select unnest($3::text[]), id from effect on conflict do nothing
            )
            select id from effect";
        let names: Vec<&str> = effect
            .renamed_from
            .into_iter()
            .chain([effect.name])
            .collect();
        let first_name = match &self.query(FIND, &[&names]).await?[..] {
            [] => effect.name.to_owned(),
            [known] => known.get("first_name"),
            _ => {
                return Err(NameClash::RenameOntoExisting(
                    names[0].to_owned(),
                    effect.name.to_owned(),
                )
                .into());
            }
        };
        let rows = self
            .query(
                UPSERT,
                &[
                    &first_name,
                    &effect.name,
                    &names,
                    &effect.impact,
                    &effect.alert_after.as_secs_f64(),
                    &effect.breaker_after.map(u32::cast_signed),
                ],
            )
            .await?;
        Ok(Registered {
            id: rows[0].get("id"),
            first_name,
        })
    }
}
