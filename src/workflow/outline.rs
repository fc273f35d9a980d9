//! All that a preview found. The terminal, JSON and Markdown are three renderings of it.

use serde::{Deserialize, Serialize};

use crate::cluster::Endpoint;
use crate::engine::{ChartChange, Diff, ObjectDiff, Summary};
use crate::plan::Source;
use crate::report::{Failure, Finding, Result};

/// Its serialized form is the event `stack-preview`.
#[derive(Clone, Debug, Serialize)]
pub struct Outline {
    #[serde(flatten)]
    pub heading: Heading,
    pub releases: Vec<Planned>,
    /// Those about no one release, the API server's among them.
    pub warnings: Vec<String>,
    #[serde(skip)]
    pub findings: Vec<Finding>,
    /// Why the run would not start.
    #[serde(skip)]
    pub refusal: Option<Failure>,
}

/// A saved preview stores this in its serialized form.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Heading {
    /// `None` for a release that is run alone.
    pub stack: Option<String>,
    pub environment: Option<String>,
    pub phase: String,
}

#[derive(Clone, Debug, Serialize)]
pub struct Planned {
    #[serde(flatten)]
    pub place: Whereabouts,
    pub action: Purpose,
    pub reason: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub chart: Option<ChartChange>,
    /// It can be previewed for good only once these have run.
    #[serde(rename = "previewedAfter")]
    pub awaits: Vec<String>,
    /// `None` if it has no preview to run. Its summary then holds nothing but warnings.
    #[serde(skip)]
    pub source: Option<Source>,
    #[serde(skip)]
    pub summary: Summary,
    /// Empty, unless the options ask for one.
    #[serde(skip)]
    pub diff: Diff,
    /// It has work to do even if no object changes.
    #[serde(skip)]
    pub is_due: bool,
}

/// Where a release is.
#[derive(Clone, Debug, Serialize)]
pub struct Whereabouts {
    /// Its name. One that has left the stack has its namespace added, if another has that name now.
    pub release: String,
    pub namespace: String,
    /// `None` for a release whose cluster was not contacted.
    pub context: Option<String>,
    #[serde(skip)]
    pub server: Option<String>,
}

/// What a run does with a release.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Purpose {
    Install,
    Update,
    Delete,
    Prune,
    Rollback,
    /// Any other phase.
    Run,
    Unchanged,
    /// It is no part of this run, for a reason that is given beside it.
    Skip,
}

impl Outline {
    /// The release, if it is run alone.
    pub fn alone(&self) -> Option<&Planned> {
        self.releases.first().filter(|_| self.heading.stack.is_none())
    }

    pub fn verdict(&self) -> Result<()> {
        self.refusal.clone().map_or(Ok(()), Err)
    }

    /// It must be the outline of a dry run.
    pub fn has_work(&self) -> bool {
        self.releases.iter().any(|one| one.is_due || !one.diff.is_empty())
    }

    /// The diffs of all the releases as one. In a stack each object has its release's name in front.
    pub fn diff(&self) -> Diff {
        let mut whole = Diff::default();
        for Planned { place, diff, .. } in &self.releases {
            let named = |text: &String| {
                if self.alone().is_some() { text.clone() } else { format!("{}: {text}", place.release) }
            };
            let of_release = |object: &ObjectDiff| ObjectDiff { object: named(&object.object), ..object.clone() };
            whole.objects.extend(diff.objects.iter().map(of_release));
            whole.hooks.extend(diff.hooks.iter().map(of_release));
            whole.hooks_to_run.extend(diff.hooks_to_run.iter().map(named));
            whole.create += diff.create;
            whole.update += diff.update;
            whole.delete += diff.delete;
            whole.unchanged += diff.unchanged;
        }
        whole
    }

    /// All that needs the user's agreement.
    pub fn whole(&self) -> Summary {
        let mut whole = Summary::default();
        for Planned { place, summary, .. } in &self.releases {
            let within = if self.alone().is_some() { String::new() } else { format!(" in {}", place.release) };
            whole.removals.extend(summary.removals.iter().cloned());
            whole.consequences.extend(summary.consequences.iter().map(|consequence| format!("{consequence}{within}")));
            whole.confirmations.extend(summary.confirmations.iter().cloned());
            whole.purges_history |= summary.purges_history;
            whole.erases_fields |= summary.erases_fields;
            whole.to_type = whole.to_type.or(summary.to_type.clone());
        }
        whole
    }
}

impl Heading {
    pub fn title(&self) -> String {
        crate::stack::title(self.stack.as_deref().unwrap_or_default(), self.environment.as_deref())
    }
}

impl Planned {
    pub fn new(place: Whereabouts, action: Purpose) -> Self {
        let (reason, chart, awaits, source, summary, diff, is_due) = Default::default();
        Self { place, action, reason, chart, awaits, source, summary, diff, is_due }
    }
}

impl Whereabouts {
    pub fn new(release: &str, namespace: &str, endpoint: Option<&Endpoint>) -> Self {
        let (context, server) = endpoint.map(|it| (it.context.clone(), it.server.clone())).unzip();
        Self { release: release.to_owned(), namespace: namespace.to_owned(), context, server }
    }
}

impl Purpose {
    pub fn acts(self) -> bool {
        !matches!(self, Self::Unchanged | Self::Skip)
    }
}

impl std::fmt::Display for Purpose {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.serialize(f)
    }
}
