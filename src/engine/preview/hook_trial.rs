//! Finds a hook that could not be created, by a dry run of what the run will send.

use super::apply::candidate::is_served;
use super::previewer::Previewer;
use crate::cluster::{ApiError, ApplyOptions};
use crate::engine::options::DryRun;
use crate::engine::work::Launch;
use crate::manifest::{Fields, Kind, Object, ObjectId};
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
    for (index, (launch, answer)) in launches.iter().zip(answers).enumerate() {
        let follows_a_job = peers.iter().take(index).any(|peer| peer.kind().has_pods());
        let failure = match answer {
            Err(error) => refusal(cx, launch, &peers, &error, follows_a_job),
            Ok(_) if follows_a_job || cx.projection.has_run_code => None,
            Ok(_) => absent_reference(cx, &launch.object, &peers).await.map(|absent| {
                let hook = cx.facts.described(&launch.object);
                Failure::refused(format!("the hook {hook} needs {}, which will not exist", absent.short()))
                    .hint("create it, or make it a hook that runs earlier")
            }),
        };
        if let Some(failure) = failure {
            cx.report.refuse(failure);
        }
    }
}

/// The API server admits no pod without its ServiceAccount and its PriorityClass.
async fn absent_reference(cx: &Previewer<'_>, hook: &Object, peers: &[Object]) -> Option<ObjectId> {
    // An operator may make them for a custom resource.
    let is_foreseeable = || !cx.projection.applied().values().any(Object::is_custom);
    let pod = Some(hook.at("spec")).filter(|_| hook.kind() == Kind::Pod && is_foreseeable())?;
    let named = |field| Some(pod.text(field)).filter(|name| !["", "default"].contains(name));
    let account = named("serviceAccountName").map(|name| ObjectId::new("", "ServiceAccount", hook.namespace(), name));
    let class = named("priorityClassName").map(|name| ObjectId::new("scheduling.k8s.io", "PriorityClass", None, name));
    for id in account.into_iter().chain(class) {
        let is_made =
            cx.will_exist(&id) || cx.projection.hooks_left().contains_key(&id) || peers.iter().any(|it| it.id() == id);
        if !is_made && cx.cluster.get(&id).await.is_ok_and(|found| found.is_none()) {
            return Some(id);
        }
    }
    None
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
