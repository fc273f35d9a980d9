//! From the command line and the folder to a context and a namespace. Every command is aimed here before it runs.

use std::path::{Path, PathBuf};
use std::rc::Rc;

use super::context::Context;
use super::flags::SourceFlags;
use super::sites::Sites;
use super::stack::StackFlags;
use crate::report::{Failure, Result};
use crate::source::stack::{self, Extent, Sources};
use crate::stack::{Stack, title};
use crate::workflow::stack::Host;

/// What a command line says of its subject, beside `-e`, `-n` and `--context`.
#[derive(Clone, Copy, Default)]
pub struct Naming<'a> {
    pub release: Option<&'a str>,
    /// Those of `-f`.
    pub paths: &'a [PathBuf],
    pub has_chart: bool,
    /// Whether the command reads a source, which then says itself where its release goes.
    pub reads_source: bool,
    /// Whether with no name it is about a whole stack.
    pub takes_stack: bool,
    /// The flag that chooses among a stack's releases, if one is given.
    pub narrowing: Option<&'static str>,
    /// Whether the command changes its subject, or saves a preview that will.
    pub writes: bool,
}

impl<'a> Naming<'a> {
    pub fn of_release(release: Option<&'a str>) -> Self {
        Self { release, ..Self::default() }
    }

    pub fn of_source(source: &'a SourceFlags, stack: &StackFlags) -> Self {
        let (release, has_chart) = (source.release.as_deref(), source.chart.is_some());
        Self {
            release,
            paths: &source.paths,
            has_chart,
            reads_source: true,
            takes_stack: true,
            narrowing: stack.narrowing(),
            writes: false,
        }
    }
}

/// The context in which the release's name means the right release, or which holds the stack that is meant.
pub async fn resolve(mut cx: Context, naming: Naming<'_>) -> Result<Context> {
    let pointed_at = if let [path] = naming.paths { stack::file_at(path) } else { None };
    let may_be_here = naming.release.is_some() || naming.paths.is_empty() && !naming.has_chart;
    let is_explicit = cx.environment.is_some() || !cx.variables.is_empty() || pointed_at.is_some();
    let file = pointed_at.or_else(|| stack::file_at(Path::new(".")).filter(|_| may_be_here));
    if let Some(flag) = naming.narrowing.filter(|_| file.is_none() || naming.release.is_some()) {
        return Err(for_stacks_only(flag));
    }
    let Some(file) = file else {
        return match cx.environment {
            Some(_) => Err(for_stacks_only("--environment")),
            None if !cx.variables.is_empty() => Err(for_stacks_only("--var")),
            None => Ok(by_plan_here(cx, naming).await),
        };
    };
    // A file that cannot be read may well have that member.
    let is_stranger =
        |name: &str| stack::names(&file, "releases").is_some_and(|names| names.iter().all(|it| it != name));
    let is_outside =
        naming.release.map_or(!naming.takes_stack, |name| cx.connection.namespace.is_some() || is_stranger(name));
    if is_outside && !is_explicit {
        return Ok(cx);
    }
    let stack = read(&cx, &file).map_err(|failure| match naming.release {
        Some(name) if !is_explicit => {
            failure.hint(format!("for a release {name} outside this stack, give its namespace with -n"))
        }
        _ => failure,
    })?;
    let sites = Sites::of(&cx, &stack);
    match naming.release {
        Some(name) => member(&sites, &stack, name, naming.writes).await,
        None if naming.takes_stack => {
            cx.stack = Some(Rc::new(stack));
            Ok(cx)
        }
        None => Ok(sites.at(None).await),
    }
}

fn read(cx: &Context, file: &Path) -> Result<Stack> {
    let mut stack = stack::read(file, cx.environment.as_deref(), &cx.variables, &cx.ui.secrets)?;
    let given =
        [("--context", &cx.connection.context, &stack.context), ("-n", &cx.connection.namespace, &stack.namespace)];
    for (flag, given, own) in given {
        if let Some((given, own)) = given.as_ref().zip(own.as_ref()).filter(|(given, own)| given != own) {
            let title = title(&stack.name, stack.environment.as_deref());
            return Err(Failure::usage(format!("the stack {title} runs in {own}, but {flag} says {given}"))
                .hint(format!("drop {flag}, or change {}", file.display())));
        }
    }
    stack.namespace = stack.namespace.or(cx.connection.namespace.clone());
    Ok(stack)
}

async fn member(sites: &Sites, stack: &Stack, name: &str, writes: bool) -> Result<Context> {
    let member = stack.index_of(name).map(|index| &stack.members[index]).ok_or_else(|| stack.unknown_member(name))?;
    if writes && !member.is_enabled {
        let title = title(&stack.name, stack.environment.as_deref());
        return Err(Failure::refused(format!("{name} is disabled in the stack {title}; nothing was changed"))
            .hint("name an environment that enables it with -e, or give its namespace with -n and no -e"));
    }
    let context = member.context.as_deref();
    let namespace = match member.namespace.as_ref().or(stack.namespace.as_ref()) {
        Some(namespace) => namespace.clone(),
        // Its plan may insist on one.
        None => {
            Sources::default()
                .locate(stack, member, &sites.namespace(context).await, Extent::Place)
                .await?
                .release
                .namespace
        }
    };
    let mut cx = sites.at(context).await;
    cx.connection.namespace = Some(namespace);
    cx.member = member.is_enabled.then(|| name.to_owned());
    Ok(cx)
}

/// In the folder of a release's plan, the plan's namespace comes before the context's.
async fn by_plan_here(mut cx: Context, naming: Naming<'_>) -> Context {
    if let Some(name) = naming.release.filter(|_| !naming.reads_source && cx.connection.namespace.is_none()) {
        let here = cx.locate(&SourceFlags::default()).await.ok().map(|located| located.release);
        cx.connection.namespace = here.filter(|release| release.name == name).map(|release| release.namespace);
    }
    cx
}

pub fn for_stacks_only(flag: &str) -> Failure {
    Failure::usage(format!("{flag} is for a stack, and this command is not about one"))
        .hint("a stack is a lifecycle.yaml with `releases`; run in its folder, or point at it with -f")
}
