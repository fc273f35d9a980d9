//! k8s-wait-for: `wait_for.sh job|job-wr|job-we|service|pod NAME`, or with `-l SELECTOR`.

use super::{hold_of, kubectl, weakened};
use crate::manifest::waits::container::PodContainer;
use crate::manifest::waits::shell::ShellCommand;
use crate::manifest::waits::{Firmness, Kubectl, Via, WaitEdge, WaitGoal};

const MODES: [&str; 7] = ["job", "job-we", "job-wr", "pod", "pod-we", "pod-wr", "service"];

pub fn detect(command: &ShellCommand, container: &PodContainer<'_>) -> Vec<WaitEdge> {
    let is_named = command.program == "wait_for.sh";
    // A mirrored image can have any name, which leaves only the arguments to go by.
    let mut words = (!is_named).then_some(command.program.as_str()).into_iter().chain(command.words());
    let Some(mode) = words.next().filter(|mode| MODES.contains(mode) && (is_named || *mode != "service")) else {
        return Vec::new();
    };
    // It hands the other arguments to `kubectl get`.
    let arguments = ["get", mode.split('-').next().unwrap_or(mode)].into_iter().chain(words).map(str::to_owned);
    let get = ShellCommand { program: "kubectl".into(), arguments: arguments.collect(), ..command.clone() };
    let waits = Kubectl::parse(&get).map(|call| kubectl::on_targets(&call, container, WaitGoal::Ready, Via::WaitFor));
    weakened(
        waits.unwrap_or_default(),
        if is_named || mode.contains('-') { hold_of(command) } else { Firmness::Likely },
    )
}
