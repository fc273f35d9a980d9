//! What every command has to hand: the screen, and the way to the cluster and to a release.

use std::path::Path;

use super::flags::{ConnectionFlags, SourceFlags};
use super::signals::Signals;
use crate::cluster::{Cluster, Settings};
use crate::doctor::Reach;
use crate::engine::Events;
use crate::plan::{Derivation, Plan, ReleaseId};
use crate::release::History;
use crate::report::{Failure, FailureKind, Result, aimed};
use crate::source::{Loaded, Located};
use crate::ui::Ui;
use crate::workflow::{self, Workflow};

#[derive(Clone)]
pub struct Context {
    pub ui: Ui,
    pub events: Events,
    pub connection: ConnectionFlags,
    pub signals: Signals,
}

impl Context {
    pub fn new(ui: Ui, connection: ConnectionFlags) -> Self {
        Self { events: ui.events(), ui, connection, signals: Signals::default() }
    }

    /// Shows a failure. The commands in its hints get the flags that point them at the same cluster.
    pub fn show_failure(&self, failure: &Failure) {
        let flags = self.connection.to_repeat();
        let hints = failure.hints.iter().map(|hint| aimed(hint, &flags)).collect();
        self.ui.failure(&Failure { hints, ..failure.clone() });
    }

    pub async fn settings(&self) -> Result<Settings> {
        // The server reads an empty one, as from an unset variable, as every namespace.
        self.connection.namespace.as_deref().map(ReleaseId::check_namespace).transpose()?;
        Settings::load(&self.connection.options()).await
    }

    pub async fn connect(&self) -> Result<Cluster> {
        self.connect_with(self.settings().await?).await
    }

    async fn connect_with(&self, settings: Settings) -> Result<Cluster> {
        let cluster = Cluster::connect(settings, self.connection.concurrency.into(), self.ui.notices()).await?;
        let dead = &cluster.catalog().dead;
        if !dead.is_empty() {
            self.ui.warn(format!("these APIs do not answer, and are left out: {}", dead.join(", ")));
        }
        Ok(cluster)
    }

    /// Names the context, server and namespace, and only then connects.
    pub async fn connect_for(&self, phase: &str, release: &ReleaseId) -> Result<Cluster> {
        let settings = self.settings().await?;
        self.events.emit(workflow::target(&settings.endpoint, phase, release));
        self.connect_with(settings).await
    }

    pub fn workflow<'a>(&'a self, cluster: &'a Cluster) -> Workflow<'a> {
        Workflow { cluster, events: &self.events, confirm: &self.ui, interrupt: &self.signals.0 }
    }

    /// A release, else every namespace or the current one.
    pub async fn reach(&self, release: Option<&str>, all_namespaces: bool) -> Result<Reach> {
        Ok(match release {
            Some(name) => Reach::Release(self.release(name).await?),
            None if all_namespaces => Reach::Cluster,
            None => Reach::Namespace(self.settings().await?.endpoint.namespace),
        })
    }

    /// `-n`, else the context's. Files can be read with no kubeconfig, so its faults wait until we connect.
    async fn namespace(&self) -> String {
        let from_context = self.settings().await.map(|settings| settings.endpoint.namespace);
        self.connection.namespace.clone().or(from_context.ok()).unwrap_or_else(|| "default".to_owned())
    }

    pub async fn locate(&self, source: &SourceFlags) -> Result<Located> {
        let located =
            Located::find(&source.options(), self.connection.namespace.as_deref(), &self.namespace().await).await?;
        if source.path.as_deref() == Some(Path::new("-")) {
            self.ui.reclaim_keyboard();
        }
        Ok(located)
    }

    /// A release by its name. In the folder of its plan, the plan's namespace comes before the context's.
    pub async fn release(&self, name: &str) -> Result<ReleaseId> {
        let here =
            if self.connection.namespace.is_none() { self.locate(&SourceFlags::default()).await.ok() } else { None };
        match here.map(|located| located.release).filter(|release| release.name == name) {
            Some(release) => Ok(release),
            None => ReleaseId::new(name, &self.namespace().await),
        }
    }

    /// For the commands that only read a release. Not finding it is a failure, as with `kubectl get`.
    pub async fn open(&self, release: &ReleaseId) -> Result<(Cluster, History)> {
        let cluster = self.connect().await?;
        let history = History::load_existing(&cluster, release).await.map_err(failed_to_read)?;
        Ok((cluster, history))
    }

    /// The plan of a source, after its warnings. It takes a cluster only if the source is a stored release.
    pub async fn plan(&self, source: &SourceFlags, how: Derivation) -> Result<Plan> {
        let located = self.locate(source).await?;
        let loaded: Loaded = if located.is_stored() {
            let (cluster, history) = self.open(&located.release).await?;
            located.load(&cluster, &history, crate::plan::Phase::UPDATE).await?
        } else {
            located.load_offline().await?
        };
        loaded.bundle.warnings.iter().for_each(|warning| self.ui.warn(warning));
        Ok(Plan::new(loaded.bundle, how))
    }
}

/// A command that only reads has nothing to refuse.
pub fn failed_to_read(failure: Failure) -> Failure {
    if failure.kind == FailureKind::Refused { failure.with_kind(FailureKind::Failed) } else { failure }
}
