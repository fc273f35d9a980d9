//! A plan that names its clusters runs against no other.

use crate::cluster::Settings;
use crate::plan::Bundle;
use crate::report::{Failure, Result};

pub fn check(bundle: &Bundle, settings: &Settings) -> Result<()> {
    let allowed = bundle.written.as_ref().map_or(&[][..], |written| &written.clusters);
    let endpoint = &settings.endpoint;
    let normal = |url: &str| url.trim_end_matches('/').trim_end_matches(":443").to_lowercase();
    // A context's name says nothing once a flag has pointed it at another server.
    let matches = |entry: &String| {
        *entry == endpoint.context && !settings.is_redirected || normal(entry) == normal(&endpoint.server)
    };
    if allowed.is_empty() || allowed.iter().any(matches) {
        return Ok(());
    }
    Err(Failure::refused(format!(
        "the plan may run only against {}, and this is the context {} ({})",
        allowed.join(", "),
        endpoint.context,
        endpoint.server
    ))
    .hint("choose one of them with --context, or add this one to the plan's `clusters`"))
}
