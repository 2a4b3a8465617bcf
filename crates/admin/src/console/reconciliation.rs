//! Passes and findings.

use actix_web::web::Data;
use hookwell_ledger::browse::{FindingFilter, FindingView, PassState, PassView, Window};
use hookwell_ledger::reconcile::Subject;
use maud::html;

use super::layout::Rendered;
use super::parts::{ago, aside, badge, link, number, table, text};
use super::visit::Visit;
use crate::Operations;

pub(super) async fn page(visit: Visit, processor: Data<dyn Operations>) -> Rendered {
    let listing = visit.query.listing()?;
    let passes = visit.ledger.passes(&listing.filter, listing.window).await?;
    let findings = visit
        .ledger
        .findings(&FindingFilter::default(), Window::newest(25))
        .await?;
    let finding = |finding: &FindingView| {
        [
            html! { a href=(link("/events", [("q", &*finding.object_id)])) { code { (finding.object_id) } } (aside(Some(&finding.check))) },
            html! {
                (badge(finding.kind.as_str()))
                @for (column, sides) in finding.differences.as_object().into_iter().flatten() {
                    div.aside { (column) ": " (sides["here"].to_string()) " here, " (sides["provider"].to_string()) " at the provider" }
                }
            },
            html! { (finding.repairs) },
            ago(finding.opened_at),
        ]
    };
    let pass = |pass: &PassView| {
        [
            html! { (text(pass.source.as_ref().or(pass.check.as_ref()))) (aside(pass.dry_run.then_some("dry run"))) },
            html! { (badge(pass.state)) @if pass.state == PassState::Running { " " progress value=(pass.progress) {} } (aside(pass.error.as_ref())) },
            html! { (number(pass.read)) },
            html! { @if pass.source.is_some() { (number(pass.recovered)) " recovered" } @else { (number(pass.found)) " found, " (number(pass.repaired)) " repaired" } },
            html! { @if let Some(time) = pass.started_at { (ago(time)) } },
        ]
    };
    let content = html! {
        div.filters {
            @for subject in processor.subjects() {
                (visit.form("/reconciliation", html! {
                    input type="hidden" name=(if matches!(subject, Subject::Source(_)) { "source" } else { "check" }) value=(subject.name());
                    button { "Reconcile " (subject.name()) " now" }
                }))
            }
        }
        div #live data-refresh="2" {
            h2 { "Open findings" }
            (table(["Object", "Finding", "Repairs", "Opened"], findings.data.iter().map(finding), "No check has found a difference."))
            @if findings.next.is_some() { p.quiet { "These are the newest. " code { "hookwell findings" } " lists them all." } }
            h2 { "Passes" }
            (table(["Of", "State", "Read", "Result", "Started"], passes.data.iter().map(pass), "No pass yet. Set “reconcile” on a source to recover events that never arrive."))
            (visit.pager(passes.next.as_deref()))
        }
    };
    Ok(visit.page("Reconciliation", content))
}
