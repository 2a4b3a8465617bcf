-- Search values, and the progress of erasures that effects make.

-- A key for each search value. They are in the body's row, so that they are erased and pruned with it.
-- A key is 48 bits of the value's hash, under 16 that each 262,144 events share. So new keys go to a few pages of the
-- index, however many are stored. With `fastupdate`, one batch in many would wait for the others' entries to be filed.
alter table hookwell.payloads add search int8[], alter search set statistics 0;
create index payloads_by_search on hookwell.payloads using gin (search) with (fastupdate = off) where search is not null;

-- Postgres's count of deleted bodies when that index was last built.
create table hookwell.search_index (
    deleted int8 not null default 0,
    only_row boolean primary key default true check (only_row)
);
insert into hookwell.search_index default values;

-- The newest events before one that have a value with this hash. It goes back a part at a time, until it has enough.
create function hookwell.events_with_value(hash int8, before int8, most int4) returns setof int8
language plpgsql stable set enable_seqscan = off set jit = off as $$
declare
    newest int8 := least(before, (select coalesce(max(event), 0) from hookwell.payloads)) >> 18;
    oldest int8 := (select min(event) from hookwell.payloads) >> 18;
    added int4;
begin
    for part in reverse newest .. coalesce(oldest, newest + 1) loop
        return query select event from hookwell.payloads
                     where search @> array[(part::int8 << 48) | hash] and event + 0 < before order by event + 0 desc limit most;
        get diagnostics added = row_count;
        most := most - added;
        exit when most = 0;
    end loop;
end $$;

-- How far an `erase` effect's run has come, if it needs more than one attempt.
alter table hookwell.live_runs add progress int8[];
