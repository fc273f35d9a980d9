//! Tells what kind of source a path is.

use std::path::{Path, PathBuf};

use super::SourceFlags;
use super::chart::Chart;
use super::chart_plan::ChartPlan;
use super::disk::{Disk, Input, MAX_DEPTH, is_manifest};
use super::stack;
use super::tool::Tool;
use crate::manifest::{self, Fields, Manifest, Secrets};
use crate::plan::file::{FILE_NAMES, Folder, PlanFile};
use crate::plan::{Phase, Source, SourceKind};
use crate::report::{Failure, Location, Result};

const KUSTOMIZATIONS: [&str; 3] = ["kustomization.yaml", "kustomization.yml", "Kustomization"];

pub enum SourceInput {
    Plan {
        folder: Disk,
        file: String,
    },
    Chart(Chart),
    /// A plan that names a chart.
    ChartPlan(Box<ChartPlan>),
    /// Plain manifests, or a built kustomization.
    Objects {
        source: Source,
        manifest: Manifest,
    },
    /// No files: the release's record.
    Stored,
}

/// The phases of the plan at `path`, if there is one. Unlike [`Input::find`] it runs no program and reads no pipe.
pub fn written_phases(path: &Path) -> Option<Vec<Phase>> {
    let file = FILE_NAMES.iter().map(|name| path.join(name)).chain([path.to_owned()]).find(|file| file.is_file())?;
    let folder = Disk::new(file.parent()?, &Secrets::default());
    Some(PlanFile::open(&folder, file.file_name()?.to_str()?).ok()?.outline())
}

/// For a file that does not have a plan's name.
pub(super) fn reads_as_plan(text: &str) -> bool {
    text.contains("manifest_plan") && !text.contains("apiVersion")
}

impl SourceInput {
    pub async fn find(flags: &SourceFlags, secrets: &Secrets) -> Result<Self> {
        if let Some(reference) = &flags.chart {
            let chart = Chart::fetch(reference, flags.chart_version.as_deref(), &flags.helm_arguments().pull).await?;
            return if flags.helm.is_helms_line() { Ok(Self::Chart(chart)) } else { Self::of_chart(chart, secrets) };
        }
        match &flags.paths[..] {
            // Beside a stack, a release that is named is an ordinary one.
            [] if flags.release.is_some() && stack::file_at(Path::new(".")).is_some() => Ok(Self::Stored),
            [] => Ok(Self::plan_or_chart(Path::new("."), secrets).await?.unwrap_or(Self::Stored)),
            [path] => Self::at(path, secrets).await,
            several => Self::joined(several, secrets).await,
        }
    }

    fn of_plan(folder: Disk, file: String) -> Result<Self> {
        let reference = PlanFile::open(&folder, &file)?.chart();
        Ok(match reference {
            Some(reference) => Self::ChartPlan(Box::new(ChartPlan::new(folder, file, reference))),
            None => Self::Plan { folder, file },
        })
    }

    /// A chart's folder may have a plan for it.
    pub fn of_chart(chart: Chart, secrets: &Secrets) -> Result<Self> {
        let folder = Disk::new(&chart.path, secrets);
        let is_for_it = |file: &&str| {
            let text = folder.skim(file).ok().flatten().unwrap_or_default();
            let documents = manifest::yaml::load(&text, &folder.locate(file)).unwrap_or_default().documents;
            documents.first().is_some_and(|document| document.value.text("chart").trim_end_matches('/') == ".")
        };
        match FILE_NAMES.into_iter().find(is_for_it) {
            Some(file) => Self::of_plan(folder, file.to_owned()),
            None => Ok(Self::Chart(chart)),
        }
    }

    /// Its chart, if that has been fetched.
    pub(super) fn chart(&self) -> Option<&Chart> {
        match self {
            Self::Chart(chart) => Some(chart),
            Self::ChartPlan(plan) => plan.fetched(),
            _ => None,
        }
    }

    async fn joined(paths: &[PathBuf], secrets: &Secrets) -> Result<Self> {
        let (mut all, mut names) = (Manifest::default(), Vec::new());
        for path in paths {
            let Self::Objects { source: Source { kind: SourceKind::Manifests, name, .. }, manifest } =
                Self::at(path, secrets).await?
            else {
                return Err(Failure::usage(format!(
                    "only manifests can be given with several -f, and {} is something else",
                    path.display()
                ))
                .hint("a file of values goes after --values"));
            };
            all.absorb(manifest);
            names.push(name);
        }
        Self::objects(SourceKind::Manifests, &names.join(", "), all)
    }

    async fn at(path: &Path, secrets: &Secrets) -> Result<Self> {
        stack::check_is_none(path)?;
        if path.is_dir() {
            return Self::folder(path, secrets).await;
        }
        let name = path.file_name().unwrap_or_default().to_string_lossy().into_owned();
        let parent = path.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new("."));
        if path.is_file() && (name == "Chart.yaml" || KUSTOMIZATIONS.contains(&name.as_str())) {
            return Self::folder(parent, secrets).await;
        }
        if path.is_file() && (name.ends_with(".tgz") || name.ends_with(".tar.gz")) {
            return Ok(Self::Chart(Chart::local(path).await?));
        }
        let text = Input::read(path, secrets)?.text;
        let is_plan = FILE_NAMES.contains(&name.as_str()) || reads_as_plan(&text);
        match (is_plan, path.is_file()) {
            (true, true) => Self::of_plan(Disk::new(parent, secrets), name),
            (true, false) => Err(Failure::usage("a plan cannot be read from a pipe, as it names files beside it")
                .hint("pass its path to -f")),
            (false, _) => {
                let shown = if name == "-" { "stdin".into() } else { path.display().to_string() };
                Self::objects(SourceKind::Manifests, &shown, manifest::read(&text, &Location::file(shown.as_str()))?)
            }
        }
    }

    /// The kind and name that a record of it would have. `None` for a stored release.
    pub fn source(&self) -> Option<Source> {
        match self {
            Self::Plan { folder, .. } => Some(Source { kind: SourceKind::Plan, name: folder.name(), version: None }),
            Self::Chart(chart) => Some(Source { kind: SourceKind::Chart, name: chart.name.clone(), version: None }),
            Self::ChartPlan(plan) => {
                Some(Source { kind: SourceKind::Chart, name: plan.reference.chart.clone(), version: None })
            }
            Self::Objects { source, .. } => Some(source.clone()),
            Self::Stored => None,
        }
    }

    async fn plan_or_chart(path: &Path, secrets: &Secrets) -> Result<Option<Self>> {
        let folder = Disk::new(path, secrets);
        match FILE_NAMES.into_iter().filter(|name| folder.is_file(name)).collect::<Vec<_>>().as_slice() {
            [] if folder.is_file("Chart.yaml") => Ok(Some(Self::Chart(Chart::local(path).await?))),
            [] => Ok(None),
            [file] => stack::check_is_none(path).and_then(|()| Self::of_plan(folder, (*file).to_owned()).map(Some)),
            several => {
                Err(Failure::usage(format!("{} has more than one plan file: {}", path.display(), several.join(", ")))
                    .hint("choose one with -f FILE"))
            }
        }
    }

    async fn folder(path: &Path, secrets: &Secrets) -> Result<Self> {
        if let Some(found) = Self::plan_or_chart(path, secrets).await? {
            return Ok(found);
        }
        let folder = Disk::new(path, secrets);
        if KUSTOMIZATIONS.iter().any(|name| folder.is_file(name)) {
            let mut command = Tool::KUBECTL.command();
            command.arg("kustomize").arg(folder.local("").unwrap_or_default());
            let built = Tool::KUBECTL.run(command, "build the kustomization").await?;
            let file = Location::file(format!("{} (built)", path.display()));
            let mut read = manifest::read(&built.stdout, &file)?;
            read.warnings.extend(built.warnings);
            return Self::objects(SourceKind::Kustomization, &folder.name(), read);
        }
        let listing = folder.list("", MAX_DEPTH).whole()?;
        let mut all = Manifest { skipped: folder.skipped("", &is_manifest), ..Manifest::default() };
        for file in listing.files.iter().filter(|file| is_manifest(file)) {
            let location = folder.locate(file);
            let text = folder.read(file)?.ok_or_else(|| {
                Failure::input(&location, "the file was deleted while it was being read")
                    .hint("run again once nothing else is changing the folder")
            })?;
            let read = manifest::read(&text, &location)?;
            all.warnings.extend(read.objects.is_empty().then(|| format!("{location} holds no objects")));
            all.absorb(read);
        }
        Self::objects(SourceKind::Manifests, &folder.name(), all)
    }

    fn objects(kind: SourceKind, name: &str, manifest: Manifest) -> Result<Self> {
        // An empty pipe is more likely a failed command than a wish to prune everything.
        if manifest.objects.is_empty() {
            return Err(Failure::usage(format!("{name} holds no objects"))
                .hint("-f takes a plan file or its folder, a chart, a kustomization, or manifests"));
        }
        let name = name.rsplit(['/', '\\']).next().unwrap_or(name).to_owned();
        Ok(Self::Objects { source: Source { kind, name, version: None }, manifest })
    }
}
