-- `hookwell dev` runs this file at every start, so keep it idempotent.
create table if not exists received_events (
    event_id    text        not null,
    type        text        not null,
    recorded_at timestamptz not null default now()
);
