//! How a CronJob's runs have gone, by the Jobs that it keeps and by its status.

use jiff::{SignedDuration, Timestamp};

use super::schedule::Schedule;
use crate::health::has_succeeded;
use crate::manifest::{Fields, Kind, Object};

const SCHEDULED: &str = "batch.kubernetes.io/cronjob-scheduled-timestamp";
/// A run that overlaps only the next one has hung if it is this old.
const LONG: SignedDuration = SignedDuration::from_hours(1);

#[derive(Debug)]
pub enum RunTrouble<'a> {
    Failed {
        /// `None` if the history limit or a time to live has removed it.
        job: Option<&'a Object>,
        /// Whether it is more than one run since a success.
        is_lasting: bool,
        last_success: Option<Timestamp>,
    },
    CannotStart(&'a Object),
    Hung {
        job: &'a Object,
        since: Timestamp,
    },
}

impl<'a> RunTrouble<'a> {
    pub fn of(
        cron_job: &Object,
        owned: &'a [Object],
        cannot_start: impl Fn(&Object) -> bool,
        now: Timestamp,
    ) -> Option<Self> {
        let mut jobs: Vec<_> = owned.iter().filter(|job| job.kind() == Kind::Job && !job.is_terminating()).collect();
        jobs.sort_by_key(|job| std::cmp::Reverse(due(job)));
        let with = |result| jobs.iter().copied().filter(move |job| has_succeeded(job) == result);
        let schedule = Schedule::of(cron_job);
        let is_due = |times: usize, from, to| {
            schedule.as_ref().is_some_and(|it| it.times(from, to).take(times).count() == times)
        };

        let took =
            |job: &Object| Some(job.time("status.completionTime")?.duration_since(job.time("status.startTime")?));
        let usual = with(Some(true)).filter_map(took).max().unwrap_or_default();
        let last_success = with(Some(true)).find_map(due);
        for job in with(None).filter(|job| due(job) > last_success) {
            let Some(since) = due(job) else { continue };
            let running = now.duration_since(since);
            if cannot_start(job) {
                return Some(Self::CannotStart(job));
            }
            if cron_job.text("spec.concurrencyPolicy") == "Forbid"
                && running > usual.saturating_mul(2)
                && is_due(if running > LONG { 1 } else { 2 }, since, now)
            {
                return Some(Self::Hung { job, since });
            }
        }

        let last_success = last_success.or(cron_job.time("status.lastSuccessfulTime"));
        let failed: Vec<_> = with(Some(false)).filter(|job| due(job) > last_success).collect();
        let last_failure = match failed.first() {
            Some(job) => due(job)?,
            None if jobs.iter().any(|job| due(job) >= cron_job.time("status.lastScheduleTime")) => return None,
            None if !cron_job.items("status.active").is_empty() => return None,
            None => cron_job.time("status.lastScheduleTime")?,
        };
        // A success may have been removed while the failure before it is kept.
        let last_success = last_success.max(cron_job.time("status.lastSuccessfulTime"));
        let hides_failures = cron_job.int("spec.failedJobsHistoryLimit").unwrap_or(1) <= failed.len() as i64
            || cron_job.int("spec.jobTemplate.spec.ttlSecondsAfterFinished").is_some();
        let is_lasting =
            failed.len() > 1 || last_success.is_none_or(|it| hides_failures && is_due(2, it, last_failure));
        let is_over = last_success >= Some(last_failure)
            && with(Some(true)).next().is_none_or(|it| due(it) >= Some(last_failure));
        (!is_over).then_some(Self::Failed { job: failed.first().copied(), is_lasting, last_success })
    }

    pub fn job(&self) -> Option<&'a Object> {
        match *self {
            Self::Failed { job, .. } => job,
            Self::CannotStart(job) | Self::Hung { job, .. } => Some(job),
        }
    }
}

/// When it was scheduled for, or was created by hand.
fn due(job: &Object) -> Option<Timestamp> {
    job.annotation(SCHEDULED).and_then(|time| time.parse().ok()).or(job.time("metadata.creationTimestamp"))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::manifest::fixture;

    fn at(hour: u8) -> String {
        format!("2024-01-01T{hour:02}:00:00Z")
    }

    /// Of an hourly CronJob at 12:30. Each Job is its hour and its condition.
    fn verdict(spec: &str, status: &str, jobs: &[(u8, &str)]) -> &'static str {
        let cron_job = fixture(&format!(
            "{{apiVersion: batch/v1, kind: CronJob, metadata: {{name: c}}, spec: {{schedule: '@hourly', {spec}}}, status: {{{status}}}}}"
        ));
        let job = |(hour, condition): &(u8, &str)| {
            fixture(&format!(
                "{{apiVersion: batch/v1, kind: Job, metadata: {{name: j, creationTimestamp: '{}'}},
                  status: {{conditions: [{{type: {condition}, status: 'True'}}]}}}}",
                at(*hour)
            ))
        };
        let jobs = Vec::from_iter(jobs.iter().map(job));
        match RunTrouble::of(&cron_job, &jobs, |_| false, "2024-01-01T12:30:00Z".parse().unwrap()) {
            None => "fine",
            Some(RunTrouble::Failed { is_lasting: true, .. }) => "failing",
            Some(RunTrouble::Failed { .. }) => "failed once",
            Some(_) => "hung",
        }
    }

    #[test]
    fn failures_since_the_last_success_count_although_only_one_is_kept() {
        assert_eq!(verdict("", "", &[]), "fine");
        assert_eq!(verdict("", "", &[(12, "Failed")]), "failing");
        assert_eq!(verdict("", "", &[(11, "Failed"), (12, "Complete")]), "fine");
        assert_eq!(verdict("", "", &[(11, "Complete"), (12, "Failed")]), "failed once");
        assert_eq!(verdict("", "", &[(8, "Complete"), (12, "Failed")]), "failing");
        assert_eq!(verdict("failedJobsHistoryLimit: 3", "", &[(8, "Complete"), (12, "Failed")]), "failed once");
    }

    #[test]
    fn with_no_job_left_the_status_tells() {
        let status = |success| format!("lastScheduleTime: '{}', lastSuccessfulTime: '{}'", at(12), at(success));
        assert_eq!(verdict("failedJobsHistoryLimit: 0", &status(12), &[]), "fine");
        assert_eq!(verdict("failedJobsHistoryLimit: 0", &status(3), &[]), "failing");
        assert_eq!(verdict("", &status(12), &[(11, "Failed")]), "fine");
    }

    #[test]
    fn a_run_has_hung_only_if_it_keeps_others_from_starting() {
        assert_eq!(verdict("concurrencyPolicy: Forbid", "", &[(9, "Running")]), "hung");
        assert_eq!(verdict("concurrencyPolicy: Forbid", "", &[(12, "Running")]), "fine");
        assert_eq!(verdict("concurrencyPolicy: Allow", "", &[(9, "Running")]), "fine");
    }
}
