//! The server's defaults that outlive the field they were derived from.
//!
//! No field manager owns a default, so an apply leaves it. Here the apply is made to say what a fresh install would get.

use serde_json::Value;

use super::managers::fields_of_item;
use super::{Fields, Kind, Object};

/// `others` is what other field managers have set, which stays.
pub fn refresh(wanted: &mut Object, live: &Object, others: &Value) {
    let path: &[&str] = match wanted.kind() {
        Kind::CronJob => &["spec", "jobTemplate", "spec", "template", "spec"],
        kind if kind.is_workload() || matches!(kind, Kind::ReplicaSet | Kind::ReplicationController) => {
            &["spec", "template", "spec"]
        }
        _ => return,
    };
    let [mut pod, now] =
        [&*wanted, live].map(|object| path.iter().fold(object.json(), |value, key| &value[key]).clone());
    let others = path.iter().fold(others, |fields, key| &fields[format!("f:{key}")]);
    if !pod.is_object() {
        return;
    }
    // Each of the two names is filled in from the other.
    const NAMES: [&str; 2] = ["serviceAccountName", "serviceAccount"];
    let service_account = NAMES.iter().find_map(|name| pod.filled(name)).unwrap_or_default().to_owned();
    if now.text(NAMES[0]) != service_account && NAMES.iter().all(|name| others.get(format!("f:{name}")).is_none()) {
        NAMES.iter().for_each(|name| pod[name] = service_account.as_str().into());
    }
    for list in ["containers", "initContainers"] {
        for container in pod
            .get_mut(list)
            .and_then(Value::as_array_mut)
            .into_iter()
            .flatten()
            .filter(|container| container.is_object())
        {
            let twin = now.items(list).iter().find(|twin| twin["name"] == container["name"]);
            let is_anothers = fields_of_item(&others[format!("f:{list}")], container)
                .is_some_and(|set| set.get("f:imagePullPolicy").is_some());
            let policy = default_pull_policy(container.text("image"));
            let is_stale =
                twin.is_some_and(|twin| twin["image"] != container["image"] && twin.text("imagePullPolicy") != policy);
            if is_stale && !is_anothers && container.get("imagePullPolicy").is_none() {
                container["imagePullPolicy"] = policy.into();
            }
            if let Some((twin, others)) = twin.zip(fields_of_item(&others[format!("f:{list}")], container)) {
                displace_other_sources(container, twin, &others["f:env"]);
            }
        }
    }
    if pod != *path.iter().fold(wanted.json(), |value, key| &value[key]) {
        wanted.set(path, pod);
    }
}

/// A variable cannot have both a `value` and a `valueFrom`. To name the one that someone else set makes it a conflict
/// like any other, where the server would only call the pod invalid.
fn displace_other_sources(container: &mut Value, live: &Value, others: &Value) {
    for variable in container.get_mut("env").and_then(Value::as_array_mut).into_iter().flatten() {
        let is_theirs = fields_of_item(others, variable).is_some_and(|fields| fields.get("f:value").is_some());
        let has_text =
            live.items("env").iter().any(|it| it["name"] == variable["name"] && it.filled("value").is_some());
        if is_theirs && has_text && variable["valueFrom"].is_object() && variable.get("value").is_none() {
            variable["value"] = "".into();
        }
    }
}

/// Whether the server would keep `clusterIP: None` for a Service that a fresh install would give an address.
pub fn stays_headless(wanted: &Object, live: &Object) -> bool {
    wanted.kind() == Kind::Service
        && live.text("spec.clusterIP") == "None"
        && wanted.text("spec.type") != "ExternalName"
        && wanted.filled("spec.clusterIP").is_none()
        && wanted.items("spec.clusterIPs").is_empty()
}

fn default_pull_policy(image: &str) -> &'static str {
    let (name, digest) = image.split_once('@').unwrap_or((image, ""));
    match name.rsplit('/').next().and_then(|last| last.split_once(':')) {
        Some((_, "latest")) => "Always",
        None if digest.is_empty() => "Always",
        _ => "IfNotPresent",
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn refreshed(wanted: Value, live: Value, others: Value) -> Value {
        let web = |pod| {
            Object::from(json!({"apiVersion": "apps/v1", "kind": "Deployment", "spec": {"template": {"spec": pod}}}))
        };
        let mut wanted = web(wanted);
        refresh(&mut wanted, &web(live), &json!({"f:spec": {"f:template": {"f:spec": others}}}));
        wanted.at("spec.template.spec").clone()
    }

    #[test]
    fn a_service_account_goes_with_its_alias_unless_someone_else_set_it() {
        let live = json!({"serviceAccountName": "a", "serviceAccount": "a"});
        assert_eq!(
            refreshed(json!({}), live.clone(), json!({})),
            json!({"serviceAccountName": "", "serviceAccount": ""})
        );
        assert_eq!(refreshed(json!({"serviceAccount": "b"}), live.clone(), json!({}))["serviceAccountName"], "b");
        assert_eq!(refreshed(json!({}), live, json!({"f:serviceAccountName": {}})), json!({}));
    }

    #[test]
    fn the_pull_policy_follows_the_tag() {
        let images = ["a", "host:5000/a", "a:latest", "a:1", "a@sha256:0"];
        assert_eq!(images.map(default_pull_policy), ["Always", "Always", "Always", "IfNotPresent", "IfNotPresent"]);
        let live = json!({"containers": [{"name": "c", "image": "a:1", "imagePullPolicy": "IfNotPresent"}]});
        assert_eq!(
            refreshed(json!({"containers": [{"name": "c", "image": "a"}]}), live, json!({}))["containers"][0]["imagePullPolicy"],
            "Always"
        );
    }
}
