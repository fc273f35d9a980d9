use super::{Rule, since};
use crate::doctor::checkup::Workload;
use crate::doctor::signs::runs::RunTrouble;
use crate::doctor::{Checkup, Diagnosis};
use crate::explanation::Doc;
use crate::health;
use crate::manifest::Object;
use crate::report::Severity;

pub const RULE: Rule = Rule {
    id: "failing-cronjob",
    summary: "A CronJob's last runs all failed, or one hung run blocks the rest",
    doc: DOC,
    fixes: &[],
    check,
};

const DOC: Doc = Doc {
    details: "
The finding has the exit code and the log of the last run, however long ago that was. It is an error if the
CronJob has never succeeded, if more than one run has failed since it did, or if the pod of its run cannot
start. One failure after a success is a warning. A suspended CronJob is not reported.

Under `concurrencyPolicy: Forbid`, a run has hung if it has taken twice as long as any recent success, and has
kept two later runs from starting. After an hour, one is enough.",
    why: "
A CronJob has no readiness, so a backup can fail every night while the release looks healthy.",
    example: "
The nightly backup fails. Read why and correct it. A run by hand that succeeds then clears the finding:

```text
$ kubectl lifecycle doctor db -n data
$ kubectl create job backup-retry --from cronjob/backup -n data
```",
};

fn check(checkup: &Checkup) -> Vec<Diagnosis> {
    checkup.active_workloads().filter_map(|workload| diagnose(checkup, workload)).collect()
}

fn diagnose(checkup: &Checkup, workload: &Workload) -> Option<Diagnosis> {
    let (id, trouble) = (workload.live.id(), checkup.run_trouble(workload)?);
    let (name, namespace) = (checkup.shown(workload, &id), workload.live.namespace()?);
    let retry = format!(
        "Correct the cause. To try it at once: kubectl create job {}-retry --from {} -n {namespace}",
        id.name,
        id.short()
    );
    let (severity, message, advice) = match trouble {
        RunTrouble::Failed { last_success: None, .. } => {
            (Severity::Error, format!("{name} has never succeeded"), retry)
        }
        RunTrouble::Failed { is_lasting: true, last_success, .. } => {
            (Severity::Error, format!("{name} has not succeeded{}", since(last_success)), retry)
        }
        RunTrouble::Failed { .. } => (Severity::Warning, format!("the last run of {name} failed"), retry),
        RunTrouble::CannotStart(_) => (Severity::Error, format!("the run of {name} cannot start"), retry),
        RunTrouble::Hung { job, since: start } => (
            Severity::Error,
            format!("{name} is blocked: one run has gone on{}, and no other may start", since(Some(start))),
            format!(
                "Set activeDeadlineSeconds in its Job template. To end this run: kubectl delete {} -n {namespace}",
                job.id().short()
            ),
        ),
    };
    let of_job = |job: &Object| {
        let health = health::completion(job, &checkup.snapshot.around(job));
        let cause = health.cause.map(|cause| format!(": {cause}")).unwrap_or_default();
        format!("{} is {}{cause}", job.id().short(), health.summary)
    };
    let run = trouble.job().map_or_else(|| "its last run has left no Job, and no success".to_owned(), of_job);
    let diagnosis = checkup.finding(workload, severity, message).evidence([run]).evidence(checkup.traces_of(&id));
    Some(checkup.with_root_cause(workload, diagnosis.advice(advice)))
}
