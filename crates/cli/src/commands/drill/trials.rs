//! The seven tests.

use std::collections::BTreeMap;

use hookwell_admin::{PassRequest, ReplayRequest};
use hookwell_config::Secret;
use hookwell_ledger::RunState;
use hookwell_ledger::browse::{PassView, RunFilter};
use jiff::{SignedDuration, Timestamp};
use reqwest::StatusCode;

use tokio::task::block_in_place;

use super::judge::{compare, repeats};
use super::report::Finding;
use super::rig::{Rig, wait};
use super::scene::{Ending, Scene, Until, find, settle};
use super::{api, story};
use crate::admin;
use crate::error::Error;
use crate::output::count;

pub const NAMES: [&str; 7] = [
    "The same event twice",
    "Events in the wrong order",
    "The worker crashes after acceptance",
    "The queue fails during ingestion",
    "An invalid signature",
    "A destination fails, through retry and dead letter",
    "An event is omitted",
];

const HONOUR_THE_KEY: &str = "have the handler treat an Idempotency-Key that it has seen as done, in the transaction that does the work";

pub async fn run(
    rig: &mut Rig,
    reference: &Result<Ending, String>,
    finding: &mut Finding,
) -> Result<(), Error> {
    let scene = Scene::new(rig).await?;
    if finding.number == 5 {
        return invalid_signature(rig, &scene, finding).await;
    }
    let reference = reference
        .as_ref()
        .map_err(|why| Error::Drill(format!("with nothing going wrong, {why}")))?;
    let fix = match finding.number {
        1 => twice(rig, &scene, finding).await?,
        2 => wrong_order(rig, &scene, finding).await?,
        3 => crash(rig, &scene, finding).await?,
        4 => queue_fails(rig, &scene, finding).await?,
        6 => destination_fails(rig, &scene, finding).await?,
        _ => match omission(rig, &scene, reference, finding).await? {
            Some(fix) => fix,
            None => return Ok(()),
        },
    };
    compare(&scene.end(rig).await?, reference, &fix, finding);
    Ok(())
}

// Each test returns the advice to print if its ending differs from that of the play-through with no trouble.

async fn twice(rig: &Rig, scene: &Scene, finding: &mut Finding) -> Result<String, Error> {
    for step in &scene.steps {
        api::happen(&rig.api, &rig.source, step);
        tokio::try_join!(rig.deliver(step), rig.deliver(step))?;
        settle(rig, step, Until::Tried).await?;
    }
    for step in &scene.steps {
        rig.deliver(step).await?;
        wait("a duplicate to be counted", async || {
            Ok(find(rig, step)
                .await?
                .filter(|found| found.event.deliveries >= 3))
        })
        .await?;
    }
    finding.note(format!(
        "each of {} was delivered three times, and stored once",
        count(scene.steps.len() as u64, "event", "events")
    ));
    if repeats(rig, finding) > 0 {
        finding.note("a request was repeated because its answer came too late");
    }
    Ok(HONOUR_THE_KEY.to_owned())
}

async fn wrong_order(rig: &Rig, scene: &Scene, finding: &mut Finding) -> Result<String, Error> {
    if scene.steps.len() < 2 {
        finding
            .cannot_judge("there is only one event; give `drill.events` several about one object");
    }
    scene
        .steps
        .iter()
        .for_each(|step| api::happen(&rig.api, &rig.source, step));
    for step in scene.steps.iter().rev() {
        rig.deliver(step).await?;
        settle(rig, step, Until::Tried).await?;
    }
    finding.note("the events were delivered from the newest to the oldest");
    let ending = scene.end(rig).await?;
    let mut performed = BTreeMap::<_, Vec<_>>::new();
    for (index, run) in ending
        .runs()
        .filter(|(_, run)| run.state == RunState::Processed)
    {
        let fetches = rig
            .config
            .effects
            .get(&run.effect)
            .is_some_and(|effect| effect.fetch.is_some());
        if let Some(object) = scene.steps[index]
            .event
            .object_id
            .as_ref()
            .filter(|_| !fetches)
        {
            performed
                .entry((&run.effect, object))
                .or_default()
                .push((run.completed_at, index));
        }
    }
    let stale = performed.iter().find_map(|((effect, _), runs)| {
        let (last, newest) = (
            runs.iter().max()?.1,
            runs.iter().map(|(_, index)| *index).max()?,
        );
        (last != newest).then(|| {
            (
                effect,
                &scene.steps[last].event.r#type,
                &scene.steps[newest].event.r#type,
            )
        })
    });
    let Some((effect, older, newer)) = stale else {
        return Ok(
            "have the effect wait for what it needs with `after`, or fail so that it is retried"
                .to_owned(),
        );
    };
    let evidence = format!("`{effect}` performed {older} after the newer {newer}, for one object");
    let fix = format!("set `latest_only = true` on [effects.{effect}]");
    match ending.changes {
        Some(_) => finding.note(evidence),
        None => finding.fail(
            evidence,
            format!("{fix}, or set `drill.state` to show that the order does not matter"),
        ),
    }
    Ok(fix)
}

async fn crash(rig: &mut Rig, scene: &Scene, finding: &mut Finding) -> Result<String, Error> {
    let effects = rig.proxy.effects();
    rig.proxy.traffic().swallow = effects;
    for (index, step) in scene.steps.iter().enumerate() {
        api::happen(&rig.api, &rig.source, step);
        rig.deliver(step).await?;
        // Once right after a 200, and then whenever a destination has acted and its answer is still on the way.
        let mut crashes = index == 0;
        loop {
            if crashes {
                rig.restart_processor(false).await?;
            }
            let look = async || {
                let tried = find(rig, step)
                    .await?
                    .is_some_and(|event| Until::Tried.is_reached(&event));
                let swallowed = std::mem::take(&mut rig.proxy.traffic().swallowed) > 0;
                Ok((swallowed || tried).then_some(swallowed))
            };
            crashes = wait("an attempt", look).await?;
            if !crashes {
                break;
            }
        }
    }
    rig.proxy.traffic().swallow.clear();
    scene.rest(rig).await?;
    finding.note("the processor was killed with SIGKILL after ingest's 200");
    if let repeats @ 1.. = repeats(rig, finding) {
        finding.note(format!(
            "and after a destination had acted: {} again under the same key",
            count(repeats as u64, "request came", "requests came")
        ));
    }
    Ok(HONOUR_THE_KEY.to_owned())
}

async fn queue_fails(rig: &Rig, scene: &Scene, finding: &mut Finding) -> Result<String, Error> {
    let (before, after) = scene.steps.split_at(scene.steps.len() / 2);
    scene.play(rig, before).await?;
    block_in_place(|| rig.stack.rabbitmq.kill())?;
    let status = rig
        .post(&after[0], Some(&rig.key), Timestamp::now())
        .await?;
    block_in_place(|| rig.stack.rabbitmq.restart())?;
    match status {
        StatusCode::SERVICE_UNAVAILABLE => finding.note(
            "with RabbitMQ killed, ingest answered 503; after its restart, the retry was taken",
        ),
        _ => finding.fail(
            format!("with RabbitMQ killed, ingest answered {status}"),
            "report this as a bug in Hookwell",
        ),
    }
    if !rig.source.provider.defaults().retries && rig.source.reconcile.is_none() {
        let evidence = format!(
            "but {} does not retry, so that event would be lost",
            rig.source.provider.name()
        );
        finding.fail(
            evidence,
            format!("set `reconcile` on [sources.{}]", rig.source.name),
        );
    }
    scene.play(rig, after).await?;
    Ok(HONOUR_THE_KEY.to_owned())
}

async fn invalid_signature(rig: &Rig, scene: &Scene, finding: &mut Finding) -> Result<(), Error> {
    let (step, now) = (&scene.steps[0], Timestamp::now());
    let stranger = rig
        .source
        .key(&Secret::literal(story::secret(&rig.source)?))?;
    let mut tries = vec![
        ("no signature", None, now),
        ("another secret's signature", Some(&stranger), now),
    ];
    if rig.source.tolerance.is_some() {
        tries.push((
            "a signature from two days ago",
            Some(&rig.key),
            now - SignedDuration::from_hours(48),
        ));
    }
    for (what, key, time) in tries {
        match rig.post(step, key, time).await? {
            StatusCode::UNAUTHORIZED => finding.note(format!("{what}: 401")),
            status => finding.fail(
                format!("{what}: {status}"),
                format!("lower `tolerance` on [sources.{}]", rig.source.name),
            ),
        }
    }
    if find(rig, step).await?.is_some()
        || scene
            .changes(rig)
            .await?
            .is_some_and(|changes| !changes.is_empty())
    {
        finding.fail(
            "the event was stored, or the business state changed",
            "see that only Hookwell writes to what `drill.state` reads",
        );
    }
    Ok(())
}

async fn destination_fails(
    rig: &mut Rig,
    scene: &Scene,
    finding: &mut Finding,
) -> Result<String, Error> {
    rig.restart_processor(true).await?;
    scene.play(rig, &scene.steps).await?;
    let down = scene.end(rig).await?;
    rig.restart_processor(false).await?;
    let mut dead = 0;
    for (index, run) in down
        .runs()
        .filter(|(_, run)| !matches!(run.state, RunState::Waiting | RunState::Superseded))
    {
        let table = format!("[effects.{}]", run.effect);
        match (run.state, run.attempt_count) {
            (RunState::DeadLetter, 2..) if run.incident.is_some() => dead += 1,
            (RunState::DeadLetter, _) => finding.fail(
                format!("`{}` was not retried", run.effect),
                format!("raise `retry.attempts` on {table}"),
            ),
            (state, _) => finding.fail(
                format!("a 500 left `{}` {state}", run.effect),
                format!("take 500 out of `success_on` and `give_up_on` on {table}"),
            ),
        }
        // Replay one run at a time, so that they keep their order. Another test covers the wrong order.
        let filter = RunFilter {
            run: Some(run.id),
            ..RunFilter::default()
        };
        let replay = ReplayRequest {
            filter,
            dry_run: false,
        };
        admin::call(rig.admin.post("replays").json(&replay)).await?;
        settle(rig, &scene.steps[index], Until::Tried).await?;
    }
    finding.note(format!(
        "with 500 from HTTP destinations and databases refusing, {} retried, dead-lettered under an incident, and replayed",
        count(dead, "run was", "runs were")
    ));
    Ok("have the handler cope with an event that comes late".to_owned())
}

/// Gives None if reconciliation did not recover the event, in which case there is no ending to compare.
async fn omission(
    rig: &Rig,
    scene: &Scene,
    reference: &Ending,
    finding: &mut Finding,
) -> Result<Option<String>, Error> {
    let (source, last) = (
        &rig.source,
        reference
            .runs()
            .map(|(index, _)| index)
            .max()
            .unwrap_or_default(),
    );
    let omitted = &scene.steps[last];
    let Some(settings) = &source.reconcile else {
        let fix = format!(
            r#"set `api = {{ token = {{ env = "…" }} }}` and `reconcile = {{ every = "5m" }}` on [sources.{}]"#,
            source.name
        );
        finding.fail(
            format!(
                "nothing would look for a {} that is never delivered",
                omitted.event.r#type
            ),
            fix,
        );
        return Ok(None);
    };
    scene.play(rig, &scene.steps[..last]).await?;
    api::happen(&rig.api, source, omitted);
    api::log(&rig.api, source, &settings.log, &scene.steps[..=last]);
    let since = scene
        .steps
        .iter()
        .filter_map(|step| step.event.time)
        .min()
        .unwrap_or_else(Timestamp::now)
        - SignedDuration::from_mins(1);
    let request = PassRequest {
        source: Some(source.name.to_string()),
        check: None,
        since: Some(since),
        dry_run: false,
    };
    let queued: PassView = admin::read(rig.admin.post("reconciliations").json(&request)).await?;
    let route = format!("reconciliations/{}", queued.id);
    let pass = wait("the pass", async || {
        let pass: PassView = admin::read(rig.admin.get(&route)).await?;
        Ok(pass.finished_at.map(|_| pass))
    })
    .await?;
    let evidence = format!(
        "{} was never delivered; a pass read {} and recovered {}",
        omitted.event.r#type, pass.read, pass.recovered
    );
    if pass.recovered != 1 {
        finding.fail(
            format!("{evidence}, with error {}", serde_json::json!(pass.error)),
            format!("check `reconcile` and `types` on [sources.{}]", source.name),
        );
        return Ok(None);
    }
    finding.note(evidence);
    settle(rig, omitted, Until::Tried).await?;
    scene.play(rig, &scene.steps[last + 1..]).await?;
    Ok(Some(
        "have the handler cope with an event as the provider's log has it".to_owned(),
    ))
}
