//! Finds a hook that could not be created, by a dry run of what the run will send.

use super::apply::candidate::is_served;
use super::previewer::Previewer;
use crate::cluster::{ApiError, ApplyOptions};
use crate::engine::options::DryRun;
use crate::engine::work::Launch;
use crate::manifest::{Kind, Object};
use crate::plan::Intent;
use crate::report::Failure;

/// A Pod is refused for want of what these name before it is validated, and the run may yet create that.
const POD_REFERENCES: [&str; 4] = ["serviceAccountName", "serviceAccount", "priorityClassName", "runtimeClassName"];

pub async fn run(cx: &mut Previewer<'_>, launches: &[Launch]) {
    if cx.request.options.dry_run == Some(DryRun::Client) {
        return;
    }
    let answers = cx.cluster.each(launches, |launch| send(cx, launch)).await;
    let peers: Vec<_> = launches.iter().map(|launch| launch.object.clone()).collect();
    for (index, answer) in answers.into_iter().enumerate() {
        let Some((launch, error)) = launches.get(index).zip(answer.err()) else { continue };
        let follows_a_job = peers.iter().take(index).any(|peer| peer.kind().has_pods());
        if let Some(failure) = refusal(cx, launch, &peers, &error, follows_a_job) {
            cx.report.refuse(failure);
        }
    }
}

async fn send(cx: &Previewer<'_>, launch: &Launch) -> Result<Object, ApiError> {
    let (writer, options, mut object) =
        (cx.cluster.dry_run(), ApplyOptions::forced(cx.manager()), launch.object.clone());
    match writer.create(&object, options).await {
        // A leftover that is not deleted first is applied over, which is stricter about unknown fields.
        Err(error) if error.is_already_exists() && launch.before.is_none() && !launch.is_left_alone => {
            writer.apply(&object, options).await
        }
        Err(error) if error.is_premature() && object.kind() == Kind::Pod => {
            for field in POD_REFERENCES {
                object.remove(&["spec", field]);
            }
            writer.create(&object, options).await
        }
        answer => answer,
    }
}

/// `None` if the run may have removed the cause by then.
fn refusal(
    cx: &Previewer<'_>,
    launch: &Launch,
    peers: &[Object],
    error: &ApiError,
    follows_a_job: bool,
) -> Option<Failure> {
    let (hook, has_leftover) = (cx.facts.described(&launch.object), launch.cleared.change().live.is_some());
    let follows_code = follows_a_job || cx.projection.has_run_code;
    if cx.projection.new_definitions.iter().any(|crd| crd.defines(&launch.object)) {
        None
    } else if let ApiError::UnknownKind(_) = error {
        let may_be_registered = follows_a_job && cx.facts.catalog.serving(&launch.object.id()).is_err();
        is_served(cx, &mut launch.object.clone(), peers).err().filter(|_| !may_be_registered)
    } else if error.is_premature() || error.lacks_permission() || error.is_about_dry_run() {
        None
    } else if error.is_denied() || error.is_forbidden() {
        // A quota may have room once the leftover, or the release, has gone.
        let is_sure = !follows_code && !has_leftover && cx.request.phase.intent != Intent::Remove;
        is_sure.then(|| {
            Failure::refused(format!(
                "the cluster's admission control rejects the hook {hook}: {}",
                error.explanation()
            ))
            .hint("change the manifest to meet that policy or quota, or ask an administrator of the cluster")
        })
    } else {
        let is_invalid = matches!(error.code(), Some(400 | 422)) || error.is_untypable();
        (is_invalid && !(has_leftover && error.is_already_allocated())).then(|| {
            Failure::usage(format!("the hook {hook} is invalid: {}", error.explanation())).hint("correct the manifest")
        })
    }
}
