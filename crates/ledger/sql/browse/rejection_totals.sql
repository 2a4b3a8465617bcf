-- A row with the status 200 is no refusal, but a secret that a handshake brought.
with totals as (
    select source, status, sum(count)::int8 as count, max(at) as at, max(id) as newest
    from hookwell.rejections where at > now() - make_interval(hours => $1) and status <> 200
    group by source, status order by 3 desc limit 20
)
select source, status, count, at, (select cause from hookwell.rejections where id = newest) as cause, null::text as peer
from totals order by count desc
