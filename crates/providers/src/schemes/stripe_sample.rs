//! Stripe's sample events: one customer, paying 49.00 USD a month.

use jiff::Timestamp;
use serde_json::{Value, json};

use crate::Sample;

const AMOUNT: i64 = 4900;
const CUSTOMER: &str = "cus_sample";
const EMAIL: &str = "customer@example.com";
const MONTH: i64 = 30 * 24 * 3600;

pub(crate) fn event(event_type: &str, id: &str, time: Timestamp) -> Sample {
    let now = time.as_second();
    let (kind, verb) = event_type.rsplit_once('.').unwrap_or((event_type, ""));
    let mut object = match kind {
        "invoice" => invoice(verb, id, now),
        "customer.subscription" => subscription(verb, id, now),
        "payment_intent" => payment_intent(verb, id),
        "checkout.session" => checkout_session(verb, id),
        "customer" => json!({ "id": format!("cus_{id}"), "object": "customer", "email": EMAIL }),
        _ => {
            let noun = kind.rsplit('.').next().unwrap_or(kind);
            json!({ "id": format!("{noun}_{id}"), "object": noun, "amount": AMOUNT })
        }
    };
    if kind != "customer" {
        object["customer"] = json!(CUSTOMER);
    }
    object["currency"] = json!("usd");
    object["created"] = json!(now);
    object["livemode"] = json!(false);
    object["metadata"] = json!({});
    let event_id = format!("evt_{id}");
    let body = json!({
        "id": event_id,
        "object": "event",
        "api_version": "2025-09-30.clover",
        "created": now,
        "data": { "object": object },
        "livemode": false,
        "pending_webhooks": 1,
        "request": { "id": null, "idempotency_key": null },
        "type": event_type,
    });
    Sample::json(event_id, &body)
}

fn invoice(verb: &str, id: &str, now: i64) -> Value {
    let (status, paid) = match verb {
        "paid" | "payment_succeeded" => ("paid", AMOUNT),
        "created" | "upcoming" | "deleted" => ("draft", 0),
        "voided" => ("void", 0),
        _ => ("open", 0),
    };
    json!({
        "id": format!("in_{id}"),
        "object": "invoice",
        "amount_due": AMOUNT,
        "amount_paid": paid,
        "amount_remaining": AMOUNT - paid,
        "billing_reason": "subscription_cycle",
        "customer_email": EMAIL,
        "lines": { "object": "list", "has_more": false, "data": [{
            "id": format!("il_{id}"),
            "object": "line_item",
            "amount": AMOUNT,
            "description": "Pro plan, monthly",
            "period": { "start": now, "end": now + MONTH },
            "quantity": 1,
        }] },
        "number": format!("SAMPLE-{id}"),
        "parent": {
            "type": "subscription_details",
            "subscription_details": { "subscription": format!("sub_{id}") },
        },
        "status": status,
        "total": AMOUNT,
    })
}

fn subscription(verb: &str, id: &str, now: i64) -> Value {
    let status = match verb {
        "deleted" => "canceled",
        "paused" => "paused",
        "trial_will_end" => "trialing",
        _ => "active",
    };
    json!({
        "id": format!("sub_{id}"),
        "object": "subscription",
        "cancel_at_period_end": false,
        "canceled_at": (verb == "deleted").then_some(now),
        "items": { "object": "list", "has_more": false, "data": [{
            "id": format!("si_{id}"),
            "object": "subscription_item",
            "current_period_start": now,
            "current_period_end": now + MONTH,
            "price": {
                "id": "price_sample",
                "object": "price",
                "lookup_key": "pro_monthly",
                "product": "prod_sample",
                "recurring": { "interval": "month", "interval_count": 1 },
                "unit_amount": AMOUNT,
            },
            "quantity": 1,
        }] },
        "latest_invoice": format!("in_{id}"),
        "status": status,
    })
}

fn payment_intent(verb: &str, id: &str) -> Value {
    let status = match verb {
        "succeeded" | "canceled" | "processing" | "requires_action" => verb,
        _ => "requires_payment_method",
    };
    json!({
        "id": format!("pi_{id}"),
        "object": "payment_intent",
        "amount": AMOUNT,
        "amount_received": if verb == "succeeded" { AMOUNT } else { 0 },
        "description": "Pro plan, monthly",
        "latest_charge": format!("ch_{id}"),
        "payment_method": format!("pm_{id}"),
        "receipt_email": EMAIL,
        "status": status,
    })
}

fn checkout_session(verb: &str, id: &str) -> Value {
    let paid = matches!(verb, "completed" | "async_payment_succeeded");
    json!({
        "id": format!("cs_test_{id}"),
        "object": "checkout.session",
        "amount_subtotal": AMOUNT,
        "amount_total": AMOUNT,
        "client_reference_id": format!("order_{id}"),
        "customer_details": { "email": EMAIL },
        "mode": "payment",
        "payment_intent": format!("pi_{id}"),
        "payment_status": if paid { "paid" } else { "unpaid" },
        "status": if verb == "expired" { "expired" } else { "complete" },
        "subscription": null,
    })
}
