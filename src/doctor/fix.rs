//! What can be done about a diagnosis, in words, as a command, and as a request to the engine.

use std::collections::{HashMap, HashSet};

use super::Diagnosis;
use super::finish::Rest;
use crate::engine::{Options, Request};
use crate::guard::flags;
use crate::manifest::managers::FieldPath;
use crate::manifest::{Object, ObjectId};
use crate::plan::{
    Amendment, ApiMove, Awaited, Bundle, Deletion, Derivation, Effect, FoundObject, HookEvent, Phase, Repair, Source,
    SourceKind, Step,
};
use crate::release::History;
use crate::report::{Result, count};
use crate::source::LoadedSource;

#[derive(Clone, Debug)]
pub enum Fix {
    Unlock,
    Finish(Rest),
    Reinstate,
    RetryDelete,
    RunHooks(HookEvent),
    RollBack,
    DeletePod(Object),
    /// The leftovers that are safe to delete, each with the reason.
    CleanHooks(Vec<FoundObject>),
    DropFinalizers {
        object: Object,
        finalizers: Vec<String>,
    },
    Retain {
        pvc: ObjectId,
        pv: Object,
    },
    /// `manifest` is the PVC's, if the PVC has to be created again.
    Rebind {
        pvc: ObjectId,
        pv: Object,
        manifest: Option<Object>,
    },
    RewriteRecord(Vec<ApiMove>),
    /// Before the swap has begun there is nothing to finish, and the workloads start on their old volumes.
    FinishSwap {
        has_begun: bool,
    },
    ApplyAgain(Vec<Object>),
    /// Applies the objects again, takes back the fields that others have changed, and removes those that they `added`.
    UndoEdits {
        objects: Vec<Object>,
        added: HashMap<ObjectId, Vec<FieldPath>>,
    },
    Restart(Object),
}

impl Fix {
    /// What `--remedy` calls it.
    pub fn name(&self) -> &'static str {
        match self {
            Self::Unlock => "unlock",
            Self::Finish(_) => "finish",
            Self::Reinstate => "reinstate",
            Self::RetryDelete => "retry-delete",
            Self::RunHooks(_) => "run-hooks",
            Self::RollBack => "roll-back",
            Self::DeletePod(_) => "delete-pod",
            Self::CleanHooks(_) => "clean-hooks",
            Self::DropFinalizers { .. } => "remove-finalizer",
            Self::Retain { .. } => "retain",
            Self::Rebind { .. } => "rebind",
            Self::FinishSwap { .. } => "finish-swap",
            Self::RewriteRecord(_) => "rewrite-record",
            Self::ApplyAgain(_) => "apply-again",
            Self::UndoEdits { .. } => "undo-edits",
            Self::Restart(_) => "restart",
        }
    }

    pub fn title(&self) -> String {
        match self {
            Self::Unlock => "Mark the revision failed, and change nothing else".into(),
            Self::Finish(_) => "Finish the revision: its objects, and the hooks that have not succeeded".into(),
            Self::Reinstate => "Cancel the uninstall, changing only the record".into(),
            Self::RetryDelete => "Retry the delete".into(),
            Self::RunHooks(event) => format!("Run the {event} hooks"),
            Self::RollBack => "Roll back to the last successful revision".into(),
            Self::DeletePod(pod) => format!("Delete the pod {}, so that its StatefulSet recreates it", pod.name()),
            Self::CleanHooks(hooks) => format!("Delete {} that nothing needs", count(hooks.len(), "leftover hook")),
            Self::DropFinalizers { object, .. } => format!("Remove the finalizer from {}", object.id().short()),
            Self::Retain { pvc, .. } => format!("Set the PV of the PVC {} to Retain", pvc.name),
            Self::Rebind { pvc, .. } => format!("Rebind the PV to the PVC {}", pvc.name),
            Self::FinishSwap { has_begun: true } => "Finish the swap of volumes, and start the workloads".into(),
            Self::FinishSwap { has_begun: false } => "Start what is stopped, and remove the unfinished copies".into(),
            Self::RewriteRecord(_) => "Rewrite the record, and touch no object".into(),
            Self::UndoEdits { objects, .. } => {
                format!("Undo the edits: apply {} again from the record", count(objects.len(), "object"))
            }
            Self::Restart(workload) => format!("Restart {}", workload.id().short()),
            Self::ApplyAgain(objects) => format!("Apply {} again from the record", count(objects.len(), "object")),
        }
    }

    /// The one object that it is about, by which `--only` tells it from others of its kind.
    pub fn subject(&self) -> Option<ObjectId> {
        match self {
            Self::DeletePod(object) | Self::Restart(object) | Self::DropFinalizers { object, .. } => Some(object.id()),
            Self::Retain { pvc, .. } => Some(pvc.clone()),
            Self::Rebind { pv, .. } => Some(pv.id()),
            _ => None,
        }
    }

    /// Two offers with the same identity do the same.
    pub fn identity(&self, diagnosis: &Diagnosis) -> impl Eq + std::hash::Hash + use<> {
        let event = if let Self::RunHooks(event) = self { Some(*event) } else { None };
        (self.name(), event, self.subject(), diagnosis.release.clone(), diagnosis.namespace.clone())
    }

    /// Without the objects that are not among `only`, unless that is empty.
    pub fn narrowed(mut self, only: &HashSet<ObjectId>) -> Option<Self> {
        let stays = |object: &Object| only.is_empty() || only.contains(&object.id());
        match &mut self {
            Self::CleanHooks(hooks) => hooks.retain(|hook| stays(&hook.live)),
            Self::ApplyAgain(objects) | Self::UndoEdits { objects, .. } => objects.retain(stays),
            _ => {}
        }
        match &self {
            Self::CleanHooks(hooks) if hooks.is_empty() => None,
            Self::ApplyAgain(objects) | Self::UndoEdits { objects, .. } if objects.is_empty() => None,
            _ => Some(self),
        }
    }

    /// Whether it is a run of the ordinary sort, which a pending revision must first be unlocked for.
    pub fn is_plain_run(&self) -> bool {
        matches!(self, Self::RetryDelete | Self::RunHooks(_) | Self::RollBack)
    }

    /// Whether it may change what the release's workloads run.
    pub fn deploys(&self) -> bool {
        self.is_plain_run()
            || matches!(self, Self::Finish(_) | Self::ApplyAgain(_) | Self::UndoEdits { .. } | Self::Restart(_))
    }

    /// The command that does the same.
    pub fn command(&self, diagnosis: &Diagnosis, flags: &str) -> String {
        let release = diagnosis.release.as_ref().map(|id| format!(" {}", id.name)).unwrap_or_default();
        let place = diagnosis.namespace.as_ref().map_or_else(|| "-A".to_owned(), |namespace| format!("-n {namespace}"));
        let command = |words: String| format!("kubectl lifecycle {words} {place}{flags}");
        let unlock = command(format!("unlock{release}"));
        let own = match self {
            Self::Unlock => return unlock,
            Self::RetryDelete => command(format!("run delete --release{release}")),
            Self::RunHooks(event) => command(format!("hooks run {event}{release}")),
            Self::RollBack => command(format!("rollback{release}")),
            _ => {
                let is_first = diagnosis.fixes.first().is_some_and(|first| first.name() == self.name());
                let choice = if is_first { String::new() } else { format!(" --remedy {}", self.name()) };
                // Other findings of the rule may have the same fix, for other objects.
                let named = match self {
                    Self::CleanHooks(hooks) => hooks.iter().map(|hook| hook.live.id()).collect(),
                    _ => Vec::from_iter(self.subject()),
                };
                let only =
                    named.iter().filter_map(|id| Some(format!(" --only {}", shlex::try_quote(&id.short()).ok()?)));
                command(format!("doctor{release} --fix {}{choice}{}", diagnosis.rule, String::from_iter(only)))
            }
        };
        let is_pending = diagnosis.observed.is_some_and(|(_, code)| code.is_pending());
        if is_pending && self.is_plain_run() { format!("{unlock} && {own}") } else { own }
    }

    /// Unlocks a pending revision ahead of a [plain run](Self::is_plain_run). Unlike `unlock`, it asks first.
    pub fn take_over(history: History, options: Options) -> Result<Request> {
        let step = Step::repair(Repair::Record(Amendment::TakeOver), "");
        repair(Self::Unlock.name(), step, history, options)
    }

    pub fn request(&self, history: History, options: Options) -> Result<Request> {
        let (name, how) = (self.name(), Derivation::default());
        let stored = || LoadedSource::stored(history.version(None)?);
        let subject = self.subject().map(|id| id.short()).unwrap_or_default();
        let apply = |objects: &[Object]| Step::apply(objects, count(objects.len(), "object"));
        let discard = |found| Step::of("delete", Effect::Delete(Deletion::Found(found)), subject.clone());
        let chosen = match self.clone() {
            Self::RetryDelete => return Request::phase(Phase::DELETE, stored()?, history, how, options),
            Self::FinishSwap { has_begun } => return Request::recover_volumes(has_begun, history, options),
            Self::RollBack => return Request::rollback(None, history, how, options),
            Self::RunHooks(event) => {
                let steps = vec![Step::hooks(event, "")];
                return Ok(Request::steps(event.name(), steps, stored()?, history, options));
            }
            Self::Finish(rest) => {
                let mut loaded = stored()?;
                let steps = rest.steps(&mut loaded.bundle);
                return Ok(Request::repair(name, steps, loaded, history, options));
            }
            Self::Restart(live) => {
                let workload = [Object::stub(&live.id())];
                let restart = Step::of("rollout-restart", Effect::Restart(workload.to_vec().into()), subject);
                let steps = vec![restart, Step::wait(&workload, Awaited::Ready, "")];
                return Ok(Request::repair(name, steps, stored()?, history, options));
            }
            Self::UndoEdits { objects, added } => {
                let options = Options { unwanted_fields: added, ..options };
                let steps = vec![apply(&objects), Step::wait(&objects, Awaited::Ready, "")];
                return Ok(Request::repair(
                    name,
                    steps,
                    stored()?,
                    history,
                    options.allowing(&flags::FORCE_CONFLICTS, true),
                ));
            }
            Self::ApplyAgain(objects) => {
                let wait = Step::wait(&objects, Awaited::Ready, "");
                return Ok(Request::repair(name, vec![apply(&objects), wait], stored()?, history, options));
            }
            Self::Rebind { pvc, pv, manifest: Some(manifest) } => {
                let steps = vec![Step::repair(Repair::Rebind { pvc, pv }, subject), apply(&[manifest])];
                return Ok(Request::repair(name, steps, stored()?, history, options.allowing(&flags::REBIND, true)));
            }
            Self::Rebind { pvc, pv, manifest: None } => Repair::Rebind { pvc, pv },
            Self::Unlock => Repair::Record(Amendment::Fail),
            Self::Reinstate => Repair::Record(Amendment::Reinstate),
            Self::RewriteRecord(moves) => Repair::Record(Amendment::MoveApis(moves)),
            Self::DeletePod(live) => {
                let pod = FoundObject { live, reason: "broken on an outdated revision".into(), is_picked: true };
                return repair(name, discard(vec![pod]), history, options);
            }
            Self::CleanHooks(hooks) => return repair(name, discard(hooks), history, options),
            Self::DropFinalizers { object, finalizers } => Repair::DropFinalizers { object, finalizers },
            Self::Retain { pvc, pv } => Repair::Retain { pvc, pv },
        };
        repair(name, Step::repair(chosen, subject), history, options)
    }
}

/// A request for one step that needs nothing of what the release was made from.
fn repair(name: &str, step: Step, history: History, options: Options) -> Result<Request> {
    let source = Source { kind: SourceKind::Manifests, name: name.to_owned(), version: None };
    let mut loaded = LoadedSource::of(Bundle::new(history.id.clone(), source, Vec::new()));
    if let Some(latest) = history.current()? {
        (loaded.bundle.source, loaded.version) = (latest.spec.source.identity.clone(), Some(latest));
    }
    Ok(Request::repair(name, vec![step], loaded, history, options))
}
