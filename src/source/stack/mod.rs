//! Finds a stack file, and the sources of its releases.

mod chart_files;

use std::cell::RefCell;
use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::rc::Rc;

pub use chart_files::{Asks, ChartInput};
use tokio::sync::{OnceCell, Semaphore};

use super::chart::Chart;
use super::disk::{Disk, Input, hold_input, read_verbatim};
use super::input::reads_as_plan;
use super::{GivenValues, Located, SourceFlags, SourceInput};
use crate::manifest::Secrets;
use crate::plan::file::FILE_NAMES;
use crate::report::{Failure, Location, Result};
use crate::stack::{Layer, Member, Origin, Stack, is_stack};

/// The one plan file or stack file in a folder, or else the file itself.
fn own_file(path: &Path) -> Option<PathBuf> {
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

pub fn read(file: &Path, environment: Option<&str>, secrets: &Secrets) -> Result<Stack> {
    let folder = Disk::new(file.parent().unwrap_or(Path::new("")), secrets);
    let mut stack = Stack::read(&Input::read(file, secrets)?.text, file, &folder.name(), environment)?;
    stack.secrets = secrets.clone();
    Ok(stack)
}

/// A reference, its version and its repository.
type ChartKey = (String, Option<String>, Option<String>);

/// Fetches each chart once, and limits how many programs run at a time.
pub struct Sources {
    charts: RefCell<HashMap<ChartKey, Rc<OnceCell<Result<Chart>>>>>,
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

    /// Unless it `deploys`, only a plan is read from its files: the rest act on what is installed.
    pub async fn locate(
        &self,
        stack: &Stack,
        member: &Member,
        default_namespace: &str,
        deploys: bool,
    ) -> Result<Located> {
        let wanted = member.namespace.as_deref().or(stack.namespace.as_deref());
        let locate = async {
            let (input, values) = match deploys || is_plan(&member.origin) {
                true => (self.input(&member.origin, &stack.secrets).await?, values_of(member)),
                false => (SourceInput::Stored, GivenValues::default()),
            };
            let flags = SourceFlags { release: Some(member.name.clone()), values, ..SourceFlags::default() };
            let located = Located::of(input, &flags, None, wanted.unwrap_or(default_namespace), &stack.secrets)?;
            match (&located.release.namespace, wanted) {
                (pinned, Some(wanted)) if pinned != wanted => {
                    Err(Failure::usage(format!("its plan runs in the namespace {pinned}, and not in {wanted}"))
                        .hint(format!("give the release `namespace: {pinned}`, or take the namespace out of its plan")))
                }
                _ => Ok(located),
            }
        };
        locate.await.map_err(|failure| member.blame(failure))
    }

    async fn input(&self, origin: &Origin, secrets: &Secrets) -> Result<SourceInput> {
        let path = match origin {
            Origin::Path(path) => path,
            Origin::Chart { local, repo: None, reference, .. }
                if local.exists() || reference.starts_with(['.', '/']) =>
            {
                return self.chart((local.display().to_string(), None, None), Chart::local(local), secrets).await;
            }
            Origin::Chart { reference, version, repo, .. } => {
                let flags = Vec::from_iter(repo.iter().map(|url| format!("--repo={url}")));
                let fetch = Chart::fetch(reference, version.as_deref(), &flags);
                return self.chart((reference.clone(), version.clone(), repo.clone()), fetch, secrets).await;
            }
        };
        let flags = SourceFlags { paths: vec![path.clone()], ..SourceFlags::default() };
        self.in_turn(SourceInput::find(&flags, secrets)).await
    }

    async fn chart(
        &self,
        key: ChartKey,
        fetch: impl Future<Output = Result<Chart>>,
        secrets: &Secrets,
    ) -> Result<SourceInput> {
        let cell = self.charts.borrow_mut().entry(key).or_default().clone();
        cell.get_or_init(|| self.in_turn(fetch)).await.clone().and_then(|chart| SourceInput::of_chart(chart, secrets))
    }
}

fn is_plan(origin: &Origin) -> bool {
    let Origin::Path(path) = origin else { return false };
    FILE_NAMES.iter().any(|name| path.ends_with(name) || path.join(name).is_file())
        || path.is_file() && read_verbatim(path).is_ok_and(|text| reads_as_plan(&text))
}

/// The file is the whole truth, so the values of earlier runs are forgotten.
fn values_of(member: &Member) -> GivenValues {
    let file = |layer: &Layer| match layer {
        Layer::File(path) => path.clone(),
        Layer::Inline { name, text } => hold_input(name, text),
    };
    GivenValues { files: member.values.iter().map(file).collect(), reset: true, ..GivenValues::default() }
}
