//! An object's field managers: which of them installed it, and how their fields become ours. Pure.

use jiff::Timestamp;
use serde_json::{Map, Value};

use super::apply::overlay;
use super::{Fields, Kind, Object, keys};

/// The field managers whose fields the next apply is to treat as its own.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Installers {
    own: &'static str,
    earlier: Vec<String>,
    /// Fields that people added, and that the apply is to remove.
    claimed: Vec<FieldPath>,
}

/// The way to a field in the server's notation, such as `f:spec`, `f:ports`, `k:{"port":80}`.
pub type FieldPath = Vec<String>;

/// Since when an object has been its release's.
#[derive(Clone, Copy, Debug)]
pub enum OwnedSince {
    /// This run takes it over.
    New,
    Since(Option<Timestamp>),
}

/// `kubectl apply` goes by these, and the server by the last for an object that had no field managers.
const KUBECTL: [&str; 3] = ["kubectl-client-side-apply", "kubectl", "before-first-apply"];

/// How the tools that people edit with begin their names. Browsers and Lens go by their HTTP client's.
const BY_HAND: [&str; 8] = ["kubectl", "k9s", "oc", "dashboard", "headlamp", "mozilla", "node-fetch", "curl"];

pub fn is_by_hand(manager: &str) -> bool {
    let name = manager.to_lowercase();
    let is_tool =
        |tool: &&str| name.strip_prefix(tool).is_some_and(|rest| rest.is_empty() || rest.starts_with(['-', '.']));
    BY_HAND.iter().any(is_tool) && !name.starts_with("kubectl-lifecycle")
}

pub fn is_edited_by_hand(live: &Object) -> bool {
    live.was_edited_by_hand || entries(live).any(|entry| is_by_hand(entry.text("manager")))
}

impl Installers {
    pub fn of(live: &Object, own: &'static str, owned_since: OwnedSince) -> Self {
        let has_installed = |entry: &&Value| {
            let (manager, annotations) = (entry.text("manager"), &entry["fieldsV1"]["f:metadata"]["f:annotations"]);
            let has_labelled = [keys::HELM_RELEASE, keys::RELEASE_NAMESPACE]
                .iter()
                .any(|key| annotations.get(format!("f:{key}")).is_some());
            // A `kubectl apply` after the release began is someone's change by hand.
            let came_first = match owned_since {
                OwnedSince::New => true,
                OwnedSince::Since(first) => {
                    entry.time("time").zip(first).is_some_and(|(last, first)| last.as_second() < first.as_second())
                }
            };
            match KUBECTL.contains(&manager) {
                // What else a Namespace or a PV was given is no manifest's to remove.
                true => came_first && !live.kind().is_data(),
                // A program that embeds Helm goes by its own name. `kubectl annotate` installs nothing.
                false => has_labelled && (!manager.starts_with("kubectl-") || manager == "kubectl-lifecycle"),
            }
        };
        let earlier =
            entries(live).filter(has_installed).map(|entry| entry.text("manager")).filter(|manager| *manager != own);
        Self { own, earlier: earlier.map(str::to_owned).collect(), claimed: Vec::new() }
    }

    #[must_use]
    pub fn claiming(self, claimed: Vec<FieldPath>) -> Self {
        Self { claimed, ..self }
    }

    pub fn has_claims(&self) -> bool {
        !self.claimed.is_empty()
    }

    /// The managed fields, with each claimed field moved to an entry of our own.
    fn entries_of(&self, live: &Object) -> Vec<Value> {
        let mut all = Vec::new();
        for mut entry in live.items("metadata.managedFields").iter().cloned() {
            if is_by_hand(entry.text("manager")) {
                for fields in Vec::from_iter(self.claimed.iter().filter_map(|path| take(&mut entry["fieldsV1"], path)))
                {
                    let mut own = entry.clone();
                    (own["manager"], own["operation"], own["fieldsV1"]) = (self.own.into(), "Update".into(), fields);
                    all.push(own);
                }
            }
            all.push(entry);
        }
        all
    }

    pub fn own(&self) -> &'static str {
        self.own
    }

    pub fn include(&self, manager: &str) -> bool {
        manager == self.own || self.earlier.iter().any(|earlier| earlier == manager)
    }

    /// The managed fields with all of the installers' entries made one Apply entry. `None` if they are already.
    pub fn merged(&self, live: &Object) -> Option<Value> {
        let is_settled = |entry: &Value| {
            entry.text("manager") == self.own
                && entry.text("operation") == "Apply"
                && entry["fieldsV1"].get("f:stringData").is_none()
        };
        let (theirs, mut others): (Vec<_>, Vec<_>) =
            self.entries_of(live).into_iter().partition(|entry| self.wrote(entry));
        let mut merged = theirs.iter().find(|entry| !is_settled(entry))?.clone();
        (merged["manager"], merged["operation"], merged["fieldsV1"]) =
            (self.own.into(), "Apply".into(), self.fields(live));
        others.push(merged);
        Some(others.into())
    }

    /// The part of the object that only the installers have set, as if it were their manifest.
    pub fn manifest(&self, live: &Object) -> Value {
        part_of(live.json(), &self.fields(live), &self.others_fields(live))
    }

    /// All that anyone else has set, in the server's notation.
    pub fn others_fields(&self, live: &Object) -> Value {
        union(self.entries_of(live).iter().filter(|entry| !self.wrote(entry)))
    }

    fn wrote(&self, entry: &Value) -> bool {
        entry.filled("subresource").is_none() && self.include(entry.text("manager"))
    }

    fn fields(&self, live: &Object) -> Value {
        let mut fields = union(self.entries_of(live).iter().filter(|entry| self.wrote(entry)));
        // The server moves `stringData` to `data`, and records no field manager for it there.
        if let Some(keys) = fields
            .as_object_mut()
            .filter(|_| live.kind() == Kind::Secret)
            .and_then(|fields| fields.remove("f:stringData"))
        {
            overlay(&mut fields["f:data"], &keys);
        }
        fields
    }
}

/// The fields that `manager` owns through `operation` (`Apply` or `Update`).
pub fn owned<'a>(object: &'a Object, manager: &'a str, operation: &'a str) -> impl Iterator<Item = &'a Value> {
    entries(object)
        .filter(move |entry| entry.text("manager") == manager && entry.text("operation") == operation)
        .map(|entry| &entry["fieldsV1"])
}

fn entries(object: &Object) -> impl Iterator<Item = &Value> {
    object.items("metadata.managedFields").iter().filter(|entry| entry.filled("subresource").is_none())
}

/// Moves what is at `path` out of a set of fields, into a set of its own. An empty parent would be a field itself.
fn take(fields: &mut Value, path: &[String]) -> Option<Value> {
    let ((name, rest), members) = (path.split_first()?, fields.as_object_mut()?);
    let taken = if rest.is_empty() { members.remove(name)? } else { take(members.get_mut(name)?, rest)? };
    if members.get(name).and_then(Value::as_object).is_some_and(Map::is_empty) {
        members.remove(name);
    }
    Some(Map::from_iter([(name.clone(), taken)]).into())
}

fn union<'a>(entries: impl Iterator<Item = &'a Value>) -> Value {
    let mut all = Value::Object(Map::new());
    entries.filter(|entry| entry["fieldsV1"].is_object()).for_each(|entry| overlay(&mut all, &entry["fieldsV1"]));
    all
}

/// The fields of a list's item, which `set` names by the item's key.
pub fn fields_of_item<'a>(set: &'a Value, item: &Value) -> Option<&'a Value> {
    let names_it = |name: &str| match name
        .split_once(':')
        .and_then(|(how, key)| Some((how, serde_json::from_str::<Value>(key).ok()?)))
    {
        Some(("k", Value::Object(key))) => key.iter().all(|(field, value)| item.get(field) == Some(value)),
        Some(("v", value)) => value == *item,
        _ => false,
    };
    set.as_object()?.iter().find(|(name, _)| names_it(name)).map(|(_, fields)| fields)
}

/// What `fields` names of `value`, less the single values that `shared` names too.
fn part_of(value: &Value, fields: &Value, shared: &Value) -> Value {
    let is_whole = |fields: &Value| fields.as_object().is_none_or(|names| names.keys().all(|name| name == "."));
    let part = |value: &Value, fields: Option<&Value>, shared: Option<&Value>| {
        let fields = fields.filter(|fields| !is_whole(fields) || shared.is_none())?;
        Some(part_of(value, fields, shared.unwrap_or(&Value::Null)))
    };
    match value {
        _ if is_whole(fields) => value.clone(),
        Value::Object(map) => {
            let own = |(key, value): (&String, &Value)| {
                let name = format!("f:{key}");
                Some((key.clone(), part(value, fields.get(&name), shared.get(&name))?))
            };
            map.iter().filter_map(own).collect::<Map<_, _>>().into()
        }
        Value::Array(items) => items
            .iter()
            .filter_map(|item| part(item, fields_of_item(fields, item), fields_of_item(shared, item)))
            .collect(),
        _ => value.clone(),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn entry(manager: &str, operation: &str, key: &str) -> Value {
        json!({"manager": manager, "operation": operation, "time": "2020-01-01T00:00:00Z", "fieldsV1": {"f:data": {format!("f:{key}"): {}}}})
    }

    fn live(entries: &[Value]) -> Object {
        json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"managedFields": entries}, "data": {"a": "1", "b": "2", "c": "3"}}).into()
    }

    #[test]
    fn helm_3s_fields_join_the_apply_entry_and_others_stay() {
        let entries = [entry("helm", "Apply", "a"), entry("edit", "Update", "c"), entry("helm", "Update", "b")];
        let (live, mut own) = (live(&entries), entry("helm", "Apply", "a"));
        let installers = Installers::of(&live, "helm", OwnedSince::Since(None));
        own["fieldsV1"]["f:data"]["f:b"] = json!({});
        assert_eq!(installers.merged(&live), Some(json!([entries[1], own])));
        assert_eq!(installers.manifest(&live), json!({"data": {"a": "1", "b": "2"}}));
        assert_eq!(installers.merged(&self::live(&[own])), None);
    }

    #[test]
    fn a_claimed_field_becomes_ours_and_its_manager_keeps_the_rest() {
        let mut edit = entry("kubectl-edit", "Update", "b");
        edit["fieldsV1"]["f:data"]["f:c"] = json!({});
        let live = live(&[entry("helm", "Apply", "a"), edit]);
        let installers = Installers::of(&live, "helm", OwnedSince::Since(None));
        let installers = installers.claiming(vec![vec!["f:data".into(), "f:b".into()]]);
        assert_eq!(installers.manifest(&live), json!({"data": {"a": "1", "b": "2"}}));
        assert_eq!(installers.merged(&live).unwrap()[0], entry("kubectl-edit", "Update", "c"));
    }

    #[test]
    fn kubectl_apply_is_an_installer_only_if_it_came_before_the_release() {
        let live = live(&[entry("kubectl-client-side-apply", "Update", "a")]);
        let since = |time: &str| OwnedSince::Since(time.parse().ok());
        let is_installer =
            |owned_since| Installers::of(&live, "helm", owned_since).include("kubectl-client-side-apply");
        assert_eq!(
            [OwnedSince::New, since("2021-01-01T00:00:00Z"), since("2019-01-01T00:00:00Z")].map(is_installer),
            [true, true, false]
        );
    }

    #[test]
    fn whoever_set_helms_ownership_annotation_is_an_installer_unless_that_was_done_by_hand() {
        let is_installer = |manager: &str| {
            let fields = json!({"f:metadata": {"f:annotations": {format!("f:{}", keys::HELM_RELEASE): {}}}});
            let live = live(&[json!({"manager": manager, "operation": "Update", "fieldsV1": fields})]);
            Installers::of(&live, "helm", OwnedSince::Since(None)).include(manager)
        };
        assert_eq!(["helm-controller", "kubectl-annotate"].map(is_installer), [true, false]);
    }
}
