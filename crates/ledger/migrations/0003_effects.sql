-- What SQL effects record.

alter table hookwell.attempts add column row_count bigint;

-- Its runs leave markers in another database, so only a replica that can delete those may prune its keys.
alter table hookwell.effects add column has_markers boolean not null default false;
