//! Asks the server what an apply would give, and makes sense of a refusal.

use crate::cluster::{ApiError, ApplyOptions, Authority, Writer};
use crate::manifest::apply::is_within;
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

/// Applies, and forces a conflict whose other party is only ourselves under another name.
pub async fn apply_over_own(
    writer: Writer<'_, impl Authority>,
    object: &Object,
    options: ApplyOptions<'_>,
) -> Result<Object, ApiError> {
    let is_own = |manager: &str| is_own(manager, options.manager);
    match writer.apply(object, options).await {
        Err(error) if !conflicts(&error).is_empty() && conflicts(&error).iter().all(|(_, manager)| is_own(manager)) => {
            writer.apply(object, ApplyOptions { force: true, ..options }).await
        }
        outcome => outcome,
    }
}

/// Whether a field's `manager` is we, who apply as `own`.
pub fn is_own(manager: &str, own: &str) -> bool {
    manager == own || manager.starts_with(MANAGER)
}

/// Each contested field, and the manager that has it.
pub fn conflicts(error: &ApiError) -> Vec<(&str, &str)> {
    let causes = error.status().filter(|_| error.is_conflict()).into_iter().flat_map(|status| &status.causes);
    causes.filter_map(|(field, message)| Some((field.as_str(), message.split('"').nth(1)?))).collect()
}

/// The fields that the server will not change in `live`.
pub fn immutable_fields(error: &ApiError, wanted: &Object, live: &Object) -> Vec<String> {
    let marks =
        ["immutable", "may not change", "may not be changed", "cannot change", "updates to", "pod updates may not"];
    let causes = error.status().filter(|status| status.code == 422).into_iter().flat_map(|status| &status.causes);
    let mut fields = Vec::new();
    for (field, _) in causes.filter(|(_, message)| marks.iter().any(|mark| message.contains(mark))) {
        let is_fixed = |name: &str| wanted.kind() != Kind::StatefulSet || !MUTABLE_IN_STATEFUL_SET.contains(&name);
        let parts = wanted.at("spec").as_object().filter(|_| field == "spec").into_iter().flatten();
        let differing: Vec<_> =
            parts.filter(|(name, value)| is_fixed(name) && !is_within(value, &live.at("spec")[name])).collect();
        fields.extend(differing.iter().map(|(name, _)| format!("spec.{name}")));
        fields.extend(differing.is_empty().then(|| field.clone()));
    }
    fields.dedup();
    fields
}

/// Whether a dry run failed only for want of something that the run itself may bring first.
pub fn is_premature(error: &ApiError) -> bool {
    let is_missing_reference =
        error.is_forbidden() && (error.says("not found") || error.says("was found") || error.says("being terminated"));
    error.is_not_found() || is_missing_reference || error.is_webhook_down() || error.says("does not support dry run")
}

/// The server's reason, without the preamble that repeats which object it is.
pub fn reason(error: &ApiError) -> String {
    let text = error.to_string();
    let text =
        if error.is_untypable() { text.split_once("): ").map_or(text.as_str(), |(_, reason)| reason) } else { &text };
    // Go prints a wrongly typed value with its internals.
    let text = text.replace("&value.valueUnstructured{Value:", "{").replace("errors:\n", "").replace('\n', ";");
    if text.len() > 600 { text.chars().take(600).chain("…".chars()).collect() } else { text }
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
