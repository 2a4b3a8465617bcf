//! The alert outbox. A row is filed with its incident, copied to each channel that it concerns, and sent until it is taken.

use std::time::Duration;

use hookwell_model::IncidentId;

use crate::connection::column;
use crate::text::storable;
use crate::{Error, Ledger};

/// A channel, and one impact whose incidents are sent to it.
pub struct Route {
    pub channel: String,
    pub impact: &'static str,
}

/// An alert that this replica has leased.
pub struct Alert {
    id: i64,
    pub incident: IncidentId,
    /// The incident has closed, rather than opened.
    pub closed: bool,
    pub channel: String,
}

/// Whoever was told of an opening is told of the closing, whatever the config says by then.
const ALERT_FAN_OUT: &str = "
    with filed as (
        update hookwell.alerts set sent_at = now() where id = any(array(
            select id from hookwell.alerts a where sent_at is null and channel is null and not exists (
                select from hookwell.alerts where incident = a.incident and channel is null and sent_at is null and id < a.id)
            limit 500 for update skip locked))
        returning incident, change
    )
    insert into hookwell.alerts (incident, change, channel)
    select filed.incident, change, r.channel from filed
        join hookwell.incidents i on i.id = filed.incident left join hookwell.effects f on f.id = i.effect
        join unnest($1::text[], $2::text[]) as r (channel, impact) on r.impact = coalesce(f.impact, 'normal')
    where change = 'opened'
    union all
    select incident, filed.change, channel from filed join hookwell.alerts using (incident)
    where filed.change = 'closed' and channel is not null
    on conflict do nothing";

/// A closing is sent only after its opening. In the other order, the alert would stay open at the receiver.
const ALERT_LEASE: &str = "
    update hookwell.alerts set attempt_count = attempt_count + 1, due_at = now() + make_interval(secs => $2)
    where id = any(array(
        select id from hookwell.alerts a where sent_at is null and channel = any($1) and due_at <= now() and not exists (
            select from hookwell.alerts where incident = a.incident and channel = a.channel and sent_at is null and id < a.id)
        order by due_at limit 32 for update skip locked))
    returning id, incident, change = 'closed' as closed, channel";

const ALERT_END: &str = "
    update hookwell.alerts set last_error = $2, sent_at = case when $2::text is null then now() end,
        due_at = now() + make_interval(secs => least(2 ^ least(attempt_count - 1, 9), 300))
    where id = $1 and sent_at is null";

impl Ledger {
    pub async fn alerts_lease(
        &self,
        routes: &[Route],
        lease: Duration,
    ) -> Result<Vec<Alert>, Error> {
        let db = self.connect().await?;
        let channels = column(routes, |route| &route.channel);
        db.execute(
            ALERT_FAN_OUT,
            &[&channels, &column(routes, |route| route.impact)],
        )
        .await?;
        let rows = db
            .query(ALERT_LEASE, &[&channels, &lease.as_secs_f64()])
            .await?;
        Ok(column(&rows, |row| Alert {
            id: row.get("id"),
            incident: row.get("incident"),
            closed: row.get("closed"),
            channel: row.get("channel"),
        }))
    }

    /// Records the result of sending. After an error the alert is tried again, after a second at first and five minutes at most.
    pub async fn alert_end(&self, alert: &Alert, error: Option<&str>) -> Result<(), Error> {
        self.execute(ALERT_END, &[&alert.id, &error.map(storable)])
            .await
    }
}
