//! The saved preview of a stack: that of each release, with their order. The serialized form is a stored format.

use std::collections::BTreeSet;
use std::path::Path;
use std::time::Duration;

use futures::future::try_join_all;
use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::event::{Heading, Progress, ReleaseEvents};
use super::gather::records_of;
use super::part::{Examined, Goal, Outlook, Part, Source};
use super::safety::OtherRelease;
use super::survey::Survey;
use super::{Report, RunSettings, Shared, StackWorkflow};
use crate::engine::{DryRun, Events, Options};
use crate::plan::ReleaseId;
use crate::release::Membership;
use crate::report::{Failure, Result};
use crate::source::stack::ChartInput;
use crate::stack::Order;
use crate::workflow::saved::{stale, write};
use crate::workflow::{SavedPreview, Workflow};

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct SavedStack {
    #[serde(flatten)]
    pub heading: Heading,
    /// The stack's own, where the file names them.
    pub context: Option<String>,
    pub namespace: Option<String>,
    environments: Vec<String>,
    releases: Vec<SavedPart>,
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct SavedPart {
    name: String,
    context: Option<String>,
    goal: Goal,
    /// Indexes into the releases.
    after: Vec<usize>,
    chart: ChartInput,
    membership: Membership,
    timeout: Option<Duration>,
    preview: SavedPreview,
}

impl SavedStack {
    pub fn write(&self, path: &Path) -> Result<()> {
        write(self, path)
    }
}

impl StackWorkflow<'_> {
    pub(super) async fn save(
        &self,
        survey: &Survey<'_>,
        shared: &Shared<'_>,
        stack: &crate::stack::Stack,
    ) -> Result<SavedStack> {
        let included: Vec<_> = survey.all.iter().positions(|one| !matches!(one.outlook, Outlook::Skipped(_))).collect();
        let order = survey.order.among(&included.iter().copied().map(Some).collect::<Vec<_>>());
        let releases = included.iter().enumerate().map(async |(place, index)| {
            let Examined { part, outlook, loaded, phase, awaits, .. } = &survey.all[*index];
            let (Outlook::Changes(preview) | Outlook::Unchanged(preview), Some(loaded)) = (outlook, loaded) else {
                let (name, awaits) = (&part.name, awaits.join(", "));
                return Err(Failure::refused(format!(
                    "{name} can be rendered only after {awaits}, so no preview was saved"
                ))
                .hint("review and run those first, with --only"));
            };
            if !awaits.is_empty() && part.chart.asks != Default::default() {
                part.output.events.warn("its templates read the cluster, and what is saved is how they render now");
            }
            Ok(SavedPart {
                name: part.name.clone(),
                context: part.site.context.clone(),
                goal: part.goal,
                after: order.before(place).collect(),
                chart: part.chart.clone(),
                membership: part.membership.clone(),
                timeout: part.options.timeout,
                preview: self.single(part).save(preview, phase, loaded, &part.options).await?,
            })
        });
        Ok(SavedStack {
            heading: shared.heading.clone(),
            context: stack.context.clone(),
            namespace: stack.namespace.clone(),
            environments: stack.environments.clone(),
            releases: try_join_all(releases).await?,
        })
    }

    fn single<'a>(&'a self, part: &'a Part<'_>) -> Workflow<'a> {
        Workflow {
            cluster: &part.site.cluster,
            events: &part.output.events,
            confirm: self.confirm,
            interrupt: self.interrupt,
        }
    }

    pub async fn run_saved(&self, saved: &SavedStack, settings: &RunSettings<'_>) -> Result<Option<Report>> {
        let dry = Options { dry_run: Some(DryRun::Server), ..settings.options.clone() };
        let silence: Progress = std::sync::Arc::new(|_| {});
        let as_reviewed = Shared::new(saved.heading.clone(), &saved.environments, settings, true);
        let parts = self.parts_of(saved, &settings.options, &self.progress).await?;
        self.announce(&parts, &saved.heading.phase);
        let again = self.survey_saved(saved, self.parts_of(saved, &dry, &silence).await?, &as_reviewed).await?;
        for (one, then) in again.all.iter().zip(&saved.releases) {
            let checked = match &one.outlook {
                Outlook::Changes(preview) | Outlook::Unchanged(preview) => then.preview.check_preview(preview),
                _ => Err(stale("it would no longer take part in the run".into())),
            };
            checked.map_err(|failure| failure.context(&then.name))?;
        }

        let mut shared = Shared::new(saved.heading.clone(), &saved.environments, settings, false);
        shared.is_agreed |= again.outline(&shared).whole().is_ordinary();
        let survey = self.survey_saved(saved, parts, &shared).await?;
        for (now, reviewed) in survey.all.iter().zip(&again.all) {
            let (Some(now), reviewed) = (now.preview(), reviewed.planned()) else { continue };
            let reviewed =
                reviewed.summary.ok_or_else(|| stale(format!("{} has changed just now", reviewed.place.release)))?;
            now.summary.check_within(&reviewed)?;
        }
        self.conclude(survey, &shared).await
    }

    async fn parts_of<'a>(&self, saved: &'a SavedStack, given: &Options, progress: &Progress) -> Result<Vec<Part<'a>>> {
        let part = async |one: &'a SavedPart| {
            Ok(Part {
                name: one.name.clone(),
                release: one.preview.release.clone(),
                site: self.site(one.context.as_deref()).await?,
                goal: one.goal,
                source: Source::Saved(&one.preview),
                chart: one.chart.clone(),
                membership: one.membership.clone(),
                options: Options { timeout: given.timeout.or(one.timeout), ..one.preview.options(given.clone()) },
                how: one.preview.how(),
                output: ReleaseEvents::new(&one.name, progress),
            })
        };
        try_join_all(saved.releases.iter().map(part)).await
    }

    async fn survey_saved<'a>(
        &self,
        saved: &SavedStack,
        parts: Vec<Part<'a>>,
        shared: &Shared<'_>,
    ) -> Result<Survey<'a>> {
        let needs: Vec<_> = saved.releases.iter().map(|one| one.after.clone()).collect();
        let is_sound = needs.iter().flatten().all(|index| *index < needs.len());
        let order = is_sound.then(|| Order::new(&needs).ok()).flatten();
        let order = order.ok_or_else(|| stale("the order of the saved releases is damaged".into()))?;
        let mut sites = Vec::new();
        for (part, one) in parts.iter().zip(&saved.releases).unique_by(|(part, _)| &part.site.context) {
            let quiet = Events::quiet();
            Workflow { events: &quiet, ..self.single(part) }.check_cluster(&one.preview).await?;
            sites.push(part.site.clone());
        }
        let own: BTreeSet<ReleaseId> = parts.iter().map(|part| part.release.clone()).collect();
        let mut survey = Survey::begin(parts, order, shared).await?;
        survey.complete(shared).await;
        if survey.deletes_releases() {
            // With no file to go by, the records say who has come to need what.
            let (namespaces, mut others_of_stack) = (own.iter().map(|id| id.namespace.clone()).collect(), Vec::new());
            for site in sites {
                let others = records_of(&site.cluster, &saved.heading.stack, &namespaces).await?.0.into_iter();
                let others = others.filter(|other| !own.contains(&other.release));
                others_of_stack.extend(others.map(|it| OtherRelease {
                    site: site.clone(),
                    release: it.release,
                    needs: None,
                }));
            }
            survey.check_needs(others_of_stack).await?;
            survey.check_finalizers().await?;
        }
        survey.report()?;
        survey.check_is_meant(shared).await.map(|()| survey)
    }
}
