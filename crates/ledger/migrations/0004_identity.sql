-- What tells this ledger from another.
create table hookwell.identity (
    id uuid not null default gen_random_uuid(),
    only_row boolean primary key default true check (only_row)
);
insert into hookwell.identity default values;
