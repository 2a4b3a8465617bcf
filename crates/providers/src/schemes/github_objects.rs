//! Which event a GitHub delivery holds, and where each event keeps its object.

/// The header that names the event.
pub(crate) const EVENT: &str = "x-github-event";

/// The top-level field that holds what an event is about.
pub(crate) fn object_field(event: &[u8]) -> Option<&'static str> {
    object_pointer(event).strip_prefix('/')
}

/// Empty, meaning the whole payload, for events such as `push` that have no one object.
pub(crate) fn object_pointer(event: &[u8]) -> &'static str {
    match event {
        b"check_run" => "/check_run",
        b"check_suite" => "/check_suite",
        b"commit_comment"
        | b"discussion_comment"
        | b"issue_comment"
        | b"pull_request_review_comment" => "/comment",
        b"deployment" => "/deployment",
        b"deployment_status" => "/deployment_status",
        b"discussion" => "/discussion",
        b"installation" | b"installation_repositories" => "/installation",
        b"issues" => "/issue",
        b"label" => "/label",
        b"milestone" => "/milestone",
        b"organization" => "/organization",
        b"package" => "/package",
        b"pull_request" => "/pull_request",
        b"pull_request_review" => "/review",
        b"release" => "/release",
        b"repository" => "/repository",
        b"team" => "/team",
        b"workflow_job" => "/workflow_job",
        b"workflow_run" => "/workflow_run",
        _ => "",
    }
}
