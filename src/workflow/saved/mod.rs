//! Review, then apply: a preview is saved with its rendered input, and later run only if it still holds.

mod file;

use std::collections::BTreeMap;

use serde_json::Value;

pub(super) use file::write;
pub use file::{Saved, SavedPreview};

use self::file::{ClusterIdentity, Input, Outcome, Standing, Store};
use super::{Attempt, Workflow};
use crate::engine::{DryRun, Events, Options, Preview, Request};
use crate::guard::{GUARDS, flags};
use crate::manifest::{Fields, Kind, Object, ObjectId};
use crate::plan::{Derivation, Intent};
use crate::release::{History, StoreKind, digest};
use crate::report::{Failure, Result, abridge};
use crate::source::{Loaded, hide_decrypted_of, hide_live_decrypted};

impl Workflow<'_> {
    /// `preview` is a server-side dry run of `phase` on `loaded`, with the user's own `options`.
    pub(super) async fn save(
        self,
        preview: &Preview,
        phase: &str,
        loaded: &Loaded,
        options: &Options,
    ) -> Result<SavedPreview> {
        let (request, mut draft) = (preview.request(), loaded.draft());
        std::sync::Arc::make_mut(&mut draft.spec).version = draft.spec.version.max(1);
        draft.labels.extend(options.labels.clone());
        let json = |objects: &[Object]| objects.iter().map(|object| object.json().clone()).collect();
        let is_saved = |name: &&str| ![flags::PURGE.name, flags::UNPROTECT.name].contains(name);
        let given =
            GUARDS.iter().flat_map(|guard| guard.flags).filter(|flag| options.allows(flag)).map(|flag| flag.name);
        let Derivation { wait, no_hooks, recreate } = request.plan.derivation;
        let input = Input {
            store: Store::ALL.into_iter().find(|(_, kind)| *kind == draft.store).map_or(Store::Own, |(store, _)| store),
            record: json(&draft.store.store().encode(&draft)?),
            crds: json(&loaded.bundle.crds),
            ignored: json(&loaded.bundle.ignored),
            wait,
            no_hooks,
            recreate,
            crd_mode: options.crds,
            prune: options.prune,
            description: options.description.clone(),
            flags: given.filter(is_saved).map(str::to_owned).collect(),
        };
        let (release, standing) = (request.history.id.clone(), standing(&request.history, preview));
        Ok(SavedPreview {
            release,
            phase: phase.to_owned(),
            cluster: self.identity().await,
            standing,
            input,
            outcome: outcome(preview),
        })
    }

    pub async fn run_saved(self, saved: &SavedPreview, options: Options) -> Attempt {
        self.check_cluster(saved).await?;
        let options = saved.options(options);
        let history = self.settled_history(&saved.release, &options).await?;
        hide_live_decrypted(&history);
        saved.check_history(&history)?;
        let request = |options| Request::phase(&saved.phase, saved.loaded()?, history.clone(), saved.how(), options);

        let as_reviewed =
            Options { dry_run: Some(DryRun::Server), ..options.clone() }.allowing(&flags::CREATE_NAMESPACE, true);
        let again = request(as_reviewed)?.preview_again(self.cluster, &Events::quiet()).await?;
        saved.check_preview(&again)?;
        let request = request(Options { yes: options.yes || again.summary.is_ordinary(), ..options })?;
        if request.options.dry_run.is_some() {
            return self.attempt(request, super::Ask::OnlyToDestroy).await;
        }
        let preview = request.preview(self.cluster, self.events).await?;
        preview.summary.check_within(&again.summary)?;
        Ok(self.run(preview.approve(self.events, self.confirm).await?).await)
    }

    pub(super) async fn check_cluster(self, saved: &SavedPreview) -> Result<()> {
        let (then, now) = (&saved.cluster, self.identity().await);
        if then.uid.as_ref().zip(now.uid.as_ref()).map_or(then.server != now.server, |(then, now)| then != now) {
            return Err(stale(format!("the preview is for another cluster, which was at {}", then.server)));
        }
        Ok(())
    }

    /// The server's address may differ from one machine to the next. A role for one namespace has only that to go by.
    async fn identity(self) -> ClusterIdentity {
        let uid = match self.cluster.get(&Kind::Namespace.global("kube-system")).await {
            Ok(Some(namespace)) => Some(namespace.uid().to_owned()),
            _ => None,
        };
        ClusterIdentity { server: self.cluster.endpoint().server.clone(), uid }
    }
}

impl SavedPreview {
    /// `given`, with what was chosen when the preview was made.
    pub(super) fn options(&self, given: Options) -> Options {
        let Input { crd_mode, prune, ref flags, .. } = self.input;
        let description = given.description.clone().or(self.input.description.clone());
        let reviewed =
            GUARDS.iter().flat_map(|guard| guard.flags).filter(|flag| flags.iter().any(|name| name == flag.name));
        let options = Options { crds: crd_mode, prune, description, ..given };
        reviewed.fold(options, |options, flag| options.allowing(flag, true))
    }

    pub(super) fn how(&self) -> Derivation {
        let Input { wait, no_hooks, recreate, .. } = self.input;
        Derivation { wait, no_hooks, recreate }
    }

    pub(super) fn loaded(&self) -> Result<Loaded> {
        loaded(&self.input)
    }

    pub(super) fn check_history(&self, history: &History) -> Result<()> {
        let latest = history.latest().map(|latest| (latest.revision, latest.code));
        if latest == self.standing.latest {
            return Ok(());
        }
        let described = |latest: Option<_>| {
            latest.map_or_else(
                || "had no revision".to_owned(),
                |(revision, code)| format!("was at revision {revision} ({code})"),
            )
        };
        let (then, now) = (described(self.standing.latest), described(latest));
        let now = now.replacen("was", "is", 1).replacen("had", "has", 1);
        Err(stale(format!("the release {then} when the preview was saved, and now {now}")))
    }

    /// `again` is a server-side dry run, as the saved one was.
    pub(super) fn check_preview(&self, again: &Preview) -> Result<()> {
        if standing(&again.request().history, again) != self.standing {
            return Err(stale("the release has had another run since the preview was saved".into()));
        }
        compare(&self.outcome, &outcome(again))
    }
}

fn loaded(input: &Input) -> Result<Loaded> {
    let objects = |json: &[Value]| Vec::from_iter(json.iter().cloned().map(Object::from));
    let store = Store::ALL
        .into_iter()
        .find(|(store, _)| *store as u8 == input.store as u8)
        .map_or(StoreKind::Own, |(_, kind)| kind);
    let mut parts = objects(&input.record);
    let head = parts.pop().ok_or_else(|| stale("the saved preview holds no source".into()))?;
    let version = store
        .store()
        .decode(&head, &parts)
        .map_err(|error| stale(format!("the saved source cannot be read: {error:#}")))?;
    hide_decrypted_of(&version);
    let mut loaded = Loaded::stored(version)?;
    (loaded.bundle.crds, loaded.bundle.ignored) = (objects(&input.crds), objects(&input.ignored));
    Ok(loaded)
}

fn standing(history: &History, preview: &Preview) -> Standing {
    let last_run = history
        .journal
        .as_ref()
        .filter(|_| preview.request().phase.intent != Intent::Deploy)
        .map(|journal| journal.run.clone());
    Standing { latest: history.latest().map(|latest| (latest.revision, latest.code)), last_run }
}

fn outcome(preview: &Preview) -> Outcome {
    let (request, mut before, mut after) = (preview.request(), BTreeMap::new(), BTreeMap::new());
    let key = |id: &ObjectId| id.seen_from(&request.history.id.namespace);
    let manifests: BTreeMap<_, _> =
        request.plan.bundle.objects.iter().map(|manifest| (manifest.id(), manifest)).collect();
    let state = |object: &Object| state_of(object, manifests.get(&object.id()).copied());
    for change in &preview.summary.changes {
        let Some((live, result)) = &change.versions else { continue };
        before.extend(live.as_ref().map(|live| (key(&change.id), state(live))));
        after.insert(key(&change.id), state(result));
    }
    for removal in &preview.summary.removals {
        before.extend(removal.live.as_ref().map(|live| (key(&removal.id), format!("{} {}", live.uid(), state(live)))));
        after.entry(key(&removal.id)).or_insert_with(|| "deleted".to_owned());
    }
    Outcome {
        fingerprint: request.fingerprint().to_owned(),
        steps: preview.steps_to_run().map(str::to_owned).collect(),
        before,
        after,
    }
}

/// Without what an autoscaler decides, and what the server generates anew for each dry run.
fn state_of(object: &Object, manifest: Option<&Object>) -> String {
    let mut object = object.essence();
    if manifest.is_some_and(|manifest| manifest.at("spec.replicas").is_null()) {
        object.remove(&["spec", "replicas"]);
    }
    match object.kind() {
        Kind::Service => {
            ["clusterIP", "clusterIPs", "healthCheckNodePort"]
                .iter()
                .for_each(|field| _ = object.remove(&["spec", field]));
            let ports = object.edit().pointer_mut("/spec/ports").and_then(Value::as_array_mut);
            ports.into_iter().flatten().filter_map(Value::as_object_mut).for_each(|port| _ = port.remove("nodePort"));
        }
        Kind::Job | Kind::Pod => {
            object = Value::from_iter(object.containers().map(|container| container["image"].clone())).into()
        }
        _ => {}
    }
    digest(object.json().to_string().as_bytes(), 16)
}

fn compare(then: &Outcome, now: &Outcome) -> Result<()> {
    let differing = |then: &BTreeMap<String, String>, now: &BTreeMap<String, String>| {
        let names = then
            .keys()
            .chain(now.keys().filter(|name| !then.contains_key(*name)))
            .filter(|name| then.get(*name) != now.get(*name));
        Some(abridge(&Vec::from_iter(names), 5)).filter(|names| !names.is_empty())
    };
    let difference = if then.fingerprint != now.fingerprint {
        "the arguments are not those that were reviewed".to_owned()
    } else if let Some(objects) = differing(&then.before, &now.before) {
        format!("these objects have changed since the preview was saved: {objects}")
    } else if let Some(objects) = differing(&then.after, &now.after) {
        format!("the run would no longer do what was reviewed to {objects}")
    } else if then.steps != now.steps {
        format!("the run would take other steps than were reviewed: {}", abridge(&now.steps, 8))
    } else {
        return Ok(());
    };
    Err(stale(difference))
}

pub(super) fn stale(message: String) -> Failure {
    Failure::refused(format!("{message}; nothing was changed"))
        .hint("save a new preview with `diff --save`, and review that")
}
