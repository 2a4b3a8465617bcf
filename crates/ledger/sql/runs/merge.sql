-- Takes out runs that have yet to be tried, and points each one's events at the run that has its key.
with removed as (
    delete from hookwell.live_runs where id = any($1) and attempt_count = 0 and state in ('received', 'waiting')
    returning id, event, effect, ($2::int8[])[array_position($1::int8[], id)] as holder
), relinked as (
    update hookwell.run_links l set run = (select holder from removed where id = l.run)
    -- Found first and then updated by their place in the table, so that Postgres 15 uses the index on `run`.
    where ctid = any(array(select ctid from hookwell.run_links where run = any(array(select id from removed)) order by run))
), notes as (
    insert into hookwell.key_notes (run, generation, merged) select id, 0, true from removed
    on conflict (run) do update set merged = true
)
insert into hookwell.run_links (event, run, effect) select event, holder, effect from removed
on conflict do nothing
