//! What one container's status says is wrong with it.

use std::time::Duration;

use serde_json::Value;

use super::trouble::NotReadyReason;
use super::{ContainerRef, State};
use crate::manifest::{Fields, Object};
use crate::report::age;

/// By how much a restarted container must outlive its last attempt to be past the crash.
const SURVIVAL_MARGIN: Duration = Duration::from_secs(10);

#[derive(Clone, Copy)]
pub struct Container<'a> {
    pod: &'a Object,
    spec: &'a Value,
    status: &'a Value,
    is_init: bool,
}

/// The containers that the kubelet has reported on, init containers first.
pub fn all(pod: &Object) -> impl Iterator<Item = Container<'_>> {
    let group = move |specs, statuses, is_init| {
        pod.items(specs).iter().filter_map(move |spec| {
            let status = pod.items(statuses).iter().find(|status| status["name"] == spec["name"])?;
            Some(Container { pod, spec, status, is_init })
        })
    };
    group("spec.initContainers", "status.initContainerStatuses", true).chain(group(
        "spec.containers",
        "status.containerStatuses",
        false,
    ))
}

impl<'a> Container<'a> {
    pub fn name(self) -> &'a str {
        self.spec.text("name")
    }

    pub fn is_running(self) -> bool {
        self.status.at("state.running").is_object()
    }

    /// The kubelet got as far as this container, so the pod's volumes and network are in place.
    pub fn was_attempted(self) -> bool {
        !matches!(self.status.text("state.waiting.reason"), "ContainerCreating" | "PodInitializing")
    }

    /// An init container that runs and holds the others back.
    pub fn is_initializing(self) -> bool {
        self.is_init && self.is_running() && !self.is_passed()
    }

    /// An init container that no longer holds the others back.
    pub fn is_passed(self) -> bool {
        let succeeded = self.status.int("state.terminated.exitCode") == Some(0);
        self.is_init && if self.is_sidecar() { self.status.flag("started") } else { succeeded }
    }

    fn is_sidecar(self) -> bool {
        self.is_init && self.spec.text("restartPolicy") == "Always"
    }

    pub fn must_keep_running(self) -> bool {
        self.is_sidecar() || !self.is_init && matches!(self.pod.text("spec.restartPolicy"), "Always" | "")
    }

    /// How it ended, if it has.
    pub fn end(self) -> Option<&'a Value> {
        Some(self.status.at("state.terminated")).filter(|end| end.is_object())
    }

    pub fn is_main(self) -> bool {
        !self.is_init
    }

    /// The kubelet stops a sidecar once the pod's work is over, and how it then exits means nothing.
    fn is_dismissed(self) -> bool {
        let mut main = all(self.pod).filter(|one| one.is_main()).peekable();
        let is_over = main.peek().is_some() && main.all(|one| one.end().is_some() && !one.must_keep_running());
        self.is_sidecar() && self.end().is_some() && (is_over || self.pod.text("status.phase") == "Failed")
    }

    pub fn trouble(self) -> Option<NotReadyReason> {
        if self.is_dismissed() {
            return None;
        }
        let trouble = self.failure_to_start().or_else(|| self.crash())?;
        Some(match (self.is_init, self.pod.items("spec.containers").len()) {
            (true, _) => trouble.of(&format!("init container {}", self.name())),
            (false, 2..) => trouble.of(&format!("container {}", self.name())),
            (false, _) => trouble,
        })
    }

    fn failure_to_start(self) -> Option<NotReadyReason> {
        let image = self.spec.text("image");
        let (state, cause) = match self.status.filled("state.waiting.reason")? {
            "ContainerCreating" | "PodInitializing" | "CrashLoopBackOff" => return None,
            "RunContainerError" if self.status.at("lastState.terminated").is_object() => return None,
            "InvalidImageName" => (State::Failed, format!("InvalidImageName, {image:?} is not an image name")),
            "ErrImageNeverPull" => (State::Failed, format!("ErrImageNeverPull, {image} is not on the node")),
            // The kubelet alternates between these two; one wording keeps the display still.
            "ErrImagePull" | "ImagePullBackOff" => (State::Failing, format!("ImagePullBackOff, cannot pull {image}")),
            reason => match self.status.filled("state.waiting.message") {
                Some(message) => (State::Failing, format!("{reason}, {message}")),
                None => (State::Failing, reason.to_owned()),
            },
        };
        Some(NotReadyReason::new(state, cause))
    }

    fn crash(self) -> Option<NotReadyReason> {
        let previous = !self.status.at("state.terminated").is_object();
        let end = self.status.at(if previous { "lastState.terminated" } else { "state.terminated" });
        let code = end.int("exitCode").filter(|code| *code != 0 || self.must_keep_running())?;
        if self.is_running() && (self.status.flag("ready") || self.has_outlived(end)) {
            return None;
        }
        let restarts = self.status.int("restartCount").unwrap_or(0);
        let mut cause = format!("{}exit {code}", if previous || restarts > 0 { "CrashLoopBackOff, " } else { "" });
        match (end.text("reason"), end.filled("message")) {
            ("" | "Error" | "Completed", _) => {}
            (reason @ ("StartError" | "ContainerCannotRun"), Some(message)) => {
                // Each layer of the runtime puts its own words in front of the reason.
                let why = message.split_once("container process: ").map_or(message, |(_, why)| why);
                cause += &format!(" ({reason}: {why})");
            }
            (reason, _) => cause += &format!(" ({reason})"),
        }
        let crashed = ContainerRef { previous, restarts, ..ContainerRef::new(self.pod, self.name()) };
        Some(NotReadyReason { state: State::Failing, cause, crashed: Some(crashed) })
    }

    /// Tells a slow start after an early crash from the brief runs of a crash loop.
    fn has_outlived(self, last: &Value) -> bool {
        let lasted = last.time("startedAt").zip(last.time("finishedAt"));
        let lasted = lasted.and_then(|(start, end)| Duration::try_from(end.duration_since(start)).ok());
        let running = self.status.time("state.running.startedAt").map(age);
        running.is_some_and(|running| running > lasted.unwrap_or_default() + SURVIVAL_MARGIN)
    }
}

#[cfg(test)]
mod tests {
    use super::super::State;
    use super::super::fixtures::{Pod, health, verdict};

    fn of(status: &str) -> (State, String) {
        verdict(&Pod::new("p").container(status).yaml(), &[])
    }

    #[test]
    fn both_faces_of_a_pull_error_read_the_same() {
        for reason in ["ErrImagePull", "ImagePullBackOff"] {
            let found = of(&format!("state: {{waiting: {{reason: {reason}, message: {reason}}}}}"));
            assert_eq!(found, (State::Failing, "ImagePullBackOff, cannot pull app:1".into()));
        }
    }

    #[test]
    fn an_image_that_can_never_arrive_is_final() {
        for reason in ["InvalidImageName", "ErrImageNeverPull"] {
            assert_eq!(of(&format!("state: {{waiting: {{reason: {reason}}}}}")).0, State::Failed);
        }
    }

    #[test]
    fn a_missing_secret_is_named() {
        let found = of("state: {waiting: {reason: CreateContainerConfigError, message: secret \"db\" not found}}");
        assert_eq!(found, (State::Failing, "CreateContainerConfigError, secret \"db\" not found".into()));
    }

    #[test]
    fn a_crash_loop_is_failing_at_each_stage_and_points_at_the_right_log() {
        let again = "restartCount: 1, lastState: {terminated: {exitCode: 1}}, state:";
        for (status, cause, previous) in [
            ("state: {terminated: {exitCode: 1, reason: Error}}".into(), "exit 1", false),
            (format!("{again} {{running: {{startedAt: '2999-01-01T00:00:00Z'}}}}"), "CrashLoopBackOff, exit 1", true),
            (format!("{again} {{terminated: {{exitCode: 1}}}}"), "CrashLoopBackOff, exit 1", false),
            (format!("{again} {{waiting: {{reason: CrashLoopBackOff}}}}"), "CrashLoopBackOff, exit 1", true),
        ] {
            let found = health(&Pod::new("p").container(&status).yaml(), &[]);
            let seen = (found.state, found.cause.unwrap(), found.crashed.unwrap().previous, found.progress);
            assert_eq!(seen, (State::Failing, cause.into(), previous, 0), "{status}");
        }
    }

    #[test]
    fn a_container_that_outlives_its_crash_is_starting() {
        let status = "restartCount: 3, state: {running: {startedAt: '2020-01-01T00:01:00Z'}}, lastState: {terminated:
            {exitCode: 1, startedAt: '2020-01-01T00:00:00Z', finishedAt: '2020-01-01T00:00:02Z'}}";
        assert_eq!(of(status).0, State::Progressing);
    }

    #[test]
    fn a_server_that_exits_cleanly_or_is_killed_has_crashed() {
        assert_eq!(of("state: {terminated: {exitCode: 0, reason: Completed}}"), (State::Failing, "exit 0".into()));
        assert_eq!(of("state: {terminated: {exitCode: 137, reason: OOMKilled}}").1, "exit 137 (OOMKilled)");
    }

    #[test]
    fn a_command_that_cannot_start_reads_the_same_at_each_stage() {
        let end =
            "{exitCode: 128, reason: StartError, message: 'shim: unable to start container process: no such file'}";
        for reason in ["RunContainerError", "CrashLoopBackOff"] {
            let (_, cause) = of(&format!("state: {{waiting: {{reason: {reason}}}}}, lastState: {{terminated: {end}}}"));
            assert_eq!(cause, "CrashLoopBackOff, exit 128 (StartError: no such file)");
        }
    }

    #[test]
    fn init_containers_are_named_and_count_as_progress_once_done() {
        let with_init = |status: &str| health(&Pod::new("p").init(status).yaml(), &[]);
        let running = with_init("state: {running: {}}");
        assert_eq!((running.initializing, running.progress), (true, 0));
        assert_eq!(running.cause.unwrap(), "init container setup is running");
        let done = with_init("state: {terminated: {exitCode: 0}}");
        assert_eq!((done.state, done.initializing, done.progress), (State::Progressing, false, 1));
        assert_eq!(with_init("state: {terminated: {exitCode: 2}}").cause.unwrap(), "init container setup: exit 2");
    }

    #[test]
    fn a_started_sidecar_holds_nothing_back() {
        let pod = Pod::new("p").init("started: true, state: {running: {}}").yaml();
        let sidecar = pod.replace(r#""image":"setup:1""#, r#""image":"setup:1","restartPolicy":"Always""#);
        assert!(!health(&sidecar, &[]).initializing);
    }
}
