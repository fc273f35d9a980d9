//! Finds a stack file, and the sources of its releases.

mod chart_files;
mod inputs;
mod values;

use std::cell::RefCell;
use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::sync::Arc;

pub use chart_files::{Asks, ChartInput};
use tokio::sync::{OnceCell, Semaphore};

pub use values::FinalValues;

use self::inputs::LocalInputs;
use self::values::ValueFiles;
use super::chart::Chart;
use super::disk::{Disk, Input, read_verbatim};
use super::input::reads_as_plan;
use super::pins::{Pins, is_fetched};
use super::{GivenValues, HelmArguments, Located, SourceFlags, SourceInput};
use crate::manifest::Secrets;
use crate::plan::ChartReference;
use crate::plan::file::{FILE_NAMES, PlanFile};
use crate::report::{Failure, Location, Result};
use crate::stack::{GivenVariable, Member, Origin, Stack, StackInput, is_stack};

/// The one plan file or stack file in a folder, or else the file itself.
pub fn own_file(path: &Path) -> Option<PathBuf> {
    let folder = if path == Path::new(".") { Path::new("") } else { path };
    let mut named = FILE_NAMES.iter().map(|name| folder.join(name)).filter(|file| file.is_file());
    match (named.next(), named.next()) {
        (Some(only), None) => Some(only),
        _ => path.is_file().then(|| path.to_owned()),
    }
}

/// The stack file that `path` is or holds. A file that cannot be read is reported by whatever reads it next.
pub fn file_at(path: &Path) -> Option<PathBuf> {
    own_file(path).filter(|file| read_verbatim(file).is_ok_and(|text| is_stack(&text)))
}

pub(super) fn check_is_none(path: &Path) -> Result<()> {
    file_at(path).map_or(Ok(()), |file| {
        Err(Failure::usage(format!("{} is a stack, and only a single release can be used here", file.display()))
            .hint("name one of its releases, or point at that release's own files"))
    })
}

/// The keys under `releases` or `environments` of the stack at `path`, for completion. It runs no program.
pub fn names(path: &Path, section: &str) -> Option<Vec<String>> {
    let document: serde_yaml::Value =
        crate::plan::values::document(&read_verbatim(&file_at(path)?).ok()?, &Location::file("")).ok()?;
    Some(document.get(section)?.as_mapping()?.keys().filter_map(|key| Some(key.as_str()?.to_owned())).collect())
}

pub fn read(file: &Path, environment: Option<&str>, variables: &[GivenVariable], secrets: &Secrets) -> Result<Stack> {
    let (folder, Input { text, encryption }) = (file.parent().unwrap_or(Path::new("")), Input::read(file, secrets)?);
    Stack::read(&StackInput {
        text: &text,
        was_encrypted: encryption.is_some(),
        path: file,
        unnamed: &Disk::new(folder, secrets).name(),
        environment,
        variables,
        inputs: Arc::new(LocalInputs { folder: folder.to_owned(), secrets: secrets.clone() }),
        secrets,
    })
}

/// The chart that the stack's lock pins for a release.
pub fn chart_to_pin(stack: &Stack, origin: &Origin) -> Result<Option<ChartReference>> {
    match origin {
        Origin::Chart { reference, local } => Ok(is_fetched(reference, local).then(|| reference.clone())),
        Origin::Path(path) => {
            let is_covered =
                |file: &PathBuf| is_plan(origin) && obeys_stack(file.parent().unwrap_or(Path::new("")), stack);
            own_file(path).filter(is_covered).map_or(Ok(None), |file| chart_of_plan(&file, &stack.secrets))
        }
    }
}

/// Whether a plan in this folder goes by the stack's lock, and has none of its own.
fn obeys_stack(folder: &Path, stack: &Stack) -> bool {
    let whole = |folder: &Path| Path::new(".").join(folder).canonicalize().ok();
    !Pins::exist_in(folder) || whole(folder) == whole(&stack.folder)
}

/// `None` unless the plan fetches a chart.
pub fn chart_of_plan(file: &Path, secrets: &Secrets) -> Result<Option<ChartReference>> {
    let folder = Disk::new(file.parent().unwrap_or(Path::new("")), secrets);
    let reference = PlanFile::open(&folder, &file.file_name().unwrap_or_default().to_string_lossy())?.chart();
    Ok(reference.filter(|reference| is_fetched(reference, &folder.root.join(&reference.chart))))
}

/// How much of a release's files a command needs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Extent {
    /// Only where the release is, which a plan may have a say in.
    Place,
    /// A plan, whose phases come from its files. The rest act on what is installed.
    Plan,
    Whole,
}

/// Fetches each chart once, and limits how many programs run at a time.
pub struct Sources {
    charts: RefCell<HashMap<ChartReference, Rc<OnceCell<Result<Chart>>>>>,
    turns: Semaphore,
}

impl Default for Sources {
    fn default() -> Self {
        // Helm spends much of its time waiting for the server, and takes some 60 MB.
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        Self { charts: RefCell::default(), turns: Semaphore::new((cores * 2).clamp(16, 32)) }
    }
}

impl Sources {
    /// For work that starts Helm.
    pub async fn in_turn<T>(&self, work: impl Future<Output = T>) -> T {
        let _turn = self.turns.acquire().await;
        work.await
    }

    pub async fn locate(
        &self,
        stack: &Stack,
        member: &Member,
        default_namespace: &str,
        extent: Extent,
    ) -> Result<Located> {
        let wanted = member.namespace.as_deref().or(stack.namespace.as_deref());
        let in_namespace = async |namespace: &str| {
            let is_read = match extent {
                Extent::Place => wanted.is_none() && is_plan(&member.origin),
                Extent::Plan => is_plan(&member.origin),
                Extent::Whole => true,
            };
            let input = if is_read { self.input(stack, &member.origin).await? } else { SourceInput::Stored };
            let flags = flags_of(stack, member, &input, namespace)?;
            Located::of(input, &flags, None, namespace, &stack.secrets)
        };
        let locate = async {
            let located = in_namespace(wanted.unwrap_or(default_namespace)).await?;
            match (&located.release.namespace, wanted) {
                (pinned, Some(wanted)) if pinned != wanted => {
                    Err(Failure::usage(format!("its plan runs in the namespace {pinned}, and not in {wanted}"))
                        .hint(format!("give the release `namespace: {pinned}`, or take the namespace out of its plan")))
                }
                // Its values were rendered with another `release.namespace`.
                (pinned, None) if pinned != default_namespace => in_namespace(pinned).await,
                _ => Ok(located),
            }
        };
        locate.await.map_err(|failure| member.blame(failure))
    }

    async fn input(&self, stack: &Stack, origin: &Origin) -> Result<SourceInput> {
        let (reference, local) = match origin {
            Origin::Chart { reference, local } => (reference, local),
            Origin::Path(path) => {
                let flags = SourceFlags { paths: vec![path.clone()], ..SourceFlags::default() };
                let mut input = self.in_turn(SourceInput::find(&flags, &stack.secrets)).await?;
                if let SourceInput::ChartPlan(plan) = &mut input
                    && obeys_stack(&plan.folder.root, stack)
                {
                    plan.pinned_in.clone_from(&stack.folder);
                }
                return Ok(input);
            }
        };
        let find = async {
            match is_fetched(reference, local) {
                true => Pins::of(&stack.folder)?.fetch(reference).await,
                false => Chart::local(local).await,
            }
        };
        let cell = self.charts.borrow_mut().entry(reference.clone()).or_default().clone();
        cell.get_or_init(|| self.in_turn(find))
            .await
            .clone()
            .and_then(|chart| SourceInput::of_chart(chart, &stack.secrets))
    }
}

fn is_plan(origin: &Origin) -> bool {
    let Origin::Path(path) = origin else { return false };
    FILE_NAMES.iter().any(|name| path.ends_with(name) || path.join(name).is_file())
        || path.is_file() && read_verbatim(path).is_ok_and(|text| reads_as_plan(&text))
}

/// The flags that would run the member alone. Of `defaults`, it gets what its kind of source can take.
fn flags_of(stack: &Stack, member: &Member, input: &SourceInput, namespace: &str) -> Result<SourceFlags> {
    let named = SourceFlags { release: Some(member.name.clone()), ..SourceFlags::default() };
    let (takes_values, is_chart) = match input {
        SourceInput::Stored => return Ok(named),
        SourceInput::Objects { .. } => (false, false),
        SourceInput::Plan { .. } => (true, false),
        _ => (true, true),
    };
    let layers = member.default_values.iter().filter(|_| takes_values).chain(&member.values);
    let ValueFiles { files, has_secrets } = ValueFiles::render(stack, member, layers, namespace)?;
    let post_renderer = member.post_renderer.as_ref().filter(|it| is_chart || !it.is_default);
    Ok(SourceFlags {
        // The file is the whole truth, so the values of earlier runs are forgotten.
        values: GivenValues { files, reset: true, ..GivenValues::default() },
        post_renderer: post_renderer.map(|it| it.program.clone()),
        post_renderer_args: post_renderer.map(|it| it.arguments.clone()).unwrap_or_default(),
        helm: HelmArguments { guards_names: has_secrets, ..HelmArguments::default() },
        ..named
    })
}
