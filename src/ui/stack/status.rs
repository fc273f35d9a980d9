//! How a stack stands: a line for each release, and what is wrong with those that are not healthy.

use itertools::Itertools;
use serde::Serialize;

use crate::ui::releases::Standing;
use crate::ui::style::{Style, clean};
use crate::ui::table::{columns, fitted, hang, table};
use crate::ui::{StatusView, tree};

#[derive(Serialize)]
pub struct StackStatus {
    pub stack: String,
    pub environment: Option<String>,
    /// Whether every enabled release of the file is installed and healthy.
    pub healthy: bool,
    pub releases: Vec<ReleaseStatus>,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Presence {
    Member,
    Disabled,
    /// It has left the file.
    Departed,
}

#[derive(Serialize)]
pub struct ReleaseStatus {
    pub release: String,
    pub context: Option<String>,
    pub membership: Presence,
    pub needs: Vec<String>,
    #[serde(flatten)]
    detail: Detail,
    #[serde(skip)]
    cause: String,
}

#[derive(Serialize)]
#[serde(untagged)]
enum Detail {
    Recorded(Box<StatusView>),
    Absent { name: String, namespace: String, status: &'static str, healthy: bool },
}

impl ReleaseStatus {
    pub fn absent(release: &str, namespace: &str, membership: Presence) -> Self {
        let status = if membership == Presence::Disabled { "disabled" } else { "not-installed" };
        let detail =
            Detail::Absent { name: release.to_owned(), namespace: namespace.to_owned(), status, healthy: false };
        Self { release: release.to_owned(), context: None, membership, needs: Vec::new(), detail, cause: String::new() }
    }

    #[must_use]
    pub fn with(self, view: StatusView, cause: &str) -> Self {
        Self { detail: Detail::Recorded(Box::new(view)), cause: cause.to_owned(), ..self }
    }
}

impl StackStatus {
    pub fn new(stack: &crate::stack::Stack, releases: Vec<ReleaseStatus>) -> Self {
        let mut members = releases.iter().filter(|one| one.membership == Presence::Member);
        let healthy = members.all(|one| matches!(&one.detail, Detail::Recorded(view) if view.healthy));
        Self { stack: stack.name.clone(), environment: stack.environment.clone(), healthy, releases }
    }
}

pub fn status(view: &StackStatus, style: Style) -> Vec<String> {
    let health = if view.healthy { style.good("✓ healthy") } else { style.bad("✗ not all releases are healthy") };
    let environment = view.environment.as_ref().map(|name| ("Environment:", clean(name)));
    let fields = [("Stack:", style.bold(&view.stack))].into_iter().chain(environment).chain([("Health:", health)]);
    let mut lines = columns(&fields.map(|(name, value)| vec![name.to_owned(), value]).collect::<Vec<_>>(), 2);

    let has_contexts = view.releases.iter().filter_map(|one| one.context.as_ref()).unique().count() > 1;
    let row = |one: &ReleaseStatus| {
        let cells = match &one.detail {
            Detail::Recorded(view) => {
                let health = tree::verdict(view.verdict, style);
                match &view.standing {
                    Standing::Recorded(row) => {
                        [row.namespace.clone(), row.revision.to_string(), style.status(row.status), health]
                    }
                    Standing::Unread(release) => [release.namespace.clone(), "-".into(), "unknown".into(), health],
                }
            }
            Detail::Absent { namespace, status, .. } => {
                [clean(namespace), "-".into(), style.dim(&status.replace('-', " ")), "-".into()]
            }
        };
        let context = has_contexts.then(|| clean(one.context.as_deref().unwrap_or("-")));
        [clean(&one.release)].into_iter().chain(context).chain(cells).chain([clean(&one.needs.join(", "))]).collect()
    };
    let headings = ["RELEASE", "CONTEXT", "NAMESPACE", "REVISION", "STATUS", "HEALTH", "NEEDS"];
    let headings = Vec::from_iter(headings.into_iter().filter(|it| has_contexts || *it != "CONTEXT"));
    lines.push(String::new());
    let mut listed = Vec::from_iter(&view.releases);
    // On one screen, a release in trouble must not be among those that are cut off.
    let room = style.rows.map(|rows| rows * 2 / 3).filter(|room| listed.len() >= *room);
    if room.is_some() {
        listed.sort_by_key(|one| matches!(&one.detail, Detail::Recorded(view) if view.healthy));
    }
    let releases = fitted(table(&headings, listed.into_iter().map(row)), style);
    lines.extend(crate::ui::table::shortened(releases, room.unwrap_or(usize::MAX), ["", "releases"], style));

    let causes = view.releases.iter().filter(|one| !one.cause.is_empty()).map(|one| (one, one.cause.as_str()));
    let departed = view.releases.iter().filter(|one| one.membership == Presence::Departed);
    let notes =
        causes.chain(departed.map(|one| (one, "it has left the stack file; `run update --prune` uninstalls it")));
    let notes: Vec<_> =
        notes.flat_map(|(one, text)| hang(&style.bold(&format!("{}: ", one.release)), text, clean, style)).collect();
    lines.extend((!notes.is_empty()).then(String::new).into_iter().chain(notes));
    lines
}
