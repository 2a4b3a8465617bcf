-- `hookwell.` stands for the configured schema.
-- The busy tables have no foreign keys: each check would lock the parent row, and only pruning deletes.

-- Ordered from best to worst, so that an event's state is the max() of its runs'.
create type hookwell.run_state as enum (
    'processed', 'superseded', 'discarded', 'received', 'waiting', 'processing', 'retry_scheduled', 'failed', 'dead_letter'
);

create table hookwell.sources (
    name text primary key,
    first_seen_at timestamptz not null default now(),
    -- The provider's log has been read in full up to this time.
    watermark timestamptz
);

create table hookwell.effects (
    id integer generated always as identity primary key,
    -- Names the queue and seeds idempotency keys, so both survive a rename.
    first_name text not null unique,
    name text not null,
    first_seen_at timestamptz not null default now(),
    -- When a replica last had it configured.
    seen_at timestamptz not null default now(),
    paused_at timestamptz,
    -- From the config of the replica that started last.
    impact text not null,
    alert_after interval not null,
    breaker_after integer,
    -- Limits shared by all replicas: the breaker, a destination's Retry-After, and the rate's next claim and next send.
    failures integer not null default 0,
    probed_at timestamptz,
    slowed_until timestamptz,
    next_claim_at timestamptz,
    next_send_at timestamptz
);

create table hookwell.effect_names (
    name text primary key,
    effect integer not null references hookwell.effects
);

-- Pruning and erasure clear the readable columns but keep the row, so `key` goes on refusing duplicates.
create sequence hookwell.event_ids;
create table hookwell.events (
    id bigint primary key,
    -- The first delivery's random id.
    delivery bigint not null,
    received_at timestamptz not null,
    -- The provider's.
    time timestamptz,
    -- Among events of one time: 0 creates the object, 2 deletes it, 1 is anything else.
    rank smallint not null,
    livemode boolean,
    reconciled boolean not null,
    unreadable boolean not null,
    pruned boolean not null default false,
    -- SHA-256 of source and event id.
    key bytea not null unique,
    -- Bytewise, which keeps their indexes quick and independent of the C library's version.
    source text collate "C" not null,
    event_id text,
    type text collate "C" not null,
    object_id text collate "C",
    account text,
    -- Why it is ignored or unreadable.
    reason text,
    traceparent text,
    -- The effects that were considered for it.
    considered integer[] not null
);
create index events_by_object on hookwell.events (object_id) where object_id is not null;
create index events_with_reason on hookwell.events (unreadable, id) where reason is not null;
create index events_by_time on hookwell.events (received_at) where not pruned;
create index events_by_type on hookwell.events (source, type) where not pruned;
create index events_reconciled on hookwell.events (id) where reconciled;

create table hookwell.bodies (
    event bigint primary key,
    -- One `name:value` per line.
    headers bytea not null,
    body bytea not null
);
do $$ begin
    alter table hookwell.bodies alter body set compression lz4, alter headers set compression lz4;
exception when feature_not_supported then
    null; -- a server built without lz4 keeps its slower default
end $$;

-- Deliveries after the first. Keyed by their own id, so a message that the broker hands out twice counts once.
create table hookwell.redeliveries (
    event bigint not null,
    delivery bigint not null,
    received_at timestamptz not null,
    primary key (event, delivery)
);

-- Events routed by a replica that lacked an effect, or (effect is null) the whole source, which others have.
create table hookwell.catch_ups (
    event bigint not null,
    effect integer,
    source text not null,
    unique nulls not distinct (effect, source, event)
);

create sequence hookwell.run_ids;
create table hookwell.runs (
    id bigint primary key,
    -- The event it acts on. Null for a key imported as already done.
    event bigint,
    created_at timestamptz not null default now(),
    -- When it was created or last replayed.
    queued_at timestamptz not null default now(),
    -- Set while unfinished: when it was woken, is to be retried, stops waiting, or loses its lease.
    due_at timestamptz,
    last_attempt_at timestamptz,
    completed_at timestamptz,
    effect integer not null,
    state hookwell.run_state not null,
    -- Never reset. A replay moves `budget_from` instead.
    attempt_count integer not null default 0,
    budget_from integer not null default 0,
    -- Part of the idempotency key. Only a replay of a processed run raises it.
    generation integer not null default 0,
    wake integer not null default 1,
    -- Stands in for the run that an expression error kept from being routed.
    placeholder boolean not null default false,
    -- Has been processed at some time, whatever a replay did since.
    performed boolean not null default false,
    -- Takes its object's turn.
    ordered boolean not null default false,
    tied boolean not null default false,
    pruned boolean not null default false,
    key_hash bytea not null,
    key text,
    object_hash bytea,
    -- Sorts bytewise: the version, then the event's rank.
    version bytea,
    -- After an unknown outcome the object's turn stays taken until this time.
    turn_until timestamptz,
    superseded_by bigint,
    -- The prerequisite, until it is met.
    after_effect integer,
    after_hash bytea,
    incident bigint,
    last_error text,
    release text,
    note text,
    unique (effect, key_hash),
    constraint unfinished_runs_are_due
        check ((due_at is not null) = (state in ('received', 'waiting', 'processing', 'retry_scheduled')))
) with (autovacuum_vacuum_scale_factor = 0.05);
create index runs_by_event on hookwell.runs (event);
-- Defined by `due_at`, not by state, so that a transition's state guard never tempts the planner off the primary key.
create index runs_unfinished on hookwell.runs (effect, state, due_at) where due_at is not null;
create index runs_unperformed on hookwell.runs (state, id) where state in ('superseded', 'discarded', 'failed', 'dead_letter');
create index runs_unperformed_by_event on hookwell.runs (state, event) where state in ('superseded', 'discarded', 'failed', 'dead_letter');
create index runs_failed on hookwell.runs (effect) where state in ('failed', 'dead_letter');
create index runs_delayed on hookwell.runs (effect, queued_at) where state in ('waiting', 'retry_scheduled');
create index runs_performed on hookwell.runs (effect, object_hash) where performed and object_hash is not null;
create index runs_awaiting_turn on hookwell.runs (effect, object_hash, version desc, id)
    where state = 'waiting' and after_effect is null;
create index runs_supersedable on hookwell.runs (effect, object_hash, version)
    where state in ('waiting', 'retry_scheduled') and version is not null;
create index runs_awaiting_effect on hookwell.runs (after_effect, after_hash) where state = 'waiting' and after_effect is not null;
create index runs_by_incident on hookwell.runs (incident, id) where incident is not null;

-- Later events that found their business key's run already there.
create table hookwell.run_links (
    event bigint not null,
    run bigint not null,
    primary key (event, run)
);
create index run_links_by_run on hookwell.run_links (run);

create table hookwell.attempts (
    run bigint not null,
    started_at timestamptz not null,
    finished_at timestamptz not null,
    number integer not null,
    status smallint,
    -- processed, error, gave_up or unknown.
    outcome text not null,
    error text,
    response text,
    release text,
    trace_id text,
    primary key (run, number)
);

-- One row per object of an ordered effect. It outlives the object, as the tombstone.
create table hookwell.objects (
    effect integer not null,
    hash bytea not null,
    -- The run that started last, which has the turn while it is processing, and the newest version started.
    run bigint,
    version bytea,
    sequence bigint not null default 0,
    updated_at timestamptz not null default now(),
    primary key (effect, hash)
) with (fillfactor = 80);

-- One row: the highest sequence of any pruned object. If that object comes back, its receiver still fences on it.
create table hookwell.sequence_floor (sequence bigint primary key);
insert into hookwell.sequence_floor values (0);

create table hookwell.incidents (
    id bigint generated always as identity primary key,
    kind text not null,
    -- An effect's first name, a source or a check.
    subject text not null,
    cause text not null,
    effect integer,
    opened_at timestamptz not null default now(),
    closed_at timestamptz,
    -- By a person. One that closed without this has recovered.
    resolved_at timestamptz,
    root_cause text,
    resolution text
);
create unique index incidents_open on hookwell.incidents (kind, subject, cause) where closed_at is null;

-- The outbox. A row is filed with its incident and without a channel; the sender copies it to each channel it concerns.
create table hookwell.alerts (
    id bigint generated always as identity primary key,
    incident bigint not null references hookwell.incidents on delete cascade,
    -- opened or closed.
    change text not null,
    channel text,
    attempt_count integer not null default 0,
    due_at timestamptz not null default now(),
    sent_at timestamptz,
    last_error text,
    unique nulls not distinct (incident, change, channel)
);
create index alerts_unsent on hookwell.alerts (due_at) where sent_at is null;

-- Messages that could not be decoded or stored, byte for byte.
create table hookwell.quarantine (
    id bigint generated always as identity primary key,
    digest bytea not null unique,
    message bytea not null,
    cause text not null,
    quarantined_at timestamptz not null default now()
);

create table hookwell.passes (
    id bigint generated always as identity primary key,
    -- events, with a source as its subject; or state, with a check.
    kind text not null,
    subject text not null,
    -- queued, running, clean, retried or failed.
    state text not null,
    scheduled boolean not null,
    dry_run boolean not null default false,
    since timestamptz,
    created_at timestamptz not null default now(),
    started_at timestamptz,
    heartbeat_at timestamptz,
    finished_at timestamptz,
    read bigint not null default 0,
    recovered bigint not null default 0,
    found bigint not null default 0,
    repaired bigint not null default 0,
    progress float8 not null default 0,
    error text
);
create index passes_by_subject on hookwell.passes (kind, subject, id);
create index passes_complete on hookwell.passes (kind, subject, id) where state in ('clean', 'retried') and not dry_run;
create index passes_unfinished on hookwell.passes (kind, subject, id) where finished_at is null;
create unique index passes_running on hookwell.passes (kind, subject) where state = 'running';

-- The user's rows that a running check has yet to meet at the provider.
create unlogged table hookwell.check_rows (
    pass bigint not null,
    id text collate "C" not null,
    columns text not null,
    primary key (pass, id)
);

create table hookwell.findings (
    id bigint generated always as identity primary key,
    check_name text not null,
    source text not null,
    object_id text not null,
    -- missing_here, different or only_here.
    kind text not null,
    -- JSON: for each column that differs, its value here and at the provider.
    differences text not null,
    last_pass bigint not null,
    repairs integer not null,
    opened_at timestamptz not null default now(),
    closed_at timestamptz
);
create unique index findings_open on hookwell.findings (check_name, object_id) where closed_at is null;
create index findings_open_by_id on hookwell.findings (id) where closed_at is null;

create table hookwell.replays (
    id bigint generated always as identity primary key,
    filter text not null,
    -- running, done or cancelled.
    state text not null default 'running',
    matched bigint not null default 0,
    tried bigint not null default 0,
    succeeded bigint not null default 0,
    created_at timestamptz not null default now(),
    finished_at timestamptz
);
create index replays_running on hookwell.replays (id) where finished_at is null;

-- The runs that a replay has yet to see tried, as they were when it counted them.
create table hookwell.replay_runs (
    replay bigint not null,
    run bigint not null,
    effect integer not null,
    started boolean not null default false,
    -- False if something else, such as another replay, had already moved the run on.
    restorable boolean not null default true,
    state hookwell.run_state not null,
    attempt_count integer not null,
    primary key (replay, started, effect, run)
);

create table hookwell.audit (
    id bigint generated always as identity primary key,
    at timestamptz not null default now(),
    actor text not null,
    action text not null,
    detail text not null,
    -- Null if the processor stopped before the action ended.
    outcome text
);

-- Requests that ingest refused, those of one kind within a second as one row.
create table hookwell.rejections (
    id bigint generated always as identity primary key,
    at timestamptz not null,
    source text,
    status smallint not null,
    cause text not null,
    peer text,
    count bigint not null
);

-- Counts for the overview, so that it never reads the large tables.
create table hookwell.tallies (
    minute timestamptz primary key,
    accepted bigint not null,
    succeeded bigint not null,
    failed bigint not null
);
