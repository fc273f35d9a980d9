//! What every command has to hand: the screen, and the way to the cluster and to a release.

use std::path::Path;
use std::rc::Rc;
use std::sync::{Arc, Mutex};

use super::flags::{ConnectionFlags, SourceFlags};
use super::signals::Signals;
use crate::cluster::{Cluster, Settings, locked};
use crate::doctor::Reach;
use crate::engine::Events;
use crate::plan::{Derivation, Plan, ReleaseId};
use crate::release::History;
use crate::report::{Failure, FailureKind, Result};
use crate::source::{LoadedSource, Located, helm_variables, stack};
use crate::stack::{GivenVariable, Stack};
use crate::ui::{self, Ui};
use crate::workflow::{self, Workflow};

#[derive(Clone)]
pub struct Context {
    pub ui: Ui,
    pub events: Events,
    pub connection: ConnectionFlags,
    pub signals: Signals,
    /// A connection that was made to look for a release. The next one to be asked for is this, so that a helper runs once.
    pub early: Arc<Mutex<Option<Cluster>>>,
    /// Whether Helm's variables have set the connection.
    pub follows_helm: bool,
    /// That of `-e`.
    pub environment: Option<String>,
    /// Those of `--var`.
    pub variables: Vec<GivenVariable>,
    /// Set if the command is about a whole stack.
    pub stack: Option<Rc<Stack>>,
    /// Set if the command is about one enabled member of a stack.
    pub member: Option<String>,
}

impl Context {
    pub fn new(ui: Ui, connection: ConnectionFlags) -> Self {
        if connection.namespace.as_deref() == Some("") {
            ui.warn("-n is empty, so it is ignored and the default namespace applies");
        }
        let connection = connection.without_empty();
        Self {
            events: ui.events(),
            ui,
            connection,
            signals: Signals::default(),
            early: Arc::default(),
            follows_helm: false,
            environment: None,
            variables: Vec::new(),
            stack: None,
            member: None,
        }
    }

    /// Gives the commands in a failure's hints the flags that point them at the same cluster and stack.
    pub fn aim(&self, mut failure: Failure) -> Failure {
        if let Some((name, namespace)) = self.member.clone().zip(self.connection.namespace.clone()) {
            let environment = self.environment.as_ref().map(|name| format!(" -e {name}")).unwrap_or_default();
            let hint = format!("`run init --only {name}{environment}` installs it from the stack file");
            if failure.message == History::empty(ReleaseId { name, namespace }).absent().message {
                failure.hints = vec![hint];
            }
        }
        failure.aimed(&self.connection.to_repeat())
    }

    pub fn show_failure(&self, failure: &Failure) {
        self.ui.failure(&self.aim(failure.clone()));
    }

    pub async fn settings(&self) -> Result<Settings> {
        self.connection.namespace.as_deref().map(ReleaseId::check_namespace).transpose()?;
        let (mut settings, ui) = (Settings::load(&self.connection).await?, self.ui.clone());
        settings.secrets = ui.secrets.clone();
        if self.connection.logs_requests() {
            settings.on_request = Some(Arc::new(move |line| ui.tell(&[ui::clean(line)])));
        }
        if self.connection.warnings_as_errors == Some(true) {
            let failure = Failure::failed("the server sent a warning, and --warnings-as-errors is set")
                .hint("fix what the warning above names, or leave out --warnings-as-errors");
            settings.on_warning = Some(Arc::new(move |_| ui::fail_at_end(failure.clone())));
        }
        Ok(settings)
    }

    pub async fn connect(&self) -> Result<Cluster> {
        let settings = self.settings().await?;
        Ok(self.connect_with(&settings.endpoint.namespace.clone(), settings, async |_| ()).await?.0)
    }

    /// Connects to look for a release, and keeps the connection for the command itself.
    pub async fn connect_early(&self) -> Result<Cluster> {
        let (cluster, ()) = self.log_in(self.settings().await?, async |_| ()).await?;
        *locked(&self.early) = Some(cluster.clone());
        Ok(cluster)
    }

    async fn log_in<T>(&self, settings: Settings, read: impl AsyncFnOnce(&Cluster) -> T) -> Result<(Cluster, T)> {
        let early = locked(&self.early).take().filter(|early| *early.endpoint() == settings.endpoint);
        match early {
            Some(cluster) => Ok((cluster.clone(), read(&cluster).await)),
            None => {
                Cluster::connect_reading(settings, self.connection.concurrency.into(), self.ui.notices(), read).await
            }
        }
    }

    async fn connect_with<T>(
        &self,
        namespace: &str,
        settings: Settings,
        read: impl AsyncFnOnce(&Cluster) -> T,
    ) -> Result<(Cluster, T)> {
        helm_variables::max_history()?;
        if !self.follows_helm {
            helm_variables::warnings(&settings.endpoint, namespace).iter().for_each(|warning| self.ui.warn(warning));
        }
        let (cluster, found) = self.log_in(settings, read).await?;
        let dead = &cluster.catalog().dead;
        if !dead.is_empty() {
            self.ui.warn(format!("these APIs do not answer, so their objects are not checked: {}", dead.join(", ")));
        }
        Ok((cluster, found))
    }

    /// Names the context, server and namespace, and only then connects.
    pub async fn connect_for(&self, phase: &str, release: &ReleaseId) -> Result<Cluster> {
        Ok(self.connect_reading(phase, release, async |_| ()).await?.0)
    }

    /// [`Self::connect_for`], with what [`Cluster::connect_reading`] adds.
    pub async fn connect_reading<T>(
        &self,
        phase: &str,
        release: &ReleaseId,
        read: impl AsyncFnOnce(&Cluster) -> T,
    ) -> Result<(Cluster, T)> {
        let settings = self.settings().await?;
        self.events.emit(workflow::target(&settings.endpoint, phase, release));
        self.connect_with(&release.namespace, settings, read).await
    }

    pub fn workflow(&self) -> Workflow<'_> {
        Workflow { progress: self.ui.progress(), user: &self.ui, interrupt: &self.signals.0, secrets: &self.ui.secrets }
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
        if source.release.is_some() && source.paths.iter().any(|path| stack::file_at(path).is_some()) {
            return Err(Failure::usage("a stack names its own releases").hint("choose among them with --only"));
        }
        let default_namespace = &self.namespace().await;
        let located =
            Located::find(source, self.connection.namespace.as_deref(), default_namespace, &self.ui.secrets).await?;
        if source.paths.iter().any(|path| path == Path::new("-")) {
            self.ui.reclaim_keyboard();
        }
        Ok(located)
    }

    pub async fn release(&self, name: &str) -> Result<ReleaseId> {
        ReleaseId::new(name, &self.namespace().await)
    }

    /// For the commands that only read a release. Not finding it is a failure, as with `kubectl get`.
    pub async fn open(&self, release: &ReleaseId) -> Result<(Cluster, History)> {
        let read = async |cluster: &Cluster| History::load_existing(cluster, release).await;
        let (cluster, history) = self.connect_with(&release.namespace, self.settings().await?, read).await?;
        Ok((cluster, history.map_err(failed_to_read)?))
    }

    /// The plan of a source, after its warnings. It takes a cluster only if the source is a stored release.
    pub async fn plan(&self, located: &Located, how: Derivation) -> Result<Plan> {
        let loaded: LoadedSource = if located.is_stored() {
            let (cluster, history) = self.open(&located.release).await?;
            located.load(&cluster, &history, crate::plan::Phase::UPDATE, crate::source::Generated::Kept).await?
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
