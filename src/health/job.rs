//! Jobs: only their own conditions end them, since a failed pod may be retried.

use super::trouble::NotReadyReason;
use super::workload::{self, number};
use super::{Health, State, Surroundings, pod, terminating};
use crate::manifest::{Fields, Object};

/// Kueue suspends a Job until there is room for it.
const QUEUE: &str = "kueue.x-k8s.io/queue-name";

/// Nothing is expected of a Job that was suspended on purpose.
pub fn assess(job: &Object, around: &Surroundings<'_>) -> Health {
    let health = completion(job, around);
    let is_parked = job.flag("spec.suspend") && job.label(QUEUE).is_none() && !job.is_terminating();
    if is_parked && health.state == State::Blocked { Health::new(State::Ready, "suspended") } else { health }
}

pub fn completion(job: &Object, around: &Surroundings<'_>) -> Health {
    let mut pods: Vec<_> = around.pods.iter().filter(|pod| job.has_pod(pod)).collect();
    pods.sort_by_key(|pod| (pod.time("metadata.creationTimestamp"), pod.name()));
    let (failed, others): (Vec<_>, Vec<_>) = pods.into_iter().partition(|pod| pod.text("status.phase") == "Failed");
    let last_failure = failed.last().and_then(|pod| Some(pod::diagnose(pod, around)?.of(pod.name())));
    let most_severe = others
        .iter()
        .filter_map(|pod| Some((of_attempt(pod, around)?.of(pod.name()), *pod)))
        .max_by_key(|(trouble, _)| trouble.state);
    let (trouble, blamed) = most_severe.unzip();

    let passed: u64 = others.iter().map(|pod| pod::passed_init_containers(pod)).sum();
    let progress = number(job, "status.succeeded").saturating_add(passed);
    let health = if job.holding("Complete").is_some() {
        return Health { progress, ..Health::new(State::Ready, "complete") };
    } else if let Some(end) = job.holding("Failed").or_else(|| job.holding("FailureTarget")) {
        let (cause, crashed) = match last_failure.or(trouble) {
            Some(last) => (format!("{} ({})", last.cause, end.reason()), last.crashed),
            None => (format!("{}, {}", end.reason(), end.explanation()), None),
        };
        NotReadyReason { state: State::Failed, cause, crashed }.into_health("failed")
    } else if job.is_terminating() {
        terminating::assess(job)
    } else if job.flag("spec.suspend") {
        Health::new(State::Blocked, summary(job)).because("it is suspended")
    } else {
        let refusal = workload::creation_failure(job, around).filter(|_| number(job, "status.active") == 0);
        let retry = last_failure.map(|last| last.at_worst(State::Blocked));
        match [retry, trouble, refusal].into_iter().flatten().max_by_key(|trouble| trouble.state) {
            Some(trouble) => trouble.into_health(summary(job)),
            None => Health::new(State::Progressing, summary(job)),
        }
    };
    let health = Health { progress, initializing: others.iter().any(|pod| pod::is_initializing(pod)), ..health };
    health.with_events(blamed.into_iter().flat_map(|pod| pod::current_events(pod, around)))
}

fn of_attempt(pod: &Object, around: &Surroundings<'_>) -> Option<NotReadyReason> {
    let trouble = pod::diagnose(pod, around)?;
    match trouble {
        // The Job's backoff limit says how many crashes are too many.
        NotReadyReason { crashed: Some(_), .. } => Some(trouble.at_worst(State::Blocked)),
        NotReadyReason { state: State::Progressing, .. } if pod::is_running(pod) => pod::lingering(pod),
        _ => Some(trouble),
    }
}

fn summary(job: &Object) -> String {
    let wanted = job.at("spec.completions").as_u64().unwrap_or(1);
    let done = format!("{}/{wanted} complete", number(job, "status.succeeded"));
    match number(job, "status.failed") {
        0 => done,
        failed => format!("{done}, {failed} failed"),
    }
}

#[cfg(test)]
mod tests {
    use super::super::fixtures::{Pod, Workload, completed, health, verdict, warning};
    use super::*;

    const GAVE_UP: &str = "conditions: [{type: Failed, status: 'True', reason: BackoffLimitExceeded, message: limit}]";

    fn job(status: &str) -> Workload {
        Workload::new("Job", status).set("apiVersion", "batch/v1")
    }

    fn attempt(name: &str) -> Pod {
        Pod::new(name).owner("app").set("spec.restartPolicy", "Never")
    }

    #[test]
    fn is_ready_when_complete_and_not_when_merely_running() {
        let running = health(&job("active: 1").yaml(), &[attempt("app-a").ready().yaml()]);
        assert_eq!(
            (running.state, running.summary.as_str(), running.cause),
            (State::Progressing, "0/1 complete", None)
        );
        let expiring = job("conditions: [{type: Complete, status: 'True'}]").terminating();
        assert_eq!(health(&expiring.yaml(), &[]).state, State::Ready);
    }

    #[test]
    fn a_failed_job_gives_the_exit_code_of_its_last_pod() {
        assert_eq!(verdict(&job(GAVE_UP).yaml(), &[]), (State::Failed, "BackoffLimitExceeded, limit".into()));
        let later = attempt("app-a").ended(4).set("metadata.creationTimestamp", "'2020-01-02T00:00:00Z'");
        let found = health(&job(GAVE_UP).yaml(), &[later.yaml(), attempt("app-b").ended(3).yaml()]);
        assert_eq!(found.cause.unwrap(), "app-a: exit 4 (BackoffLimitExceeded)");
        assert_eq!(found.crashed.unwrap().pod, "app-a");
    }

    #[test]
    fn a_failure_that_will_be_retried_is_shown_and_is_not_final() {
        let found = verdict(&job("failed: 1").yaml(), &[attempt("app-a").ended(1).yaml()]);
        assert_eq!(found, (State::Blocked, "app-a: exit 1".into()));
        let restarting = attempt("app-a").container("restartCount: 1, state: {terminated: {exitCode: 1}}");
        assert_eq!(verdict(&job("active: 1").yaml(), &[restarting.yaml()]).0, State::Blocked);
    }

    #[test]
    fn a_pod_that_cannot_start_fails_it_although_the_job_would_wait() {
        let state = |reason| verdict(&job("active: 1").yaml(), &[attempt("app-a").waiting(reason).yaml()]).0;
        assert_eq!([state("ErrImagePull"), state("InvalidImageName")], [State::Failing, State::Failed]);
    }

    #[test]
    fn with_no_pod_it_shows_why_none_was_created() {
        let refusal =
            |uid| [warning(uid, "FailedCreate", r#"Error creating: pods "app-" is forbidden: no account"#, 1)];
        let idle = job("active: 0").yaml();
        assert_eq!(verdict(&idle, &refusal("app")), (State::Failing, "FailedCreate, no account".into()));
        assert_eq!(verdict(&idle, &refusal("earlier-app")).0, State::Progressing);
    }

    #[test]
    fn a_suspended_job_is_awaited_only_as_a_hook_or_in_a_queue() {
        let suspended = || job("active: 0").set("spec.suspend", "true");
        assert_eq!(health(&suspended().yaml(), &[]).state, State::Ready);
        assert_eq!(completed(&suspended().yaml()).state, State::Blocked);
        let queued = suspended().set("metadata.labels", &format!("{{{QUEUE}: batch}}"));
        assert_eq!(verdict(&queued.yaml(), &[]), (State::Blocked, "it is suspended".into()));
    }

    #[test]
    fn a_sidecar_that_was_stopped_afterwards_is_not_blamed() {
        let with_sidecar = |code| {
            let pod = attempt("app-a").init("state: {terminated: {exitCode: 137}}").ended(code);
            pod.set("spec.initContainers", "[{name: setup, restartPolicy: Always}]")
        };
        let found = health(&job(GAVE_UP).yaml(), &[with_sidecar(3).yaml()]);
        assert_eq!(found.cause.unwrap(), "app-a: exit 3 (BackoffLimitExceeded)");
        assert_eq!(found.crashed.unwrap().container, "main");
        let ending = with_sidecar(0).set("status.phase", "Running").yaml();
        assert_eq!(verdict(&job("active: 1").yaml(), &[ending]), (State::Progressing, String::new()));
    }

    #[test]
    fn of_two_containers_the_first_to_fail_is_blamed_and_one_that_runs_on_is_named() {
        let cause = |phase, tunnel: &str, code: u8| {
            let main = format!("terminated: {{exitCode: {code}, finishedAt: '2020-01-01T00:00:01Z'}}");
            let pod =
                attempt("app-a").set("spec.containers", "[{name: tunnel}, {name: main}]").set("status.phase", phase);
            let statuses = format!("[{{name: tunnel, state: {{{tunnel}}}}}, {{name: main, state: {{{main}}}}}]");
            verdict(&job("active: 1").yaml(), &[pod.set("status.containerStatuses", &statuses).yaml()]).1
        };
        let stopped = "terminated: {exitCode: 143, finishedAt: '2020-01-01T00:00:02Z'}";
        assert_eq!(cause("Failed", stopped, 3), "app-a: container main: exit 3");
        assert!(cause("Running", "running: {}", 0).contains("main has ended, but tunnel is still running"));
        let both = cause("Running", "running: {}", 3);
        assert!(both.contains("exit 3") && both.contains("tunnel is still running"), "{both}");
    }
}
