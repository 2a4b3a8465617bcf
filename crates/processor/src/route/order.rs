//! Works out a run's place in its effect's order: its object, version and prerequisite.

use hookwell_config::Scope;
use hookwell_destinations::in_setting;
use hookwell_ledger::NewRun;
use hookwell_model::{EventFacts, Fault, Hash, RunKey, Version};

use crate::effect::Effect;

pub(super) fn place<'a>(
    effect: &Effect,
    key: RunKey,
    event: &EventFacts,
    scope: impl Fn() -> &'a Scope,
) -> Result<NewRun, Fault> {
    let config = &effect.config;
    let object = match config
        .latest_only
        .as_ref()
        .and_then(|latest| latest.per.as_ref())
    {
        Some(per) => per
            .eval_optional_key(scope())
            .map_err(in_setting("latest_only.per"))?
            .map(|parts| Hash::object(&parts)),
        None => event.object_id.as_ref().map(|id| Hash::object(&[id])),
    };
    let no_version = |problem| {
        Fault::new(
            "no version to order by",
            format!("latest_only.version: {problem}"),
        )
    };
    let version = match config
        .latest_only
        .as_ref()
        .filter(|_| object.is_some())
        .map(|latest| &latest.version)
    {
        None => None,
        Some(None) => Some(Version::at(
            event
                .time
                .ok_or_else(|| no_version("the event has no time"))?,
            event.rank,
        )),
        Some(Some(version)) => {
            let value = version
                .eval_json(scope())
                .map_err(in_setting("latest_only.version"))?;
            Some(
                Version::of(&value.to_value(), event.rank)
                    .ok_or_else(|| no_version("expected a number or an RFC 3339 time"))?,
            )
        }
    };
    let property = match object.filter(|_| version.is_some()) {
        Some(object) => property(scope())?.map(|name| object.property(&name)),
        None => None,
    };
    let after = match config.after.as_ref().zip(effect.prerequisite) {
        None => None,
        Some((after, prerequisite)) => {
            let object = after
                .object
                .eval_optional_key(scope())
                .map_err(in_setting("after.object"))?;
            object.map(|parts| (prerequisite, Hash::object(&parts)))
        }
    };
    Ok(NewRun {
        key,
        object,
        ordered: object.is_some() && effect.takes_turns(),
        version,
        property,
        after,
    })
}

/// The one property of its object that the event carries, where the provider reports changes that way.
fn property(scope: &Scope) -> Result<Option<String>, Fault> {
    let Some(field) = scope.provider().property_field() else {
        return Ok(None);
    };
    let payload = scope.payload().map_err(in_setting("latest_only"))?;
    Ok(payload[field].id().map(String::from))
}
