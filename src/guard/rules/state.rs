use super::data::PURGE;
use super::{Check, Guard};
use crate::explanation::Doc;
use crate::guard::facts::Motive;
use crate::guard::scene::Scene;
use crate::guard::verdict::Verdict;
use crate::plan::{Intent, Phase};
use crate::release::StatusCode;
use crate::report::Failure;
use crate::report::{Result, age, short_duration};

pub const GUARD: Guard = Guard {
    name: "state",
    summary: "A phase starts only if the release is in a state that it is meant for",
    doc: DOC,
    if_unknown: "The run is refused.",
    flags: &[],
    check: Check::Start(check),
};

const DOC: Doc = Doc {
    details: "
`update` and `restart` are refused for a release that is absent or deleted. Every phase is refused while Helm
has a revision pending. A phase that deploys is refused if Helm stopped in the middle of an uninstall.",
    why: "
An update with the wrong name or namespace should not install a second copy. Helm holds no lock, so a pending
revision is the only sign that it may still be running.",
    example: "
A killed `helm upgrade` left its revision pending, so `run update` is refused. Once you are sure that Helm has
stopped:

```text
$ kubectl lifecycle unlock db -n data
$ kubectl lifecycle run update -f ./db -n data
```",
};

fn check(scene: &Scene<'_>) -> Vec<Verdict> {
    Vec::from_iter(fits(scene).err().filter(|_| scene.facts.purpose != Motive::Repair).map(Verdict::Refuse))
}

fn fits(scene: &Scene<'_>) -> Result<()> {
    let facts = scene.facts;
    let (history, phase, release) = (facts.history, facts.phase, &facts.history.id);
    let is_derived = !facts.plan.bundle.is_plan();
    let needs_install =
        [Phase::UPDATE, Phase::RESTART].contains(&phase.name.as_str()) || is_derived && phase.name == Phase::TEST;
    let Some(latest) = history.current()? else {
        // A plan's delete says itself what to remove, and a purge looks for what is left.
        let has_nothing_to_go_by = is_derived && phase.intent == Intent::Remove && !scene.allows(&PURGE);
        return if needs_install || has_nothing_to_go_by { Err(history.absent()) } else { Ok(()) };
    };
    let code = latest.status.code;
    if code.is_pending() && latest.status.run.is_none() {
        let since =
            latest.status.deployed.map(|moment| format!(" for {}", short_duration(age(moment)))).unwrap_or_default();
        return Err(Failure::refused(format!(
            "revision {} of {} has been {code}{since}, and `helm` may still be running",
            latest.revision(),
            release.name
        ))
        .hint(format!("`{}` shows its current state", release.command("doctor")))
        .hint(format!(
            "if no `helm` is running, `{}` marks the revision failed and changes nothing else",
            release.command("unlock")
        )));
    }
    let is_helms_delete = code == StatusCode::Uninstalling && latest.status.run.is_none();
    if is_helms_delete && phase.intent == Intent::Deploy {
        return Err(Failure::refused(format!("Helm left the release {} in the middle of an uninstall", release.name))
            .hint(format!("`{}` shows why, and can return it to deployed", release.command("doctor"))));
    }
    if needs_install && !is_helms_delete && matches!(code, StatusCode::Uninstalled | StatusCode::Uninstalling) {
        return Err(Failure::refused(format!(
            "the release {} is {code}, so there is nothing to {}",
            release.name, phase.name
        ))
        .hint("`run init` installs it again"));
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use crate::guard::testing::*;
    use crate::release::StatusCode;

    #[test]
    fn verdicts() {
        let in_state = |code| live([]).recording([], code);
        let rows = [
            (live([]).phase("init"), None, ""),
            (live([]), None, "refuse"),
            (in_state(StatusCode::Failed), None, ""),
            (in_state(StatusCode::PendingUpgrade), None, "refuse: revision 1 of app has been pending-upgrade"),
            (Trial { purpose: Motive::Repair, ..in_state(StatusCode::PendingUpgrade) }, None, ""),
            (in_state(StatusCode::Uninstalled), None, "refuse: the release app is uninstalled"),
        ];
        check_table(&super::GUARD, rows);
    }
}
