//! Asks the server what an apply would give, and makes sense of a refusal.

use crate::cluster::{ApiError, ApplyOptions, Authority, Writer};
use crate::manifest::apply::{drop_nulls_at, is_within};
use crate::manifest::data::is_extension;
use crate::manifest::managers::Installers;
use crate::manifest::{Fields, Kind, Object};
use crate::release::MANAGER;

/// What a StatefulSet may change. The server names these, and not the one that was changed.
const MUTABLE_IN_STATEFUL_SET: [&str; 7] = [
    "replicas",
    "ordinals",
    "template",
    "updateStrategy",
    "revisionHistoryLimit",
    "persistentVolumeClaimRetentionPolicy",
    "minReadySeconds",
];

/// Applies. It forces a conflict whose other party is only ourselves or an earlier installer, and leaves out of a
/// custom resource the nulls that the server will not take.
pub async fn apply_over_own(
    writer: Writer<'_, impl Authority>,
    object: &Object,
    installers: &Installers,
    mut force: bool,
) -> Result<Object, ApiError> {
    let mut object = object.clone();
    loop {
        let error = match writer.apply(&object, ApplyOptions { manager: installers.own(), force }).await {
            Err(error) => error,
            applied => return applied,
        };
        let conflicts = error.conflicts();
        if !force && !conflicts.is_empty() && conflicts.iter().all(|(_, manager)| is_own(manager, installers)) {
            force = true;
        } else {
            object = without_refused_nulls(&object, &error).ok_or(error)?;
        }
    }
}

/// Whether a field's `manager` is one of our own, or has installed the object.
pub fn is_own(manager: &str, installers: &Installers) -> bool {
    installers.include(manager) || manager.starts_with(MANAGER)
}

/// `None` if the error is not about a null. The schema would tell beforehand, but few may read a CRD.
fn without_refused_nulls(object: &Object, error: &ApiError) -> Option<Object> {
    let causes = &error.status().filter(|_| is_extension(object.group()))?.causes;
    let without = |is_meant: &dyn Fn(&str) -> bool| {
        let mut fewer = object.clone();
        drop_nulls_at(fewer.edit(), "", is_meant);
        (fewer != *object).then_some(fewer)
    };
    let is_named = |path: &str| causes.iter().any(|(field, _)| field.trim_start_matches('.') == path);
    without(&is_named).or_else(|| without(&|_| error.is_untypable() || error.is_about_null()))
}

/// The fields that the server will not change in `live`.
pub fn immutable_fields(error: &ApiError, wanted: &Object, live: &Object) -> Vec<String> {
    let mut fields = Vec::new();
    for field in error.immutable_fields() {
        let is_fixed = |name: &str| wanted.kind() != Kind::StatefulSet || !MUTABLE_IN_STATEFUL_SET.contains(&name);
        let parts = wanted.at("spec").as_object().filter(|_| field == "spec").into_iter().flatten();
        let differing: Vec<_> =
            parts.filter(|(name, value)| is_fixed(name) && !is_within(value, &live.at("spec")[name])).collect();
        fields.extend(differing.iter().map(|(name, _)| format!("spec.{name}")));
        if differing.is_empty() {
            fields.push(field.to_owned());
        }
    }
    fields.dedup();
    fields
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::cluster::Status;
    use crate::manifest::fixture;

    #[test]
    fn the_changed_field_of_a_stateful_set_is_named() {
        let set =
            |spec| fixture(&format!("{{apiVersion: apps/v1, kind: StatefulSet, metadata: {{name: a}}, spec: {spec}}}"));
        let causes = vec![("spec".into(), "Forbidden: updates to statefulset spec for fields other than".into())];
        let error = Status { code: 422, causes, ..Status::default() }.into();
        let (wanted, live) = (
            set("{replicas: 2, serviceName: a, volumeClaimTemplates: [{x: 2}]}"),
            set("{serviceName: a, volumeClaimTemplates: [{x: 1}]}"),
        );
        assert_eq!(immutable_fields(&error, &wanted, &live), ["spec.volumeClaimTemplates"]);
    }
}
