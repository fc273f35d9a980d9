//! A release as a tree of objects down to containers.

use std::collections::{BTreeMap, HashMap, HashSet};

use itertools::Itertools;
use serde::Serialize;
use serde::ser::SerializeMap;
use serde_json::Value;

use crate::doctor::checkup::WORKLOADS;
use crate::doctor::{Checkup, Diagnosis, LoadedRelease};
use crate::health::{self, ContainerRef, Health, ReadinessRule, State};
use crate::manifest::{Fields, Kind, Object, ObjectId};
use crate::plan::ReleaseId;
use crate::release::is_hook;
use crate::report::{Severity, count};
use crate::snapshot::Read;

/// Owner references are anyone's to write, and may form a cycle.
const MAX_DEPTH: usize = 4;

#[derive(Clone, Debug)]
pub struct Node {
    /// `deployment/web`, or a container's bare name.
    pub name: String,
    pub role: Role,
    pub health: Health,
    /// The most severe finding that names the object.
    pub finding: Option<(Severity, &'static str)>,
    /// It failed and has ended, and what made it has been well since.
    pub is_past: bool,
    /// The last lines of the container that crashed.
    pub log: Vec<String>,
    pub container: Option<LoggedContainer>,
    /// `None` for a container, and for an object that is missing or unknown.
    pub live: Option<Object>,
    pub children: Vec<Node>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Role {
    /// An object of the release that is missing, or could not be read.
    Unseen,
    /// An object of the release that has a readiness of its own.
    Judged,
    /// A hook that runs to an end. It has no effect on whether the application serves.
    Hook,
    /// The PVC of a component that was removed.
    Kept,
    /// An object of the release that is ready as soon as it exists.
    Plain,
    /// What an object of the release has made.
    Dependent,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LoggedContainer {
    /// Points at the previous instance if that crashed.
    pub source: ContainerRef,
    pub pod_uid: String,
    /// Whether any instance has run, and so has a log.
    pub has_started: bool,
    pub is_running: bool,
}

impl LoggedContainer {
    /// It stays the same across restarts.
    pub fn key(&self) -> (String, String) {
        (self.pod_uid.clone(), self.source.container.clone())
    }
}

impl Node {
    pub fn new(name: String, role: Role, health: Health) -> Self {
        Self {
            name,
            role,
            health,
            finding: None,
            is_past: false,
            log: Vec::new(),
            container: None,
            live: None,
            children: Vec::new(),
        }
    }

    /// The readiness rule that decided, unless the object is missing or unknown.
    pub fn rule(&self) -> Option<ReadinessRule> {
        (self.role != Role::Unseen).then_some(self.health.rule)
    }

    /// Whether the release's health rests on it.
    pub fn is_judged(&self) -> bool {
        matches!(self.role, Role::Judged | Role::Unseen)
    }

    pub fn is_unready(&self) -> bool {
        self.health.state > State::NoStatus && !self.is_past
    }

    fn mark_past(&mut self, is_within_past: bool) {
        self.is_past = is_within_past || self.health.state == State::Failed;
        for child in &mut self.children {
            child.mark_past(self.is_past);
        }
    }

    /// Itself, and then all that is beneath it.
    pub fn all(&self) -> Box<dyn Iterator<Item = &Self> + '_> {
        Box::new([self].into_iter().chain(self.children.iter().flat_map(Self::all)))
    }
}

impl Serialize for Node {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut map = serializer.serialize_map(None)?;
        map.serialize_entry(if self.container.is_some() { "container" } else { "object" }, &self.name)?;
        map.serialize_entry("state", &self.health.state)?;
        map.serialize_entry("summary", &self.health.summary)?;
        map.serialize_entry("cause", &self.health.cause)?;
        if self.is_past {
            map.serialize_entry("past", &true)?;
        }
        map.serialize_entry("children", &self.children)?;
        map.end()
    }
}

impl Checkup {
    /// Each release's live hooks that run pods.
    pub(super) fn hooks_with_pods(&self) -> HashMap<ReleaseId, Vec<&Object>> {
        let workloads =
            WORKLOADS.into_iter().filter(|kind| kind.has_pods()).flat_map(|kind| self.snapshot.seen_of_kind(kind));
        let hooks = workloads.filter(|live| is_hook(live));
        hooks.filter_map(|live| Some((self.owning_release(live)?, live))).into_group_map()
    }

    /// What is unwell comes first, and what merely exists last.
    pub(super) fn tree(&self, loaded: &LoadedRelease, hooks: &[&Object], found: &[Diagnosis]) -> Vec<Node> {
        let lasting = loaded.lasting().filter(|_| loaded.is_installed());
        let mut roots: Vec<_> = lasting.filter_map(|object| Some((object.id(), self.root(loaded, object)?))).collect();
        let mut seen: HashSet<_> = roots.iter().map(|(id, _)| id.clone()).collect();
        let namespaces: HashSet<_> = loaded.ever_run.keys().map(|id| id.namespace.as_deref()).collect();
        for live in hooks.iter().filter(|live| namespaces.contains(&live.namespace())) {
            if seen.insert(live.id()) {
                let health = health::completion(live, &self.snapshot.around(live));
                roots.push((live.id(), self.node(&loaded.id().namespace, live, Role::Hook, health, 0)));
            }
        }
        let pvcs = self.snapshot.seen_of_kind(Kind::PersistentVolumeClaim).filter(|pvc| loaded.has_kept(pvc));
        for id in pvcs.map(Object::id).sorted() {
            let kept = Health::new(State::Ready, "kept, and no longer in the release");
            let live = self.snapshot.seen(&id).cloned();
            roots.push((id.clone(), Node { live, ..Node::new(loaded.shown(&id), Role::Kept, kept) }));
        }
        self.arranged(roots, found)
    }

    /// For a release whose record cannot be read.
    pub(super) fn tree_of_workloads(
        &self,
        release: &ReleaseId,
        workloads: &[&Object],
        found: &[Diagnosis],
    ) -> Vec<Node> {
        let root = |live: &&Object| {
            let health = health::assess(live, &self.snapshot.around(live));
            (live.id(), self.node(&release.namespace, live, Role::Judged, health, 0))
        };
        self.arranged(workloads.iter().map(root).collect(), found)
    }

    fn arranged(&self, mut roots: Vec<(ObjectId, Node)>, found: &[Diagnosis]) -> Vec<Node> {
        for (id, node) in &mut roots {
            let finding = found.iter().find(|one| one.severity != Severity::Info && one.objects.contains(id));
            node.finding = finding.map(|one| (one.severity, one.rule));
            if finding.is_none() && (node.role == Role::Hook || !node.is_unready()) {
                node.mark_past(false);
            }
            node.log = self.logs.get(id).into_iter().flatten().cloned().collect();
        }
        let mut roots: Vec<_> = roots.into_iter().map(|(_, node)| node).collect();
        roots.sort_by_key(|node| (!node.is_unready(), node.finding.is_none(), node.role));
        roots
    }

    fn root(&self, loaded: &LoadedRelease, recorded: &Object) -> Option<Node> {
        let id = recorded.id();
        let bare = |health| Some(Node::new(loaded.shown(&id), Role::Unseen, health));
        if self.snapshot.is_unreadable(&id)
            && let Read::Unknown(unknown) = self.snapshot.get(&id)
        {
            return bare(Health::new(State::NoStatus, "unknown").because(format!("not checked: {unknown}")));
        }
        let Some(live) = self.snapshot.seen(&id) else {
            let removes_itself = recorded.kind() == Kind::Job && recorded.int("spec.ttlSecondsAfterFinished").is_some();
            return bare(Health::new(State::Failed, "missing")).filter(|_| !removes_itself);
        };
        let (role, health) = match self.health.get(&id).filter(|_| health::has_readiness(recorded)) {
            Some(health) => (Role::Judged, health.clone()),
            None if live.is_terminating() => (Role::Judged, health::assess(live, &self.snapshot.around(live))),
            None => (Role::Plain, Health::new(State::Ready, "exists")),
        };
        Some(self.node(&loaded.id().namespace, live, role, health, 0))
    }

    fn node(&self, home: &str, live: &Object, role: Role, health: Health, depth: usize) -> Node {
        let child = |made: &Object| {
            let health = if live.kind() == Kind::Job { health::completion } else { health::assess };
            self.node(home, made, Role::Dependent, health(made, &self.snapshot.around(made)), depth + 1)
        };
        let mut children: Vec<_> = match live.kind() {
            Kind::Pod => containers(live, &health),
            kind if depth < MAX_DEPTH && (kind.has_pods() || kind == Kind::CronJob || live.is_custom()) => {
                self.made_by(live).iter().map(child).collect()
            }
            _ => Vec::new(),
        };
        if live.kind() != Kind::Pod {
            children.sort_by_key(|node| (!node.is_unready(), node.children.is_empty()));
        }
        let mut node =
            Node { children, live: Some(live.clone()), ..Node::new(live.id().seen_from(home), role, health) };
        for text in node.health.cause.iter_mut().chain(&mut node.health.events) {
            *text = self.secrets.hide(text);
        }
        node
    }

    /// The workloads, pods and PVCs that an object has made, in that order.
    fn made_by(&self, owner: &Object) -> Vec<Object> {
        let mut made = self.snapshot.seen_owned_by(owner).to_vec();
        if owner.kind() == Kind::Deployment {
            made.extend(self.snapshot.around(owner).pods.iter().filter(|pod| owner.has_pod(pod)).cloned());
        }
        // A list of PVCs that failed is reported as a gap.
        if owner.kind() == Kind::StatefulSet
            && let Read::Known(pvcs) = self.snapshot.pvcs_of(owner)
        {
            made.extend(pvcs.into_iter().filter(|pvc| owner.pvc_ordinal(pvc.name()).is_some()));
        }
        let ranked = made.into_iter().filter_map(|one| {
            let rank = WORKLOADS.iter().position(|kind| *kind == one.kind())?;
            Some(((rank, one.id()), one))
        });
        BTreeMap::from_iter(ranked).into_values().collect()
    }
}

/// These only describe each container. The verdict, and whom to blame, are the pod's.
fn containers(pod: &Object, of_pod: &Health) -> Vec<Node> {
    let node = |(source, status): (ContainerRef, &Value)| {
        let blamed = of_pod.crashed.as_ref().filter(|crashed| crashed.container == source.container);
        let (is_running, is_waiting) = (status.at("state.running").is_object(), status.at("state.waiting").is_object());
        let (reason, exit) = (status.text("state.waiting.reason"), status.int("state.terminated.exitCode"));
        let is_starting = is_running || matches!(reason, "ContainerCreating" | "PodInitializing");
        let state = match exit {
            _ if blamed.is_some() => of_pod.state,
            Some(0) => State::Ready,
            None if status.flag("ready") => State::Ready,
            _ if is_starting => State::Progressing,
            _ => of_pod.state.min(State::Failing),
        };
        let mut summary = match exit {
            Some(0) => "completed".to_owned(),
            Some(code) => format!("exit {code}"),
            None if is_running && status.flag("ready") => "running".to_owned(),
            None if is_running => "running, not ready".to_owned(),
            None => status.filled("state.waiting.reason").unwrap_or("waiting").to_owned(),
        };
        if let Ok(restarts @ 1..) = usize::try_from(source.restarts) {
            summary += &format!(", {}", count(restarts, "restart"));
        }
        let has_started = !is_waiting || source.restarts > 0 || status.at("lastState.terminated").is_object();
        let source = blamed.cloned().unwrap_or(ContainerRef { previous: is_waiting && source.restarts > 0, ..source });
        let node = Node::new(source.container.clone(), Role::Dependent, Health::new(state, summary));
        Node {
            container: Some(LoggedContainer { source, pod_uid: pod.uid().to_owned(), has_started, is_running }),
            ..node
        }
    };
    ContainerRef::all_of(pod).map(node).collect()
}
