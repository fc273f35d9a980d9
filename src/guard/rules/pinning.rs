//! A plan that names its clusters runs against no other.

use super::{Check, Guard};
use crate::guard::facts::RunFacts;
use crate::guard::scene::Scene;
use crate::guard::verdict::Verdict;
use crate::report::Failure;

pub const GUARD: Guard = Guard {
    name: "pinning",
    rule: "A plan with `clusters` runs against no other cluster.",
    if_unknown: "",
    flags: &[],
    check: Check::Run(check),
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
            let (timeout, unused, stored, prunes, unrendered, home) = Default::default();
            trial.bundle.written = Some(crate::plan::Written {
                phases,
                timeout,
                clusters: vec![cluster.into()],
                unused,
                stored,
                prunes,
                unrendered,
                home,
            });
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
