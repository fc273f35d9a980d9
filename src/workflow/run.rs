//! What a command asks for: some releases, what each is to do, and their order.

use std::collections::BTreeMap;
use std::rc::Rc;

use serde::{Deserialize, Serialize};

use super::outline::{Heading, Planned};
use super::peers::Bystander;
use super::saved::SavedRelease;
use super::stack::ListedRelease;
use crate::cluster::Cluster;
use crate::engine::{Options, Request, Summary};
use crate::guard::flags;
use crate::plan::{Derivation, ReleaseId};
use crate::release::{History, Membership, RunNumber};
use crate::report::Result;
use crate::source::Located;
use crate::source::stack::{ChartInput, Sources};
use crate::stack::{Order, Stack};

pub struct Run {
    pub heading: Heading,
    pub parts: Vec<Part>,
    /// Among the parts.
    pub order: Order,
    /// As the command line gave them. Each part has its own.
    pub options: Options,
    pub ask: Ask,
    pub asks_for_arguments: bool,
    pub on_failure: OnFailure,
    /// How many releases may run at once, if not all.
    pub parallel: Option<usize>,
    pub(super) stack: StackSetting,
}

/// What only the run of a stack has.
#[derive(Default)]
pub(super) struct StackSetting {
    /// `None` for a saved preview.
    pub file: Option<Rc<Stack>>,
    /// What its revisions are marked with. `None` for a run that undoes another.
    pub number: Option<RunNumber>,
    pub environments: Vec<String>,
    pub sources: Sources,
    /// The releases that take no part, and are listed all the same.
    pub left_out: Vec<Planned>,
    pub bystanders: Vec<Bystander>,
    /// The releases that a member may have been, before the file moved or renamed it.
    pub earlier: Vec<ListedRelease>,
    pub warnings: Vec<String>,
}

/// When to ask before the run, unless `--yes` answers.
#[derive(Clone)]
pub enum Ask {
    /// The command line said exactly what to do.
    OnlyToDestroy,
    Always,
    /// A review is agreement to all but the loss of data, and a step that must be confirmed.
    BeyondReview,
    /// To delete what this failed run created, or a pod that it broke, needs no further question.
    BeyondUndoing(Box<Summary>),
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum OnFailure {
    #[default]
    Stop,
    RollBack,
    /// As Helm's `--atomic`: a first install is undone too.
    RollBackOrUninstall,
}

/// One release's part in a run.
pub struct Part {
    /// As the preview shows it.
    pub name: String,
    pub release: ReleaseId,
    pub site: Site,
    pub job: Job,
    pub how: Derivation,
    pub options: Options,
    /// `None` for a release that is run alone.
    pub member: Option<StackRole>,
    /// If the caller has read it already, and waited for its lock.
    pub history: Option<History>,
}

/// A cluster, with the context by which a stack names it.
#[derive(Clone)]
pub struct Site {
    /// `None` is the one that the command line gives.
    pub context: Option<String>,
    pub cluster: Cluster,
}

#[derive(Clone)]
pub enum Job {
    /// With no phase: update, or else init.
    Source {
        located: Rc<Located>,
        phase: Option<String>,
    },
    Saved(Rc<SavedRelease>),
    /// A request that is made from the records alone, such as a rollback or a fix.
    Recorded(Rc<dyn Fn(History, Options) -> Result<Request>>),
}

/// What a release is to its stack. A saved preview stores this in its serialized form.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct StackRole {
    pub goal: Aim,
    pub chart: ChartInput,
    /// What its record is to say, less the rendering.
    pub membership: Membership,
    /// The user's own, for its record.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub labels: BTreeMap<String, String>,
    /// Whether its file asks for what `--rollback-on-failure` does.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub rolls_back: bool,
}

impl StackRole {
    pub(super) fn new(goal: Aim, chart: ChartInput, membership: Membership) -> Self {
        Self { goal, chart, membership, labels: BTreeMap::new(), rolls_back: false }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Aim {
    /// Be as the file says.
    Converge,
    Delete,
    /// Like `Delete`, for a release that has left the file.
    Prune,
    /// Run the phase, whatever it does.
    Run,
}

impl Run {
    /// A stack of one.
    pub fn alone(phase: &str, part: Part) -> Self {
        Self::new(Heading { stack: None, environment: None, phase: phase.to_owned() }, part.options.clone(), vec![part])
    }

    pub(super) fn new(heading: Heading, options: Options, parts: Vec<Part>) -> Self {
        Self {
            heading,
            order: Order::none(parts.len()),
            parts,
            options,
            ask: Ask::OnlyToDestroy,
            asks_for_arguments: true,
            on_failure: OnFailure::Stop,
            parallel: None,
            stack: StackSetting::default(),
        }
    }

    /// Whether it has to mind the releases that take no part.
    pub(super) fn deletes_members(&self) -> bool {
        self.parts.iter().any(|part| part.aim().removes() && !part.options.allows(&flags::IGNORE_NEEDS))
    }

    pub fn is_stack(&self) -> bool {
        self.heading.stack.is_some()
    }
}

impl Part {
    pub fn new(cluster: &Cluster, release: &ReleaseId, job: Job, options: Options) -> Self {
        let site = Site { context: None, cluster: cluster.clone() };
        let (name, release, how) = (release.name.clone(), release.clone(), Derivation::default());
        Self { name, release, site, job, how, options, member: None, history: None }
    }

    pub(super) fn aim(&self) -> Aim {
        self.member.as_ref().map_or(Aim::Run, |member| member.goal)
    }

    pub(super) fn server(&self) -> &str {
        &self.site.cluster.endpoint().server
    }
}

impl Job {
    pub fn recorded(request: impl Fn(History, Options) -> Result<Request> + 'static) -> Self {
        Self::Recorded(Rc::new(request))
    }

    /// Returns the release to `revision`, or else to its last successful earlier one.
    pub fn roll_back(revision: Option<u32>, how: Derivation) -> Self {
        Self::recorded(move |history, options| Request::rollback(revision, history, how, options))
    }
}

impl Aim {
    pub fn removes(self) -> bool {
        matches!(self, Self::Delete | Self::Prune)
    }
}
