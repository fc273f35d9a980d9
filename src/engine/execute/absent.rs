//! `require-absent`: stops the run while something still exists.

use crate::engine::context::StepContext;
use crate::engine::queries::find_all;
use crate::plan::Targets;
use crate::report::{Failure, Result, count};

const MAX_LISTED: usize = 50;

pub async fn run(run: &StepContext<'_>, targets: &Targets) -> Result<()> {
    if targets.queries.iter().any(|query| run.cluster.catalog().named(&query.resource.kind).is_err()) {
        // An earlier step may have brought the kind.
        run.cluster.discover().await?;
    }
    let found = find_all(&run.cluster, targets).await?;
    if found.is_empty() {
        return Ok(());
    }
    Err(Failure::failed(format!("{} must be deleted before this phase can continue", count(found.len(), "object")))
        .details(found.iter().take(MAX_LISTED).map(|object| run.shown(&object.id())))
        .hint("remove them, then run again"))
}
