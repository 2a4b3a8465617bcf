//! Stripe's event lists: snapshot and thin events, for one's own account and connected ones.

use std::time::Duration;

use hookwell_config::{Accounts, Field, List, Next, TimeFormat};
use hookwell_providers::{Headers, Provider, Request};
use reqwest::Url;

use super::PassError;
use super::events::Recovery;
use super::pages::{Item, Pages};
use super::work::Found;

pub(super) const KEEPS: Duration = Duration::from_secs(30 * 24 * 3600);
const TYPES_PER_REQUEST: usize = 20;

pub(super) async fn read(recovery: &mut Recovery<'_>) -> Result<(), PassError> {
    let work = recovery.work;
    let accounts = work
        .source
        .api
        .as_ref()
        .map_or(Accounts::Own, |api| api.accounts);
    if accounts != Accounts::Connected {
        read_account(recovery, None).await?;
    }
    if accounts == Accounts::Own {
        return Ok(());
    }
    let list = List::usual(Provider::STRIPE, "/v1/accounts?limit=100");
    let mut pages = Pages::new(work, &list, work.url(&list.path)?);
    let mut outcome = Ok(());
    while let Some(page) = pages.next().await? {
        work.count(|tally| tally.read -= page.len() as i64);
        for Item { id, .. } in page {
            // One account that refuses must not keep the others' events from being recovered.
            let read = read_account(recovery, Some(&id)).await;
            outcome = outcome.and(read.map_err(|error| PassError::Account(id, Box::new(error))));
        }
    }
    outcome
}

async fn read_account(recovery: &mut Recovery<'_>, account: Option<&str>) -> Result<(), PassError> {
    let work = recovery.work;
    let is_thin = |kind: &&str| kind.starts_with("v1.") || kind.starts_with("v2.");
    let (thin, snapshot): (Vec<_>, Vec<_>) = work.source.types.iter().partition(is_thin);
    let (patterns, exact): (Vec<_>, Vec<_>) =
        snapshot.into_iter().partition(|kind| kind.contains('*'));
    let filters = (exact
        .chunks(TYPES_PER_REQUEST)
        .map(|types| ("types[]", types)))
    .chain(patterns.chunks(1).map(|pattern| ("type", pattern)));

    let list = List::usual(Provider::STRIPE, "/v1/events?limit=100");
    for (name, types) in filters.collect::<Vec<_>>() {
        let mut url = work.url(&list.path)?;
        url.query_pairs_mut()
            .append_pair("created[gte]", &recovery.from.as_second().to_string())
            .append_pair("created[lte]", &recovery.to.as_second().to_string())
            .extend_pairs(types.iter().map(|kind| (name, kind)));
        read_list(recovery, &list, url, account, ("stripe-account", "account")).await?;
    }
    if !thin.is_empty() {
        let list = List {
            next: Next::Link(Field::new("next_page_url")),
            more: None,
            ..list
        };
        let mut url = work.url("/v2/core/events?limit=100")?;
        url.query_pairs_mut()
            .append_pair("created[gte]", &format!("{:.3}", recovery.from))
            .append_pair("created[lte]", &format!("{:.3}", recovery.to));
        read_list(recovery, &list, url, account, ("stripe-context", "context")).await?;
    }
    Ok(())
}

/// The last argument is the request header, and the event's field, that name an account.
async fn read_list(
    recovery: &mut Recovery<'_>,
    list: &List,
    url: Url,
    account: Option<&str>,
    (header, field): (&str, &str),
) -> Result<(), PassError> {
    let work = recovery.work;
    let mut pages = Pages::new(work, list, url)
        .for_account(account.map(|id| (header, id)).into_iter().collect());
    while let Some(page) = pages.next().await? {
        let mut wanted = Vec::new();
        for Item { mut value, .. } in page {
            // A pushed event names its account; a listed one may not.
            if let Some((fields, account)) = value.as_object_mut().zip(account) {
                fields.insert(field.to_owned(), account.into());
            }
            let mut found = Found::json(Default::default(), Headers::new(), &value);
            found.event = work
                .source
                .identify(&Request::post(&found.headers, &found.body))?
                .pop()
                .unwrap_or_default();
            // From the item, since an `event` override may have failed. That event is stored as unreadable.
            let created = &value["created"];
            let time = TimeFormat::Seconds
                .parse(created)
                .or_else(|| TimeFormat::Rfc3339.parse(created));
            let time = time.ok_or_else(|| PassError::lacks("time in an item", "created"))?;
            let kind = match found.event.unreadable {
                Some(_) => value["type"].as_str().unwrap_or_default(),
                None => &found.event.r#type,
            };
            recovery.reached(time);
            if recovery.wants(time, kind) {
                wanted.push(found);
            }
        }
        recovery.offer(wanted).await?;
    }
    Ok(())
}
