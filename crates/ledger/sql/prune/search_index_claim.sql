-- Changes the row if a rebuild is due, is not under way, and is open to this role. A crash resets Postgres's counts.
update hookwell.search_index set deleted = n_tup_del
from pg_stat_all_tables join pg_class on pg_class.oid = relid
where relid = 'hookwell.payloads'::regclass and pg_has_role(relowner, 'usage')
    and not exists (select from pg_stat_progress_create_index p
                    where p.datname = current_database() and p.relid = pg_class.oid)
    and (n_tup_del - case when deleted <= n_tup_del then deleted else 0 end >= greatest(n_live_tup, reltuples, $1::int8)
         or to_regclass('hookwell.payloads_by_search_ccnew') is not null
         or to_regclass('hookwell.payloads_by_search_ccold') is not null)
