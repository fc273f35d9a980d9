//! Works out what applying some objects would do, and whether it may be done.

use super::check::{self, apply_over_own};
use super::fields::{self, essence, owned, sendable};
use super::{Mode, Preparation, Write};
use crate::cluster::{ApiError, ApplyOptions, Propagation, Verb};
use crate::engine::action::{Doomed, Work, stuck_pods};
use crate::engine::guard::ownership::{self, Claim};
use crate::engine::guard::removal::{self, Cause};
use crate::engine::guard::{cascade, chart_secret, released_volume};
use crate::engine::preview::Previewer;
use crate::engine::{Change, ChangeKind, DryRun};
use crate::manifest::{Fields, Kind, Object, keys, order};
use crate::release::{Ownership, owner_of};
use crate::report::{Failure, Result};

/// An object on its way to becoming a [`Write`].
struct Candidate {
    manifest: Object,
    /// What the apply will find, if anything.
    live: Option<Object>,
    write: Write,
    is_checkable: bool,
}

/// What is kept of a dry run. The reply itself is large, and kept only for a diff or a guard.
struct Forecast {
    changes_content: bool,
    changes_owners: bool,
    after: Option<Object>,
}

pub async fn preview(cx: &mut Previewer<'_>, objects: &[Object], skip_if_exists: bool) -> Result<Vec<Write>> {
    let objects = order::in_tiers(cx.placed(objects), Object::id).concat();
    cx.read(&objects).await?;
    let mut candidates = Vec::with_capacity(objects.len());
    for manifest in &objects {
        candidates.push(candidate(cx, manifest, &objects, skip_if_exists).await?);
    }
    let forecasts = cx.cluster.each(&candidates, |candidate| dry_run(cx, candidate)).await;
    let mut writes = Vec::with_capacity(candidates.len());
    for (candidate, forecast) in candidates.into_iter().zip(forecasts) {
        writes.push(conclude(cx, candidate, forecast).await?);
    }
    Ok(writes)
}

/// A chart's `crds/`, which like Helm we only ever create. Discovery tells which are there, even to a
/// user who may not read CRDs.
pub async fn preview_crds(cx: &mut Previewer<'_>) -> Result<Work> {
    let missing = cx.request.plan.bundle.crds.iter().filter(|crd| !cx.cluster.catalog().serves_kind_of(crd));
    let mut writes = Vec::new();
    for crd in cx.placed(missing) {
        cx.need(Verb::Patch, &crd.id());
        cx.need(Verb::Create, &crd.id());
        let versions = cx.options.dry_run.map(|_| (None, crd.clone()));
        cx.summary.changes.push(Change { id: crd.id(), kind: ChangeKind::Create, validated: false, versions });
        writes.push(Write { mode: Mode::ApplyIfAbsent, ..Write::new(sendable(&crd)?) });
        cx.new_definitions.push(crd);
    }
    Ok(if writes.is_empty() { Work::Skip("already installed".into()) } else { Work::Apply(writes) })
}

/// For `recreate`, whose deletes would otherwise hide whose objects they were.
pub fn check_owners(cx: &mut Previewer<'_>, objects: &[Object]) {
    for live in objects.iter().filter_map(|object| cx.live(&object.id()).cloned()).collect::<Vec<_>>() {
        ownership::claim(cx, &live);
    }
}

async fn candidate(
    cx: &mut Previewer<'_>,
    manifest: &Object,
    peers: &[Object],
    skip_if_exists: bool,
) -> Result<Candidate> {
    let (id, mut write) = (manifest.id(), Write::new(sendable(manifest)?));
    if manifest.has_generated_name() {
        return Err(Failure::usage(format!(
            "{} has only a `generateName`, so it could never be found again",
            described(cx, manifest)
        ))
        .hint("give it a name, or make it a hook or a `run-job` step"));
    }
    cx.store().stamp(&mut write.object, cx.release);
    let live = cx.live(&id).filter(|live| !live.is_terminating()).cloned();
    if let Some(terminating) = cx.live(&id).filter(|live| live.is_terminating()).cloned() {
        check_terminating(cx, &terminating);
    }
    if skip_if_exists {
        write.mode = if cx.will_exist(&id) { Mode::Skip } else { Mode::ApplyIfAbsent };
    }
    write.force = cx.options.force_conflicts;
    let mut is_checkable =
        write.mode != Mode::Skip && !cx.is_unreadable(&id) && cx.options.dry_run != Some(DryRun::Client);
    if let Some(live) = live.as_ref().filter(|_| write.mode != Mode::Skip) {
        let claim = ownership::claim(cx, live);
        is_checkable &= claim != Claim::Refused;
        write.force |= claim == Claim::Adopted;
        chart_secret::check_change(cx, live, &write.object).await?;
        if live.kind() == Kind::PersistentVolume && live.label(keys::PROTECTED).is_some() {
            // Only --unprotect undoes protect-volume, whatever the manifest says.
            write.object.set(&["spec", "persistentVolumeReclaimPolicy"], "Retain");
        }
        write
            .preparations
            .extend((claim == Claim::Adopted && owner_of(live).is_some()).then_some(Preparation::Unstamp));
        write.preparations.extend(fields::folded(live, cx.store().manager()).map(|_| Preparation::Fold(live.clone())));
        write.preparations.extend(strategy_switch(&write.object, live));
    }
    if write.mode != Mode::Skip {
        is_checkable &= is_served(cx, &mut write.object, peers)?;
        autoscaling(cx, &mut write, live.as_ref(), peers).await?;
        let rebinds = released_volume::check(cx, manifest).await?;
        write.preparations.extend(rebinds.into_iter().map(|(claim, volume)| Preparation::Rebind { claim, volume }));
    }
    Ok(Candidate { manifest: manifest.clone(), live, write, is_checkable })
}

/// An apply waits for a deleted object to go. A claim that is still in use never would.
fn check_terminating(cx: &mut Previewer<'_>, live: &Object) {
    let is_mounted =
        |other: &Object| !other.is_terminating() && cx.live(&other.id()).is_some() && cascade::mounts(other, live);
    if live.kind() == Kind::PersistentVolumeClaim && cx.existing().any(is_mounted) {
        let failure = Failure::refused(format!(
            "{} was deleted, and lives only as long as the pods that use it",
            cx.shown(&live.id())
        ));
        cx.refuse(failure.hint(format!("`{}` can save its volume", cx.release.command("doctor"))));
    }
}

/// False for a kind that may be served by the time it is applied.
fn is_served(cx: &Previewer<'_>, object: &mut Object, peers: &[Object]) -> Result<bool> {
    let catalog = cx.cluster.catalog();
    let Err(unknown) = catalog.exact(object) else { return Ok(true) };
    if cx.new_definitions.iter().chain(peers).any(|crd| crd.defines(object)) {
        return Ok(false);
    }
    match catalog.serving(&object.id()) {
        Ok(served) if cx.request.rolled_back_to.is_some() => {
            object.set(&["apiVersion"], served.api_version());
            Ok(true)
        }
        Ok(served) => Err(Failure::usage(format!("{}: {unknown}", described(cx, object)))
            .hint(format!("it serves {}", served.api_version()))),
        // An operator that an earlier step starts may register its own kinds.
        Err(_)
            if cx.is_disturbed
                || cx.applied.values().any(|earlier| earlier.kind().has_pods()) && object.group().contains('.') =>
        {
            Ok(false)
        }
        Err(_) => Err(unknown.during(described(cx, object))),
    }
}

fn strategy_switch(wanted: &Object, live: &Object) -> Option<Preparation> {
    let field = if wanted.kind() == Kind::Deployment { "strategy" } else { "updateStrategy" };
    let to =
        wanted.at("spec")[field].filled("type").filter(|to| *to != "RollingUpdate" && wanted.kind().is_workload())?;
    live.at("spec")[field]["rollingUpdate"]
        .is_object()
        .then(|| Preparation::SwitchStrategy { field, to: to.to_owned() })
}

async fn autoscaling(cx: &mut Previewer<'_>, write: &mut Write, live: Option<&Object>, peers: &[Object]) -> Result<()> {
    let object = &write.object;
    if !matches!(object.kind(), Kind::Deployment | Kind::StatefulSet | Kind::ReplicaSet) {
        return Ok(());
    }
    let owns_count = |live: &Object| {
        let mut fields =
            ["Apply", "Update"].into_iter().flat_map(|operation| owned(live, cx.store().manager(), operation));
        fields.any(|fields| fields["f:spec"].get("f:replicas").is_some())
    };
    let (sets_count, gives_up_count) = (object.int("spec.replicas").is_some(), live.is_some_and(owns_count));
    let scales_it = |other: &Object| {
        let target = other.at("spec.scaleTargetRef");
        target.text("name") == object.name()
            && target.filled("kind").is_none_or(|kind| kind == object.kind_name())
            && other.namespace() == object.namespace()
    };
    let listed =
        if live.is_some() { cx.list_kind(Kind::HorizontalPodAutoscaler, object.namespace()).await? } else { None };
    let planned = peers
        .iter()
        .chain(&cx.request.plan.bundle.objects)
        .filter(|other| other.kind() == Kind::HorizontalPodAutoscaler || other.kind() == Kind::Other);
    match planned.chain(listed.iter().flatten()).find(|other| scales_it(other)).map(|scaler| scaler.id().short()) {
        Some(scaler) if sets_count => {
            cx.events
                .warn(format!("{} sets `replicas`, though {scaler} scales it; drop the field", cx.shown(&object.id())));
        }
        Some(_) if gives_up_count => write.preparations.push(Preparation::HandOverReplicas),
        _ => {}
    }
    Ok(())
}

/// `None` where the server was not asked.
async fn dry_run(cx: &Previewer<'_>, candidate: &Candidate) -> Option<Result<Forecast, ApiError>> {
    let Candidate { write, is_checkable: true, .. } = candidate else { return None };
    let options = ApplyOptions { manager: cx.store().manager(), force: write.force, dry_run: true };
    Some(apply_over_own(cx.cluster, &write.object, options).await.map(|after| forecast(cx, candidate, after)))
}

/// Completes `after` with what the write's preparations will do, which a dry run cannot.
fn forecast(cx: &Previewer<'_>, candidate: &Candidate, mut after: Object) -> Forecast {
    let Candidate { live, write, manifest, .. } = candidate;
    let manager = cx.store().manager();
    for preparation in &write.preparations {
        match (preparation, live) {
            (Preparation::Fold(_), _) => drop_removed(cx, &mut after, &write.object),
            (Preparation::HandOverReplicas, Some(live)) => after.set(&["spec", "replicas"], live.int("spec.replicas")),
            _ => {}
        }
    }
    let changes_owners =
        live.as_ref().is_none_or(|live| !owned(live, manager, "Apply").eq(owned(&after, manager, "Apply")));
    after.remove(&["metadata", "managedFields"]);
    let after = essence(&after);
    let changes_content = live.as_ref().is_none_or(|live| essence(live) != after);
    let is_wanted =
        cx.options.dry_run.is_some() || live.is_some() && manifest.kind().is_workload() && has_state(manifest);
    Forecast { changes_content, changes_owners, after: is_wanted.then_some(after) }
}

fn has_state(workload: &Object) -> bool {
    workload.kind() == Kind::StatefulSet || crate::manifest::needs::claims(workload).next().is_some()
}

fn drop_removed(cx: &Previewer<'_>, after: &mut Object, wanted: &Object) {
    if let Some(Ok(old)) = cx.recorded.get(&wanted.id()).map(sendable) {
        fields::drop_removed(after.edit(), old.json(), wanted.json());
    }
}

/// A forecast made here, for when the server gives none.
fn guess(cx: &Previewer<'_>, candidate: &Candidate) -> Forecast {
    let mut after = candidate.live.clone().unwrap_or_else(|| candidate.write.object.clone());
    fields::overlay(after.edit(), candidate.write.object.json());
    drop_removed(cx, &mut after, &candidate.write.object);
    Forecast { changes_owners: true, ..forecast(cx, candidate, after) }
}

async fn conclude(
    cx: &mut Previewer<'_>,
    mut candidate: Candidate,
    answer: Option<Result<Forecast, ApiError>>,
) -> Result<Write> {
    let id = candidate.manifest.id();
    if candidate.write.mode == Mode::Skip {
        // A skipped object is the release's only if the release made it.
        if cx.live(&id).is_some_and(|live| cx.ownership(live) == Ownership::Ours) && !cx.recorded.contains_key(&id) {
            cx.applied.insert(id, candidate.manifest);
        }
        return Ok(candidate.write);
    }
    // The server judged it against an object that an earlier step deletes.
    let is_stale = candidate.live.is_none() && (cx.removed.contains(&id) || cx.live(&id).is_some());
    let validated = matches!(answer, Some(Ok(_))) && !is_stale;
    let forecast = match answer {
        Some(Ok(forecast)) if !is_stale => forecast,
        Some(Err(error)) => {
            explain(cx, &mut candidate, error, is_stale).await?;
            guess(cx, &candidate)
        }
        _ => guess(cx, &candidate),
    };
    let Candidate { manifest, live, mut write, .. } = candidate;
    let kind = match &live {
        None => ChangeKind::Create,
        Some(_) if forecast.changes_content => ChangeKind::Update,
        Some(_) => ChangeKind::Unchanged,
    };
    if let Some((live, after)) = live.as_ref().zip(forecast.after.as_ref()).filter(|_| write.replaces.is_none()) {
        let replaces_pods = live.at("spec.template") != after.at("spec.template");
        cascade::of_change(cx, live, after, after.int("spec.replicas"), replaces_pods).await?;
        write.stuck_pods = stuck_pods::preview(cx, live, replaces_pods).await?;
    }
    let is_touched = cx.is_disturbed || cx.applied.contains_key(&id) || cx.touched.contains(&id);
    if kind == ChangeKind::Unchanged && !forecast.changes_owners && write.preparations.is_empty() && !is_touched {
        write.mode = Mode::Unchanged;
    }
    if !validated {
        [Verb::Get, Verb::Patch]
            .into_iter()
            .chain(live.is_none().then_some(Verb::Create))
            .for_each(|verb| cx.need(verb, &id));
    }
    if kind != ChangeKind::Unchanged && manifest.kind() == Kind::CustomResourceDefinition {
        cx.new_definitions.push(manifest.clone());
    }
    if id == Kind::Namespace.global(&cx.release.namespace) {
        cx.own_namespace.get_or_insert_with(|| write.clone());
    }
    let versions = cx.options.dry_run.and(forecast.after).map(|after| (live.as_ref().map(essence), after));
    cx.summary.changes.push(Change { id: id.clone(), kind, validated, versions });
    cx.applied.insert(id, manifest);
    Ok(write)
}

/// Turns the server's refusal into ours, unless the run itself will remove its cause.
async fn explain(cx: &mut Previewer<'_>, candidate: &mut Candidate, error: ApiError, is_stale: bool) -> Result<()> {
    let Candidate { manifest, live, write, .. } = candidate;
    let (what, reason) = (described(cx, manifest), check::reason(&error));
    let conflicts = check::conflicts(&error);
    let immutable = live.as_ref().map(|live| check::immutable_fields(&error, &write.object, live)).unwrap_or_default();
    let is_switching = write.preparations.iter().any(|step| matches!(step, Preparation::SwitchStrategy { .. }))
        && error.says("rollingUpdate");
    let lacks_right = error.is_forbidden() && error.says("cannot ") && error.says(" resource ");
    let namespace = manifest.namespace().filter(|_| error.is_not_found() && error.says("namespaces \""));
    let is_coming = |namespace: &str| {
        let id = Kind::Namespace.global(namespace);
        namespace == cx.release.namespace || cx.is_disturbed || cx.will_exist(&id)
    };
    if let Some(namespace) = namespace.filter(|namespace| !is_coming(namespace)) {
        cx.refuse(
            Failure::refused(format!("the namespace {namespace} does not exist"))
                .hint("create it, or apply it in an earlier step"),
        );
    } else if check::is_premature(&error)
        || is_switching
        || lacks_right
        || cx.new_definitions.iter().any(|crd| crd.defines(manifest))
    {
        // Shown as not validated. A missing right is reported with the others.
    } else if error.is_untypable() && cx.request.draft.store.is_helm() {
        cx.events
            .warn(format!("{what} cannot be applied server-side ({reason}), so it is sent as Helm 3 would send it"));
        write.mode = Mode::ClientSide(cx.recorded.get(&manifest.id()).map(sendable).transpose()?);
    } else if error.is_untypable() {
        let hint = if reason.contains("expected string") {
            "put quotes around the value: YAML reads no, on and 010 as other things"
        } else {
            "correct that field; `kubectl explain` lists the right ones"
        };
        cx.refuse(Failure::usage(format!("{what} is invalid: {reason}")).hint(hint));
    } else if is_stale {
    } else if !conflicts.is_empty() {
        let fields = conflicts.iter().map(|(field, manager)| format!("{field} is set by {manager}"));
        cx.refuse(
            Failure::refused(format!("{what} was changed by someone else, and this would undo that: a conflict"))
                .details(fields)
                .hint("put their change in the manifest, or overrule it with --force-conflicts"),
        );
    } else if !immutable.is_empty() {
        write.replaces = replace(cx, manifest, &immutable.join(", ")).await?;
    } else if error.says("denied") || error.is_forbidden() {
        if !cx.is_disturbed {
            cx.refuse(Failure::refused(format!("the cluster does not admit {what}: {reason}")));
        }
    } else if matches!(error.code(), Some(400 | 413 | 415 | 422)) {
        cx.refuse(Failure::usage(format!("{what} is invalid: {reason}")).hint("correct the manifest"));
    } else {
        return Err(error.during(format!("cannot check {what}")));
    }
    Ok(())
}

/// Deletes and creates an object whose `fields` cannot be changed, if the user allows it.
async fn replace(cx: &mut Previewer<'_>, manifest: &Object, fields: &str) -> Result<Option<Doomed>> {
    let id = manifest.id();
    let refusal = Failure::refused(format!(
        "{} has an immutable field that this would change: {fields}",
        described(cx, manifest)
    ));
    let is_set = manifest.kind() == Kind::StatefulSet;
    if !cx.options.replace_immutable || manifest.kind().is_data() {
        let leaves = if is_set { ", leaving its pods and claims" } else { "" };
        let hint =
            format!("undo that change, or pass --replace-immutable to delete the object and create it again{leaves}");
        cx.refuse(refusal.hint(if manifest.kind().is_data() { "undo that change".into() } else { hint }));
        return Ok(None);
    }
    if is_set && cx.live(&id).is_some_and(|live| !live.is_kept()) {
        let doomed = Doomed { propagation: Propagation::Orphan, ..Doomed::new(id.clone(), cx.live(&id).cloned()) };
        cx.need(Verb::Delete, &id);
        cx.list_removal(
            &id,
            false,
            Some(format!("created again, as {fields} cannot be changed; its pods and claims stay")),
        );
        return Ok(Some(doomed));
    }
    let doomed =
        removal::condemn(cx, vec![manifest.clone()], Cause::Named).await?.into_iter().find(|doomed| doomed.id == id);
    if doomed.is_none() {
        cx.refuse(refusal.hint("undo that change: the object may not be deleted"));
    }
    Ok(doomed)
}

/// `service/db (service.yaml:1)`.
fn described(cx: &Previewer<'_>, object: &Object) -> String {
    let origin = object.origin.as_ref().map(|origin| format!(" ({origin})")).unwrap_or_default();
    format!("{}{origin}", cx.shown(&object.id()))
}
