use itertools::Itertools;

use super::{Rule, stale_config};
use crate::doctor::checkup::{Link, Workload};
use crate::doctor::signs::complaints::{Complaint, Fault, denied_access};
use crate::doctor::{Checkup, Diagnosis};
use crate::explanation::Doc;
use crate::manifest::{Fields, Kind, Object};
use crate::report::{Severity, age, short_duration};

pub const RULE: Rule = Rule {
    id: "log-error",
    summary: "A running pod keeps logging a full disk, an RBAC denial, a refused login or a host that it cannot reach",
    doc: DOC,
    fixes: &[],
    check,
};

const DOC: Doc = Doc {
    details: "
The rule reads the last 200 lines, within `--since`, of up to three pods of each workload. It reports a fault
that was logged in at least three different seconds, and has not stopped. That alone is a warning. It is an
error if the cluster bears it out:

- For a full disk, the container mounts a PVC.
- For an RBAC denial, an access review says that the pod's ServiceAccount still lacks the permission.
- For a refused login, a Secret has changed since the container read it.
- For a host, its Service has no ready pod. One that does not exist is reported by `missing-reference`, and
  one behind a NetworkPolicy by `blocked-traffic`.",
    why: "
Most readiness probes only show that the process answers. A database with a full volume passes them, and
refuses every write.",
    example: "
PostgreSQL logs `No space left on device`. `doctor` shows the line, and names the PVC:

```text
$ kubectl lifecycle doctor db -n data
```",
};

fn check(checkup: &Checkup) -> Vec<Diagnosis> {
    let mut found = Vec::new();
    for workload in checkup.active_workloads() {
        let complaints = checkup.complaints_of(workload).into_iter();
        let each = complaints.filter_map(|(pod, container, complaint)| {
            Some((complaint.fault, diagnose(checkup, workload, (pod, &container), complaint)?))
        });
        let most_severe = each.sorted_by_key(|(_, one)| one.severity).unique_by(|(fault, _)| *fault);
        found.extend(most_severe.map(|(_, one)| one));
    }
    found
}

fn diagnose(
    checkup: &Checkup,
    workload: &Workload,
    (pod, container): (&Object, &str),
    complaint: &Complaint,
) -> Option<Diagnosis> {
    let finding = |what: &str, proof: Vec<String>| {
        let severity = if proof.is_empty() { Severity::Warning } else { Severity::Error };
        let (name, ago) = (checkup.shown(workload, &workload.live.id()), short_duration(age(complaint.last)));
        (checkup.finding(workload, severity, format!("{name} keeps logging {what}")))
            .evidence([format!("{}/{container} logged it {} times, last {ago} ago", pod.name(), complaint.times)])
            .evidence(complaint.lines.first().map(|line| format!("log: {line}")))
            .evidence(proof)
    };
    Some(match complaint.fault {
        Fault::FullDisk => finding("that its disk is full", written_pvcs(checkup, pod, container))
            .advice("Free some space, or enlarge the volume"),
        Fault::Denied => {
            let own = Kind::ServiceAccount.named(pod.namespace()?, pod.text("spec.serviceAccountName"));
            let denied = complaint.lines.iter().filter_map(|line| denied_access(line)).unique();
            let denied = denied.filter(|access| access.service_account == own).collect_vec();
            let is_allowed = |access| checkup.samples.reviews.get(access).copied().flatten();
            if !denied.is_empty() && denied.iter().all(|access| is_allowed(access) == Some(true)) {
                return None;
            }
            let lacking = denied.iter().filter(|access| is_allowed(access) == Some(false));
            finding("an RBAC denial", lacking.map(|access| format!("{} may not {access}", own.short())).collect())
                .advice("Bind a role with that permission to its ServiceAccount")
        }
        Fault::RefusedLogin => {
            let stale = checkup.stale_reads_of(workload).into_iter().filter(|read| read.source.kind() == Kind::Secret);
            finding("a refused login", stale.map(|read| stale_config::told(&read)).collect())
                .advice("Check that the client and the server have the same password")
        }
        Fault::Unreachable => {
            let is_absent = |link: &Link| {
                link.service.is_none()
                    && link.address.is_cluster_name()
                    && checkup.failure_to_reach(workload, link).is_some()
            };
            if checkup.links_of(workload).iter().any(is_absent) {
                return None;
            }
            let diagnosis = finding("that it cannot reach a host", Vec::new());
            checkup.with_root_cause(workload, diagnosis.advice("Check that the host is up, and its address right"))
        }
    })
}

fn written_pvcs(checkup: &Checkup, pod: &Object, container: &str) -> Vec<String> {
    let spec = pod.containers().filter(|spec| spec.text("name") == container);
    let mounts = spec.flat_map(|spec| spec.items("volumeMounts")).filter(|mount| !mount.flag("readOnly"));
    let told = mounts.filter_map(|mount| {
        let volume = pod.items("spec.volumes").iter().find(|volume| volume["name"] == mount["name"])?;
        let id = Kind::PersistentVolumeClaim.named(pod.namespace()?, volume.filled("persistentVolumeClaim.claimName")?);
        let size = checkup.snapshot.seen(&id).and_then(|pvc| pvc.filled("status.capacity.storage"));
        let size = size.map(|size| format!(", of {size},")).unwrap_or_default();
        Some(format!("the PVC {}{size} is mounted at {}", id.name, mount.text("mountPath")))
    });
    told.collect()
}
