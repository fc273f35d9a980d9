//! What a rotation changes beside its key: a chart's revision, the copies of the value, and the workloads that read it.

use itertools::Itertools;

use super::previewer::Previewer;
use super::{rollout, wait};
use crate::cluster::ApiVerb;
use crate::engine::work::{Course, Rotate, Work};
use crate::guard::{Change, Cleared, Operation};
use crate::manifest::{Fields, Kind, Object, needs};
use crate::plan::{Awaited, Exec, Intent, Query, ReleaseId, ResourceRef, Rotation, Targets, Wait};
use crate::release::{History, Membership, Password, StatusCode, owner_of};
use crate::report::{Failure, Result, abridge};

pub async fn resolve(cx: &mut Previewer<'_>, rotation: &Rotation, command: &Exec) -> Result<Course> {
    let Some(cleared) = clear_rotation(cx, rotation).await? else { return Ok(Course::Run(Vec::new())) };
    let (password, mut copies) = (charts_password(cx, rotation)?, Vec::new());
    for (id, key) in password.iter().flat_map(|password| &password.copies) {
        cx.read(&[Object::stub(id)]).await?;
        // A hook's Secret is made anew when the hook runs.
        let Some(live) = cx.live(id).cloned() else { continue };
        cx.need(ApiVerb::Patch, id);
        cx.report.remark(format!("`{key}` of {} repeats that value, and changes with it", cx.shown(id)));
        let change = Change { id: id.clone(), live: Some(live), operation: Operation::Rotate { key: key.clone() } };
        copies.extend(cx.clear(change).await?.map(|cleared| (cleared, key.clone())));
    }
    let (command, is_recorded) = (command.clone(), password.is_some());
    let rotate = Rotate { cleared, rotation: rotation.clone(), command, is_recorded, copies };
    let restart = if rotation.restarts { restart(cx, &rotate).await? } else { Vec::new() };
    Ok(Course::Run([Work::Rotate(Box::new(rotate))].into_iter().chain(restart).collect()))
}

async fn clear_rotation(cx: &mut Previewer<'_>, rotation: &Rotation) -> Result<Option<Cleared>> {
    let Rotation { secret, key, .. } = rotation;
    cx.read(&[Object::stub(secret)]).await?;
    [ApiVerb::Get, ApiVerb::Patch].into_iter().for_each(|verb| cx.need(verb, secret));
    let (live, shown) = (cx.live(secret).cloned(), cx.shown(secret));
    let may_come = cx.projection.has_run_code
        || cx.snapshot.is_unreadable(secret)
        || cx.report.summary.changes.iter().any(|change| change.id == *secret);
    if !may_come && live.as_ref().is_none_or(|live| live.at("data").get(key).is_none()) {
        cx.report.refuse(
            Failure::refused(format!("{shown} has no key `{key}` to rotate"))
                .hint("create the key first, for example with a `create-credentials` step"),
        );
    }
    cx.report.remark(format!(
        "`{key}` of {shown} gets a new value, and the present one is kept as `{}`",
        rotation.previous_key()
    ));
    cx.clear(Change { id: secret.clone(), live, operation: Operation::Rotate { key: key.clone() } }).await
}

/// `None` unless a chart sets the key.
fn charts_password(cx: &mut Previewer<'_>, Rotation { secret, key, .. }: &Rotation) -> Result<Option<Password>> {
    let (request, subject) = (cx.request, format!("`{key}` of {}", cx.shown(secret)));
    let version = Some(&request.draft).filter(|version| version.spec.source.chart.is_some());
    let Some(password) = version.map(|version| version.password(secret, key)).transpose()?.flatten() else {
        return Ok(None);
    };
    let holders: Vec<_> = password.holders.iter().map(|id| cx.shown(id)).collect();
    let obstacle = if request.phase.intent != Intent::Operate {
        Some(("this phase adds a revision itself".to_owned(), "rotate it in a phase of its own"))
    } else if let Some(latest) = request.history.latest().filter(|latest| latest.code != StatusCode::Deployed) {
        Some((format!("revision {} is {}", latest.revision, latest.code), "first update the release, or roll it back"))
    } else if !holders.is_empty() {
        Some((
            format!("the chart writes it into {} too", abridge(&holders, 3)),
            "have the chart read it from the Secret",
        ))
    } else {
        None
    };
    if let Some((reason, hint)) = obstacle {
        cx.report.refuse(Failure::refused(format!("cannot rotate {subject}: {reason}")).hint(hint));
    }
    let reads_it_back = || request.draft.chart_files().any(|(_, text)| text.contains("lookup"));
    match &password.value {
        Some(name) => cx.report.remark(format!(
            "a new revision holds it as the value {name}; `helm upgrade` keeps it only if it reuses the values"
        )),
        None if reads_it_back() => cx.report.remark("a new revision holds it".into()),
        None => cx.report.warn(format!(
            "no value gives {subject}, and the chart does not read it back: `helm upgrade` would replace it"
        )),
    }
    Ok(Some(password))
}

/// Restarts the workloads of the release and of its stack that read the value at start, and waits for them.
async fn restart(cx: &mut Previewer<'_>, rotate: &Rotate) -> Result<Vec<Work>> {
    let (mut readers, mut keys) = (Vec::new(), vec![(rotate.cleared.id(), &rotate.rotation.key)]);
    keys.extend(rotate.copies.iter().map(|(cleared, key)| (cleared.id(), key)));
    for namespace in keys.iter().map(|(secret, _)| secret.namespace.as_deref()).unique() {
        for kind in [Kind::Deployment, Kind::StatefulSet, Kind::DaemonSet] {
            let listed = cx.cluster.list_kind(kind, namespace).await;
            let listed = listed.map_err(|error| error.during("cannot find the workloads that read the key"))?;
            let reads =
                |workload: &Object| keys.iter().any(|(secret, key)| needs::reads_at_start(workload, secret, key));
            readers.extend(listed.into_iter().filter(reads));
        }
    }
    let mut queries = Vec::new();
    for reader in readers {
        let (id, owner) = (reader.id(), owner_of(&reader));
        if cx.scene().holds(&reader) || is_in_our_stack(cx, owner.as_ref()).await? {
            cx.report.remark(format!("{} reads it at start, and is restarted", cx.shown(&id)));
            let resource =
                ResourceRef { kind: format!("{}.{}", id.kind.to_lowercase(), id.group), name: Some(id.name.clone()) };
            queries.push(Query { resource, selector: None, namespace: id.namespace.clone() });
        } else {
            let shown = cx.shown(&id);
            cx.report.warn(format!(
                "{shown} reads it too, and is of neither this release nor its stack: restart it yourself"
            ));
        }
    }
    let (targets, mut works) = (Targets { objects: Vec::new(), queries }, Vec::new());
    let restart = rollout::preview(cx, &targets, None).await?;
    for course in [restart, wait::resolve(cx, &Wait::new(targets, Awaited::Ready))?] {
        if let Course::Run(more) = course {
            works.extend(more);
        }
    }
    Ok(works)
}

async fn is_in_our_stack(cx: &Previewer<'_>, release: Option<&ReleaseId>) -> Result<bool> {
    let Some((release, ours)) = release.zip(Membership::of(&cx.request.history)) else { return Ok(false) };
    let theirs = Membership::of(&History::load(cx.cluster, release).await?);
    Ok(theirs.is_some_and(|theirs| theirs.is_of_stack(&ours) && theirs.environment == ours.environment))
}
