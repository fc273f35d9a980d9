//! What `run` and `diff` are about: a source, a stack or a saved preview. Each gives the same kind of run.

use std::cell::Cell;
use std::rc::Rc;

use super::context::Context;
use super::flags::SourceFlags;
use super::sites::Sites;
use super::stack::StackFlags;
use crate::cluster::Cluster;
use crate::engine::{Options, history_if_settled};
use crate::plan::{Derivation, Phase};
use crate::release::History;
use crate::report::Result;
use crate::source::Located;
use crate::stack::Stack;
use crate::workflow::stack::Selection;
use crate::workflow::{Job, Part, Run, SavedRun};

pub enum RunSubject<'a> {
    /// With the history that was read while connecting, which serves the first run only.
    Release(Rc<Located>, Cluster, Cell<Option<Box<History>>>),
    /// With the names of the releases that the flags choose.
    Stack(&'a Rc<Stack>, Sites, Vec<String>),
    Saved(SavedRun, Sites),
}

impl<'a> RunSubject<'a> {
    /// `doing` heads the output. A `phase` that a single source lacks is refused before any cluster is contacted.
    pub async fn find(
        cx: &'a Context,
        source: &SourceFlags,
        chosen: &StackFlags,
        doing: &str,
        phase: Option<&str>,
    ) -> Result<Self> {
        if let Some(stack) = super::stack::of(cx, source)? {
            return Ok(Self::Stack(stack, Sites::of(cx, stack), chosen.names(stack)?));
        }
        let located = cx.locate(source).await?;
        phase.map_or(Ok(()), |phase| located.check_phase(phase))?;
        let read = async |cluster: &Cluster| history_if_settled(cluster, &located.release).await;
        let (cluster, history) = cx.connect_reading(doing, &located.release, read).await?;
        let may_mean_file = located.is_stored() && ["diff", Phase::INIT, Phase::UPDATE].contains(&doing);
        if let Some(name) = cx.member.as_ref().filter(|_| may_mean_file) {
            cx.ui.note(format!("--release uses the stored release {name}; `--only {name}` reads the stack file"));
        }
        Ok(Self::Release(Rc::new(located), cluster, history.map(Box::new).into()))
    }

    /// With no phase: update, or else init.
    pub async fn run(&self, phase: Option<&str>, how: Derivation, options: Options) -> Result<Run> {
        let named = phase.unwrap_or(Phase::UPDATE);
        match self {
            Self::Release(located, cluster, history) => {
                let job = Job::Source { located: located.clone(), phase: phase.map(str::to_owned) };
                let history = history.take().map(|history| *history);
                Ok(Run::alone(named, Part { how, history, ..Part::new(cluster, &located.release, job, options) }))
            }
            Self::Stack(stack, host, only) => Selection { host, stack, phase: named, only, how, options }.run().await,
            Self::Saved(saved, host) => saved.run(host, options).await,
        }
    }
}
