//! Finds and reads a plan's manifests, each once, and keeps a copy of what was used.

use std::collections::{HashMap, HashSet};

use indexmap::IndexMap;
use itertools::Itertools;

use super::folder::{Folder, FolderListing, Program, StoredPlan};
use super::template::{ArgumentScope, Renderer, Strictness};
use crate::manifest::{self, Kind, Object, Scopes, SkippedFile, keys};
use crate::plan::Hook;
use crate::report::{Failure, Location, Result};

const DIRECTORIES: [&str; 3] = ["", "manifests", "templates"];
const SUFFIXES: [&str; 7] = ["", ".yaml", ".yml", ".json", ".yaml.j2", ".yml.j2", ".json.j2"];
const MAX_DEPTH: usize = 8;

pub struct Library<'a> {
    pub folder: &'a dyn Folder,
    pub context: &'a Renderer,
    pub namespace: &'a str,
    /// The annotations that the plan's `readiness` gives each kind.
    pub readiness: Vec<(String, &'static str, String)>,
    /// That of the steps being compiled.
    pub scope: ArgumentScope,
    /// The templates that use `args` or `run`. They are rendered for each step, and are no part of the release.
    per_run: HashSet<String>,
    /// The manifests that steps name, by path.
    named: IndexMap<String, Vec<Object>>,
    /// The CRDs among them, which decide where custom resources are placed.
    definitions: Vec<Object>,
    /// The templates that lack a value, by path.
    unrendered: HashMap<String, Failure>,
    /// The first such lack among the files asked for since it was last taken.
    pub lack: Option<Failure>,
    /// The first lack in a file that a step applies.
    pub applied_lack: Option<Failure>,
    stored: StoredPlan,
    warnings: Vec<String>,
    /// By the folder that a step names.
    skipped: IndexMap<String, Vec<SkippedFile>>,
}

/// What the plan's folder turned out to hold.
pub struct FolderContents {
    pub objects: Vec<Object>,
    pub unused: Vec<Location>,
    pub stored: StoredPlan,
    pub warnings: Vec<String>,
    pub skipped: Vec<SkippedFile>,
}

/// The file in `actions/` that defines an action.
pub enum CustomAction {
    Objects(Vec<Object>),
    Program(Program),
}

impl<'a> Library<'a> {
    pub fn new(folder: &'a dyn Folder, path: &str, text: &str, context: &'a Renderer, namespace: &'a str) -> Self {
        let files = [(path.to_owned(), text.to_owned())].into();
        let stored =
            StoredPlan { path: path.to_owned(), files, stranger: folder.is_a_strangers(), ..StoredPlan::default() };
        let (named, definitions, unrendered, lack, warnings) = Default::default();
        let (readiness, scope, per_run, applied_lack, skipped) = Default::default();
        Self {
            folder,
            context,
            namespace,
            readiness,
            scope,
            per_run,
            applied_lack,
            named,
            definitions,
            unrendered,
            lack,
            stored,
            warnings,
            skipped,
        }
    }

    /// The objects of a step's `file`.
    pub fn objects(&mut self, name: &str, named_at: &Location) -> Result<Vec<Object>> {
        let mut objects = Vec::new();
        for path in self.resolve(name, named_at)? {
            if !self.named.contains_key(&path) {
                let read = self.read(&path)?;
                let read = if self.per_run.contains(&path) { Vec::new() } else { read };
                self.definitions
                    .extend(read.iter().filter(|one| one.kind() == Kind::CustomResourceDefinition).cloned());
                self.named.insert(path.clone(), read);
            }
            if self.per_run.contains(&path) {
                objects.extend(self.read(&path)?);
            }
            self.lack = self.lack.take().or_else(|| self.unrendered.get(&path).cloned());
            objects.extend(self.named.get(&path).into_iter().flatten().cloned());
        }
        Ok(objects)
    }

    /// Fails if one of these files, which have been read, is rendered for each run. Notes a lack among them.
    pub fn check_recordable(&mut self, name: &str, named_at: &Location) -> Result<()> {
        for path in self.resolve(name, named_at)? {
            if self.per_run.contains(&path) {
                return Err(not_recordable(&self.folder.locate(&path)));
            }
            self.applied_lack = self.applied_lack.take().or_else(|| self.unrendered.get(&path).cloned());
        }
        Ok(())
    }

    /// Lets the steps take their defaults from a chart's objects. No file has an empty path.
    pub fn add_charts(&mut self, objects: &[Object]) {
        self.named.insert(String::new(), objects.to_vec());
    }

    /// For a plan with a chart, whose hooks and other manifests are not the plan's: the files that were read, and the
    /// warnings.
    pub fn finish_beside_chart(self) -> (StoredPlan, Vec<String>) {
        (self.stored, self.warnings.into_iter().unique().collect())
    }

    /// The objects of every file named so far.
    pub fn named_objects(&self) -> impl Iterator<Item = &Object> {
        self.named.values().flatten()
    }

    pub fn custom_action(&mut self, name: &str) -> Result<Option<CustomAction>> {
        let path = format!("actions/{name}");
        let mut manifests = SUFFIXES.iter().skip(1).map(|suffix| format!("{path}{suffix}"));
        if let Some(manifest) =
            manifests.find(|manifest| self.folder.is_file(manifest)).or_else(|| self.in_any_case(&path))
        {
            return Ok(Some(CustomAction::Objects(self.read(&manifest)?)));
        }
        let program = self.folder.program(&path);
        self.stored.executables.extend(program.is_some().then_some(path));
        Ok(program.map(CustomAction::Program))
    }

    pub fn custom_action_names(&self) -> Vec<String> {
        let name = |path: &String| stem(path.trim_start_matches("actions/")).to_owned();
        self.folder.list("actions", 1).files.iter().map(name).collect()
    }

    /// Adds the hooks of manifests that no step names, since only an event runs them.
    pub fn finish(mut self) -> Result<FolderContents> {
        let mut first_files = HashMap::new();
        let mut objects = Vec::new();
        // Phases may each have their own version of an object. Repeats within a file are for lint to see.
        for (path, read) in &self.named {
            objects
                .extend(read.iter().filter(|object| *first_files.entry(object.id()).or_insert(path) == path).cloned());
        }
        let mut unused = Vec::new();
        let FolderListing { files, mut faults, .. } = self.manifests_in_reach();
        for path in files {
            if self.named.contains_key(&path) {
                continue;
            }
            let text = self.folder.skim(&path).map_err(|fault| faults.push(fault)).ok().flatten().unwrap_or_default();
            if !text.contains("apiVersion") || !text.contains("metadata") {
                continue;
            }
            let read = if text.contains(keys::HELM_HOOK) { self.read(&path)? } else { Vec::new() };
            if self.per_run.contains(&path) {
                return Err(not_recordable(&self.folder.locate(&path)));
            }
            let (hooks, others): (Vec<_>, Vec<_>) = read.into_iter().partition(|o| Hook::recognise(o).is_some());
            if hooks.is_empty() || !others.is_empty() {
                unused.push(self.folder.locate(&path));
            }
            objects.extend(hooks);
        }
        self.warnings.extend(faults.iter().map(|fault| format!("{fault}. If it holds a hook, that hook will not run")));
        Ok(FolderContents {
            objects,
            unused,
            stored: self.stored,
            warnings: self.warnings.into_iter().unique().collect(),
            skipped: self.skipped.into_values().flatten().collect(),
        })
    }

    fn resolve(&mut self, name: &str, named_at: &Location) -> Result<Vec<String>> {
        let portable = name.trim().replace('\\', "/");
        let name = portable.trim_start_matches("./").trim_end_matches('/');
        let name = if name == "." { "" } else { name };
        let bases =
            DIRECTORIES.map(|directory| if directory.is_empty() { name.into() } else { format!("{directory}/{name}") });
        let files = bases.iter().flat_map(|base| SUFFIXES.map(|suffix| format!("{base}{suffix}")));
        let files: Vec<String> = files.filter(|path| self.folder.is_file(path)).collect();
        if let [first, second, ..] = files.as_slice() {
            self.warnings.push(format!("{named_at}: `{name}` could be {first} or {second}; using the first"));
        }
        if let Some(first) = files.into_iter().next() {
            return Ok(vec![first]);
        }
        for base in &bases {
            let listing = self.manifests_in(base, MAX_DEPTH).whole()?;
            let is_read = |path: &str| stem(path) != path || self.named.contains_key(path);
            self.skipped.entry(base.clone()).or_insert_with(|| self.folder.skipped(base, &is_read));
            if !listing.files.is_empty() {
                return Ok(listing.files);
            }
        }
        if let Some(path) = bases.iter().find_map(|base| self.in_any_case(base)) {
            return Ok(vec![path]);
        }
        let known = self.manifests_in_reach().files;
        let names =
            known.iter().map(|path| stem(path.trim_start_matches("manifests/").trim_start_matches("templates/")));
        let message =
            format!("there is no manifest or folder `{name}` beside the plan, in manifests/ or in templates/");
        Err(Failure::input(named_at, message)
            .suggest(name, names)
            .hint("create that file, or correct the step's `file`"))
    }

    /// The manifest whose path is `base` and an ending.
    fn in_any_case(&self, base: &str) -> Option<String> {
        let directory = base.rsplit_once('/').map_or("", |(directory, _)| directory);
        self.folder.list(directory, 1).files.into_iter().find(|path| path != base && stem(path) == base)
    }

    fn manifests_in(&self, directory: &str, depth: usize) -> FolderListing {
        let mut listing = self.folder.list(directory, depth);
        listing.files.retain(|path| {
            stem(path) != path && *path != self.stored.path && (!directory.is_empty() || !path.starts_with("actions/"))
        });
        listing
    }

    fn manifests_in_reach(&self) -> FolderListing {
        let mut all = FolderListing::default();
        for directory in DIRECTORIES {
            let listing = self.manifests_in(directory, if directory.is_empty() { 1 } else { MAX_DEPTH });
            all.files.extend(listing.files);
            all.faults.extend(listing.faults);
        }
        all
    }

    fn read(&mut self, path: &str) -> Result<Vec<Object>> {
        let file = self.folder.locate(path);
        let source = self.folder.read(path)?.unwrap_or_default();
        let is_template = path.to_ascii_lowercase().ends_with(".j2");
        let mut manifest = if is_template {
            let scope = self.context.is_per_run(&source).then_some(&self.scope);
            self.per_run.extend(scope.map(|_| path.to_owned()));
            let is_tentative =
                self.context.strictness == Strictness::Draft || scope.is_some_and(|scope| scope.is_rehearsal);
            let text = match self.context.render(&source, scope, &file, true)? {
                Err(lack) if scope.is_some() => {
                    self.lack.get_or_insert(lack);
                    String::new()
                }
                // Any phase may run a hook, so none could do without it.
                Err(lack) if !source.contains(keys::HELM_HOOK) => {
                    self.lack.get_or_insert_with(|| lack.clone());
                    self.unrendered.insert(path.to_owned(), lack);
                    String::new()
                }
                rendered => rendered?,
            };
            let read = manifest::read(&text, &file);
            if is_tentative { read.unwrap_or_default() } else { read? }
        } else {
            manifest::read(&source, &file)?
        };
        if manifest.objects.is_empty() && !is_template {
            self.warnings.push(format!("{file} holds no objects"));
        }
        self.stored.files.insert(path.to_owned(), source);
        self.warnings.extend(manifest.warnings);
        let scopes = Scopes::of(self.definitions.iter().chain(&manifest.objects));
        manifest.objects.iter_mut().for_each(|object| scopes.place(object, self.namespace));
        for (kind, key, rule) in &self.readiness {
            for object in &mut manifest.objects {
                let is_meant =
                    kind == object.kind_name() || *kind == format!("{}.{}", object.kind_name(), object.group());
                if is_meant && object.annotation(key).is_none() {
                    object.set_annotation(key, rule);
                }
            }
        }
        Ok(manifest.objects)
    }
}

fn not_recordable(file: &Location) -> Failure {
    Failure::input(file, "this manifest is stored in the release's record, so it cannot use `args` or `run`")
        .hint("use `values` here; arguments are for a step's params, a `run-job` and your own actions")
}

/// The path without a manifest's suffix, in any letter case.
fn stem(path: &str) -> &str {
    let lower = path.to_ascii_lowercase();
    SUFFIXES.iter().skip(1).find_map(|suffix| path.get(..lower.strip_suffix(suffix)?.len())).unwrap_or(path)
}
