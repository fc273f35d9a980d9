use super::{Check, Guard};
use crate::explanation::Doc;
use crate::guard::facts::RunFacts;
use crate::guard::scene::Scene;
use crate::guard::verdict::Verdict;
use crate::report::Failure;

pub const GUARD: Guard = Guard {
    name: "pinning",
    summary: "A plan that lists `clusters` runs against no other cluster",
    doc: DOC,
    if_unknown: "",
    flags: &[],
    check: Check::Start(check),
};

const DOC: Doc = Doc {
    details: "
Each entry is a context name or a server URL. With `--server` or `--cluster`, only a URL counts.",
    why: "
The current context is shared by all your terminals, and is easily left pointing at production.",
    example: "
This plan is refused in every context but `staging`.

```yaml
clusters: [staging]
manifest_plan:
  init: [{action: apply, file: app}]
```",
};

fn check(scene: &Scene<'_>) -> Vec<Verdict> {
    let RunFacts { plan, context, server, .. } = scene.facts;
    let allowed = plan.bundle.written.as_ref().map_or(&[][..], |written| &written.clusters);
    let normal = |url: &str| url.trim_end_matches('/').trim_end_matches(":443").to_lowercase();
    if allowed.is_empty()
        || allowed.iter().any(|entry| Some(entry.as_str()) == *context || normal(entry) == normal(server))
    {
        return Vec::new();
    }
    let this = context.map_or_else(|| (*server).to_owned(), |context| format!("the context {context} ({server})"));
    let failure = Failure::refused(format!("the plan may run only against {}, and this is {this}", allowed.join(", ")));
    vec![Verdict::Refuse(failure.hint("choose one of them with --context, or add this one to the plan's `clusters`"))]
}

#[cfg(test)]
mod tests {
    use crate::guard::testing::*;

    #[test]
    fn verdicts() {
        let pinned = |cluster: &str| {
            let mut trial = live([]).phase("init");
            let phases = [("init".to_owned(), crate::plan::Phase::new("init", Vec::new()))].into();
            let clusters = vec![cluster.into()];
            trial.bundle.written = Some(crate::plan::Written { phases, clusters, ..Default::default() });
            trial
        };
        let rows = [
            (live([]), None, ""),
            (pinned("test"), None, ""),
            (pinned("https://TEST.example/"), None, ""),
            (pinned("production"), None, "refuse: the plan may run only against production"),
        ];
        check_table(&super::GUARD, rows);
    }
}
