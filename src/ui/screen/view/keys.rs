//! The keys: all of them, and in the footer those that apply.

use console::measure_text_width;

use crate::ui::screen::dialog::Dialog;
use crate::ui::screen::page::{ReleasePage, Tab};
use crate::ui::screen::run::ActionStage;
use crate::ui::screen::state::{SessionState, Typing};
use crate::ui::{Style, clean};

type KeyHint = (&'static str, &'static str);

const ALL: [(&str, &[KeyHint]); 5] = [
    (
        "Everywhere",
        &[
            ("↑ ↓ j k", "move"),
            ("PgUp PgDn", "scroll by a page"),
            ("g G", "first, last"),
            ("Esc", "go back"),
            ("R", "read everything again"),
            ("?", "these keys"),
            ("q", "quit"),
            ("Ctrl-C", "interrupt a run, or quit"),
            ("Ctrl-Z", "suspend"),
        ],
    ),
    (
        "Act, after a preview and a question",
        &[
            ("a", "all actions and phases"),
            ("f", "apply a finding's fix"),
            ("b", "roll back"),
            ("r", "restart"),
            ("t", "run the tests"),
            ("D", "delete the selected pod"),
            ("S", "scale the workload"),
            ("x", "clean up hooks"),
            ("u", "unlock"),
            ("s", "save a report"),
        ],
    ),
    (
        "Releases",
        &[
            ("Enter", "open the release"),
            ("/", "filter"),
            ("n", "switch namespace"),
            ("A", "all namespaces, and back"),
            ("c", "switch context"),
        ],
    ),
    (
        "One release",
        &[
            ("1-8 Tab ← →", "switch tab"),
            ("/ n N", "search, next, previous"),
            ("w", "wrap; if not, ← → pan"),
            ("m", "compare with this revision"),
            ("L", "merged log of the release"),
            ("&", "filter the log"),
        ],
    ),
    (
        "The selected object",
        &[
            ("Enter p", "log in full, previous log"),
            ("l", "merged log of the workload"),
            ("y", "live YAML"),
            ("d", "kubectl describe"),
            ("e", "kubectl exec, a shell"),
            ("F", "kubectl port-forward"),
        ],
    ),
];

/// In two columns, if they fit.
pub fn help(style: Style) -> Vec<String> {
    let section = |(title, keys): &(&str, &[KeyHint])| {
        let keys = keys.iter().map(|(key, what)| format!(" {} {what}", style.accent(&format!("{key:11}"))));
        Vec::from_iter([String::new(), style.bold(title)].into_iter().chain(keys))
    };
    let [left, right] =
        [&ALL[..2], &ALL[2..]].map(|sections| Vec::from_iter(sections.iter().flat_map(section).skip(1)));
    if style.columns.is_some_and(|columns| columns < 80) {
        return [left, vec![String::new()], right].concat();
    }
    let cell = |column: &[String], row: usize| column.get(row).cloned().unwrap_or_default();
    let rows = (0..left.len().max(right.len())).map(|row| vec![cell(&left, row), cell(&right, row)]);
    crate::ui::table::columns(&Vec::from_iter(rows), 3)
}

/// As many as fit. The last ones, which lead on to the rest, always do.
pub fn footer(session: &SessionState, width: usize, style: Style) -> String {
    let (mut keys, last): (Vec<KeyHint>, &[KeyHint]) = match (&session.dialog, &session.run, &session.page) {
        (Some(Dialog::Help(_)), ..) => (Vec::new(), &[("Esc", "back"), ("q", "quit")]),
        (Some(Dialog::Field(field)), ..) => (vec![("Enter", field.verb())], &[("Esc", "cancel")]),
        (Some(Dialog::Pick(_)), ..) => (vec![("↑↓", "move"), ("Enter", "choose")], &[("Esc", "cancel")]),
        (_, Some(run), _) => match run.stage {
            _ if run.question.is_some() => (vec![("Enter", "answer"), ("↑↓", "scroll")], &[("Esc", "decline")]),
            ActionStage::Working => (vec![("↑↓", "scroll")], &[("Ctrl-C", "interrupt")]),
            ActionStage::Stopping => (Vec::new(), &[("Stopping…", ""), ("Ctrl-C", "quit without waiting")]),
            ActionStage::Ended { can_resume } => {
                (Vec::from_iter(can_resume.then_some(("r", "resume"))), &[("Enter", "back"), ("q", "quit")])
            }
        },
        (.., Some(page)) if session.typing == Some(Typing::LogFilter) => {
            return format!("&{}▏  {}", clean(&page.log.filter), style.dim("!word hides, Enter accepts, Esc clears"));
        }
        (.., page) if session.typing.is_some() => {
            let typed = page.as_ref().map_or(session.list.filter.as_str(), ReleasePage::search);
            return format!("/{}▏  {}", clean(typed), style.dim("Enter accepts, Esc clears"));
        }
        (.., Some(page)) => (of_page(page), &[("Esc", "back"), ("?", "keys"), ("q", "quit")]),
        _ => {
            let keys = vec![("Enter", "open"), ("/", "filter"), ("n", "namespace"), ("A", "all"), ("c", "context")];
            (keys, &[("?", "keys"), ("q", "quit")])
        }
    };
    loop {
        let shown = keys.iter().chain(last).map(|(key, what)| format!("{} {}", style.bold(key), style.dim(what)));
        let line = Vec::from_iter(shown).join("  ");
        if measure_text_width(&line) <= width || keys.pop().is_none() {
            return line;
        }
    }
}

fn of_page(page: &ReleasePage) -> Vec<KeyHint> {
    let is_release = page.assessment.release().is_some();
    let has_fix = page.assessment.findings.iter().any(|one| !one.fixes.is_empty());
    let has_past = page.revisions().first().is_some_and(|latest| *latest > 1);
    let object = page.object().filter(|_| page.shows_selection());
    let has_container = object.is_some() && page.container().is_some();
    let has_restarted = page.shows_selection() && page.container().is_some_and(|one| one.source.restarts > 0);
    let keys = [
        (!page.search().is_empty(), ("n N", "next, previous")),
        (page.tab == Tab::History, ("m", "compare with")),
        (page.tab == Tab::History && page.revision_cursor() > 0, ("b", "roll back to it")),
        (page.tab == Tab::Hooks, ("x", "clean up")),
        (has_fix && matches!(page.tab, Tab::Overview | Tab::Findings), ("f", "fix")),
        (has_past && page.tab == Tab::Overview, ("b", "roll back")),
        (page.tab == Tab::Log, ("&", "filter")),
        (true, ("a", "actions")),
        (page.tab == Tab::Overview, ("Enter", "log")),
        (has_restarted, ("p", "other instance")),
        (has_container, ("l", "all pods")),
        (object.is_some(), ("y", "yaml")),
        (object.is_some(), ("d", "describe")),
        (has_container, ("e", "exec")),
        (true, ("/", "search")),
        (true, ("w", "wrap")),
        (is_release, ("Tab", "next tab")),
        (is_release, ("r", "restart")),
        (is_release, ("t", "test")),
        (true, ("s", "report")),
    ];
    keys.into_iter().filter_map(|(applies, key)| applies.then_some(key)).collect()
}
