-- The shop's own tables. `hookwell dev --init-sql` runs this at every start.
create schema if not exists shop;

create table if not exists shop.customers (
    id    text primary key,
    name  text,
    email text
);

create table if not exists shop.subscriptions (
    id       text primary key,
    customer text not null,
    status   text not null,
    access   boolean generated always as (status in ('active', 'trialing')) stored
);

-- Nothing below is unique but the row's number, on purpose: an effect that ran twice would show as two rows.
create table if not exists shop.invoices (
    number       bigint generated always as identity primary key,
    stripe_id    text   not null,
    customer     text   not null references shop.customers,
    amount_cents bigint not null,
    currency     text   not null
);

-- Emails, for a mailer to pick up.
create table if not exists shop.outbox (
    number    bigint generated always as identity primary key,
    recipient text,
    subject   text not null
);
