//! Whether the namespaces' quotas have room for new volumes. A dry run would judge each by itself.

use itertools::Itertools;

use crate::engine::preview::previewer::Previewer;
use crate::manifest::pvc::Shape;
use crate::manifest::{Fields, Kind, Object, Size};
use crate::release::checkpoint::SNAPSHOT_KIND;
use crate::report::{Failure, Result};

pub async fn check(cx: &mut Previewer<'_>, made: &[Object], freed: &[Object]) -> Result<()> {
    for namespace in made.iter().filter_map(Object::namespace).unique() {
        let mut unknown = Vec::new();
        let quotas = cx.ask(|scene| scene.snapshot.list_named("", "ResourceQuota", Some(namespace))).await?;
        for shortage in quotas.or_note(&mut unknown).iter().flatten().flat_map(|quota| shortages(quota, made, freed)) {
            let hint = "raise the quota, or make room with `checkpoint delete`";
            cx.report.refuse(Failure::refused(shortage).hint(hint));
        }
        cx.report.not_checked.extend(unknown);
    }
    Ok(())
}

/// How much of the quota's `resource` the object takes.
fn share(object: &Object, resource: &str) -> u64 {
    let shape = Shape::of(object);
    let of_class =
        shape.class.and_then(|class| resource.strip_prefix(&format!("{class}.storageclass.storage.k8s.io/")));
    match (object.kind(), of_class.unwrap_or(resource)) {
        (Kind::PersistentVolumeClaim, "requests.storage") => shape.size.0,
        (Kind::PersistentVolumeClaim, "persistentvolumeclaims" | "count/persistentvolumeclaims") => 1,
        (_, "count/volumesnapshots.snapshot.storage.k8s.io") => u64::from(object.kind_name() == SNAPSHOT_KIND),
        _ => 0,
    }
}

fn shortages(quota: &Object, made: &[Object], freed: &[Object]) -> Vec<String> {
    let mut found = Vec::new();
    for (resource, hard) in quota.at("spec.hard").as_object().into_iter().flatten() {
        let total = |objects: &[Object]| -> Size {
            objects.iter().filter(|it| it.namespace() == quota.namespace()).map(|it| Size(share(it, resource))).sum()
        };
        let used = Size::of(&quota.at("status.used")[resource]).unwrap_or_default().0.saturating_sub(total(freed).0);
        let (needed, left) = (total(made), Size(Size::of(hard).unwrap_or_default().0.saturating_sub(used)));
        if needed > left {
            found
                .push(format!("the quota {} has {left} of {resource} left, and this run needs {needed}", quota.name()));
        }
    }
    found
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::manifest::fixture;

    #[test]
    fn the_volumes_of_a_run_are_counted_together() {
        let pvc = fixture(
            "{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: a},
              spec: {storageClassName: fast, resources: {requests: {storage: 2Gi}}}}",
        );
        let quota = |resource: &str, hard: &str, used: &str| {
            fixture(&format!(
                "{{apiVersion: v1, kind: ResourceQuota, metadata: {{name: q}},
                  spec: {{hard: {{{resource}: '{hard}'}}}}, status: {{used: {{{resource}: '{used}'}}}}}}"
            ))
        };
        let two = [pvc.clone(), pvc.clone()];
        let expected = ["the quota q has 3Gi of requests.storage left, and this run needs 4Gi"];
        assert_eq!(shortages(&quota("requests.storage", "5Gi", "2Gi"), &two, &[]), expected);
        assert!(shortages(&quota("requests.storage", "5Gi", "2Gi"), &two, &[pvc]).is_empty());
        assert_eq!(
            shortages(&quota("fast.storageclass.storage.k8s.io/persistentvolumeclaims", "2", "1"), &two, &[]).len(),
            1
        );
        assert!(shortages(&quota("slow.storageclass.storage.k8s.io/requests.storage", "0", "0"), &two, &[]).is_empty());
    }
}
