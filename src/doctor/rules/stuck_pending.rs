//! The newest revision is pending, which blocks every upgrade.

use super::{Rule, since};
use crate::doctor::{Case, Checkup, Diagnosis, Remedy};
use crate::report::Severity;

pub const RULE: Rule = Rule { id: "stuck-pending", remedies: &["unlock", "finish", "roll-back"], check };

fn check(checkup: &Checkup) -> Vec<Diagnosis> {
    checkup.cases().filter(|case| case.code().is_pending()).map(|case| diagnose(checkup, case)).collect()
}

fn diagnose(checkup: &Checkup, case: &Case) -> Diagnosis {
    let (status, revision) = (&case.version.status, case.version.revision());
    let standing = format!("revision {revision} has been {}{}", status.code, since(status.deployed));
    let record = case.history.latest().map(|latest| latest.head.id());
    if let Some(holder) = case.holder() {
        // If that run has only just died, `unlock` waits its lock out.
        let message = format!("{standing}, and {holder} holds its lock");
        return Diagnosis::new(Severity::Info, message).of(case).about(record).remedies([Remedy::Unlock]);
    }
    let events = case.version.operation().events();
    let hooks = case
        .hooks
        .iter()
        .filter(|hook| hook.object.kind().runs_once() && events.iter().any(|event| hook.events.contains(event)));
    let diagnosis = Diagnosis::new(Severity::Error, format!("{standing}, which blocks every upgrade"))
        .of(case)
        .about(
            record
                .into_iter()
                .chain(hooks.clone().filter(|hook| case.run_of(hook).is_some()).map(|hook| hook.object.id())),
        )
        .evidence(hooks.flat_map(|hook| checkup.hook_account(case, hook)))
        .evidence([checkup.overview(case)])
        .remedies([Some(Remedy::Unlock), checkup.finish(case), checkup.roll_back(case)].into_iter().flatten());
    match status.run {
        Some(_) => {
            diagnosis.advice("The run that left it has died. The same command with --resume carries on from there")
        }
        None => diagnosis.advice("First make sure that no `helm` is still at work on it: Helm leaves no sign of life"),
    }
}
