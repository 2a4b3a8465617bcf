//! Fills a ledger with old, finished work, by SQL: sending millions of events would take most of an hour.

use crate::books::Books;
use crate::error::Error;

/// Ids 1 to `events` are theirs. Their keys are hashed as Hookwell's are, and their bodies are short.
pub async fn store(books: &Books, events: u64) -> Result<(), Error> {
    let sql = format!(
        "set synchronous_commit = off;
        set maintenance_work_mem = '256MB';
        insert into hookwell.events (id, delivery, received_at, time, rank, reconciled, unreadable, key, source, event_id, type, object_id, considered)
        select n, n, at, at, 1, false, false,
            sha256(int8send(5) || 'event' || int8send(6) || 'stripe' || int8send(length(id)) || id::bytea),
            'stripe', id, case when n <= 20 then 'rare' else 'invoice.paid' end, 'in_' || n, '{{1}}'
        from generate_series(1, {events}) n, concat('evt_', n) id, lateral (select now() - ({events} - n) * interval '1 s' as at) t;
        insert into hookwell.bodies select id, 'content-type:application/json', event_id::bytea from hookwell.events;
        insert into hookwell.runs (id, event, created_at, last_attempt_at, completed_at, effect, state, attempt_count, performed, key_hash, key, object_hash)
        select id, id, received_at, received_at, received_at, 1, 'processed', 1, true, key, event_id, sha256(key) from hookwell.events;
        insert into hookwell.attempts (run, started_at, finished_at, number, status, outcome)
        select id, created_at, created_at, 1, 200, 'processed' from hookwell.runs;
        select setval('hookwell.event_ids', {events}), setval('hookwell.run_ids', {events})"
    );
    books.execute(&sql).await?;
    books.execute("vacuum analyze").await
}

/// One event in 1,000 is ignored and one is a dead letter, under incidents of 20. The small tables grow in step.
pub async fn add_trouble(books: &Books, events: u64) -> Result<(), Error> {
    let sql = format!(
        "insert into hookwell.incidents (kind, subject, cause, effect)
        select 'failed_runs', 'app', 'HTTP ' || n, 1 from generate_series(1, {events} / 20000) n;
        update hookwell.runs set state = 'dead_letter', incident = (id - 1) / 20000 + 1 where id % 1000 = 0;
        delete from hookwell.runs where id % 1000 = 1;
        update hookwell.events set reason = 'unwanted' where id % 1000 = 1;
        insert into hookwell.incidents (kind, subject, cause, effect, closed_at)
        select 'overdue', 'app', 'late', 1, now() from generate_series(1, {events} / 1000);
        insert into hookwell.tallies select date_trunc('minute', received_at), count(*), count(*), 0 from hookwell.events group by 1;
        insert into hookwell.passes (kind, subject, state, scheduled, finished_at)
        select 'events', 'stripe', 'clean', true, now() from generate_series(1, {events} / 300);
        insert into hookwell.audit (actor, action, detail) select 'a', 'pause', 'app' from generate_series(1, {events} / 1000);
        insert into hookwell.rejections (at, status, cause, count) select now(), 401, 'a', 1 from generate_series(1, {events} / 200)"
    );
    books.execute(&sql).await?;
    books.execute("vacuum analyze").await
}
