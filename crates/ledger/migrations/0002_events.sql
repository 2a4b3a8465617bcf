-- What tells events apart, erasures that wait, and console sessions.

-- Digests. Events with one id and different variants are different events; those with one content are one event.
alter table hookwell.events add variant text collate "C", add content text collate "C";
create unique index events_by_content on hookwell.events (source, content) where content is not null;

-- For an event that carries one property of its object: the row of `objects` that has that property's newest version.
alter table hookwell.runs add property_hash bytea;

alter table hookwell.sources add had_live_event boolean not null default false;

-- The connected accounts that a Stripe source's webhooks have named. Only Stripe's events have a `livemode`.
create table hookwell.accounts (
    source text not null,
    account text not null,
    primary key (source, account)
);

with seen as (
    select source, account, bool_or(livemode) as live from hookwell.events where livemode is not null group by 1, 2
), accounts as (
    insert into hookwell.accounts select source, account from seen where account is not null
)
update hookwell.sources set had_live_event = true where name in (select source from seen where live);

-- Deliveries that intake has begun on alone, after their message came back several times.
create table hookwell.intake_tries (
    delivery bigint primary key,
    tries integer not null
);

-- Events that are to be erased once their runs have ended.
create table hookwell.erasures_due (event bigint primary key);

-- Console sessions that were ended early, by the time at which each would have expired.
create table hookwell.ended_sessions (expires_at timestamptz primary key);
