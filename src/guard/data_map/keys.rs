//! The keys that open the data: the variables that a database reads only at its first start, and encryption keys.

use std::collections::BTreeMap;
use std::path::Path;

use serde_json::Value;

use super::DataMap;
use crate::manifest::{Fields, Kind, Object, ObjectId};
use crate::snapshot::Read;

/// The programs that set up their users from variables once, on an empty volume, by the start of those variables.
const SET_UP_ONCE: [&str; 19] = [
    "CASSANDRA_",
    "COUCHDB_",
    "DOCKER_INFLUXDB_INIT_",
    "ELASTIC_",
    "GF_SECURITY_ADMIN_",
    "INFLUXDB_",
    "MARIADB_",
    "MONGODB_",
    "MONGO_INITDB_",
    "MSSQL_",
    "MYSQL_",
    "NEO4J_",
    "OPENSEARCH_INITIAL_",
    "ORACLE_",
    "PGPASSWORD_",
    "POSTGRESQL_",
    "POSTGRES_",
    "RABBITMQ_DEFAULT_",
    "SA_",
];
/// The last word of a variable that names a login or its database.
const LOGIN_WORDS: [&str; 10] =
    ["AUTH", "DATABASE", "DB", "PASS", "PASSWORD", "PWD", "STANDBY", "SUPERUSER", "USER", "USERNAME"];
/// Without separators, in lower case.
const ENCRYPTION_WORDS: [&str; 10] = [
    "cipher",
    "crypt",
    "datakey",
    "dbkeybase",
    "fernet",
    "masterkey",
    "pepper",
    "secretkeybase",
    "securitysecretkey",
    "unsealkey",
];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum KeyRole {
    /// It is written into the volume of the workload that reads it.
    FirstStart,
    /// What it has encrypted may be in any of the release's data.
    Encryption,
}

#[derive(Clone, PartialEq, Eq)]
pub enum KeyValue {
    Known(Vec<u8>),
    /// It cannot be read, or does not exist yet. It stays the same only if this place does.
    At(String),
}

pub struct Variable {
    pub value: KeyValue,
    /// The Secret or ConfigMap, and its key.
    pub origin: Option<(ObjectId, String)>,
}

impl KeyRole {
    pub fn of(name: &str) -> Option<Self> {
        let name = name.strip_suffix("_FILE").unwrap_or(name);
        let joined = name.to_lowercase().replace(['_', '-', '.'], "");
        let is_secret = ["key", "keys", "secret", "password", "passphrase", "salt", "base", "pepper"]
            .iter()
            .any(|ending| joined.ends_with(ending));
        let is_login = name.rsplit('_').next().is_some_and(|word| LOGIN_WORDS.contains(&word));
        if is_secret && ENCRYPTION_WORDS.iter().any(|word| joined.replace("letsencrypt", "").contains(word)) {
            Some(Self::Encryption)
        } else {
            (is_login && SET_UP_ONCE.iter().any(|start| name.starts_with(start))).then_some(Self::FirstStart)
        }
    }
}

impl DataMap<'_> {
    /// The workload's variables that have a role, by their names less `_FILE`.
    pub fn variables(&self, workload: &Object) -> BTreeMap<String, Variable> {
        let mut found = BTreeMap::new();
        let Some(pod) = workload.pod_template().map(|template| &template["spec"]) else { return found };
        let namespace = workload.namespace().unwrap_or_default();
        for container in pod.items("containers").iter().chain(pod.items("initContainers")) {
            let mut own = BTreeMap::new();
            for source in container.items("envFrom") {
                let Some(holder) = holder(source, ["secretRef", "configMapRef"], namespace) else { continue };
                // One that cannot be read has unknown names, so there is nothing to compare.
                let Read::Known(Some(object)) = self.get(&holder.0) else { continue };
                for key in object.at("data").as_object().into_iter().flat_map(|data| data.keys()) {
                    own.insert(format!("{}{key}", source.text("prefix")), self.entry(&holder.0, key));
                }
            }
            for variable in container.items("env") {
                let name = variable.text("name");
                let value = match holder(&variable["valueFrom"], ["secretKeyRef", "configMapKeyRef"], namespace) {
                    Some((id, reference)) if KeyRole::of(name).is_some() || is_expanded(container, name) => {
                        self.entry(&id, reference.text("key"))
                    }
                    None if variable["valueFrom"].is_null() => expanded(variable.text("value"), &own),
                    _ => Variable { value: KeyValue::At(variable["valueFrom"].to_string()), origin: None },
                };
                own.insert(name.to_owned(), value);
            }
            for (name, variable) in own.into_iter().filter(|(name, _)| KeyRole::of(name).is_some()) {
                let (name, variable) = match (name.strip_suffix("_FILE"), &variable.value) {
                    (Some(name), KeyValue::Known(path)) => {
                        (name.to_owned(), self.file(&String::from_utf8_lossy(path), container, pod, namespace))
                    }
                    _ => (name, variable),
                };
                found.entry(name).or_insert(variable);
            }
        }
        // PostgreSQL has a superuser whether or not it is named.
        if found.contains_key("POSTGRES_PASSWORD") {
            let default = Variable { value: KeyValue::Known("postgres".into()), origin: None };
            found.entry("POSTGRES_USER".into()).or_insert(default);
        }
        found
    }

    fn entry(&self, holder: &ObjectId, key: &str) -> Variable {
        let value = match self.get(holder) {
            Read::Known(Some(secret)) if secret.kind() == Kind::Secret => secret.secret_value(key),
            Read::Known(Some(settings)) => settings.at("data")[key].as_str().map(Vec::from),
            Read::Known(None) | Read::Unknown(_) => None,
        };
        let value = value.map_or_else(|| KeyValue::At(format!("`{key}` of {}", holder.short())), KeyValue::Known);
        Variable { value, origin: Some((holder.clone(), key.to_owned())) }
    }

    /// The key of a mounted Secret that the container finds at `path`.
    fn file(&self, path: &str, container: &Value, pod: &Value, namespace: &str) -> Variable {
        let mut candidates = Vec::new();
        for mount in container.items("volumeMounts") {
            let Ok(rest) = Path::new(path).strip_prefix(mount.text("mountPath")) else { continue };
            let file = Path::new(mount.text("subPath")).join(rest);
            let Some(volume) = pod.items("volumes").iter().find(|it| it["name"] == mount["name"]) else { continue };
            for source in volume.items("projected.sources").iter().chain([volume]).map(|source| &source["secret"]) {
                let Some(name) = source.filled("secretName").or(source.filled("name")) else { continue };
                let item = source.items("items").iter().find(|item| Path::new(item.text("path")) == file);
                let key = item.map_or(file.file_name().and_then(|name| name.to_str()), |item| item.filled("key"));
                candidates.extend(key.map(|key| self.entry(&Kind::Secret.named(namespace, name), key)));
            }
        }
        let known = candidates.into_iter().min_by_key(|variable| matches!(variable.value, KeyValue::At(_)));
        known.unwrap_or_else(|| Variable { value: KeyValue::At(format!("the file {path}")), origin: None })
    }
}

/// The Secret or the ConfigMap that one of these two fields names, and that field.
fn holder<'v>(source: &'v Value, fields: [&str; 2], namespace: &str) -> Option<(ObjectId, &'v Value)> {
    let named =
        |(kind, field): (Kind, &str)| Some((kind.named(namespace, source[field].filled("name")?), &source[field]));
    [Kind::Secret, Kind::ConfigMap].into_iter().zip(fields).find_map(named)
}

fn is_expanded(container: &Value, name: &str) -> bool {
    let uses_it = |other: &Value| other.text("value").contains(&format!("$({name})"));
    container.items("env").iter().any(|other| KeyRole::of(other.text("name")).is_some() && uses_it(other))
}

/// A value may name earlier variables as `$(NAME)`.
fn expanded(text: &str, earlier: &BTreeMap<String, Variable>) -> Variable {
    let (mut text, mut is_known) = (text.to_owned(), true);
    for (name, Variable { value, .. }) in earlier.iter().filter(|_| text.contains("$(")).collect::<Vec<_>>() {
        let reference = format!("$({name})");
        match value {
            KeyValue::Known(bytes) => text = text.replace(&reference, &String::from_utf8_lossy(bytes)),
            KeyValue::At(place) if text.contains(&reference) => {
                (text, is_known) = (text.replace(&reference, place), false)
            }
            KeyValue::At(_) => {}
        }
    }
    Variable { value: if is_known { KeyValue::Known(text.into()) } else { KeyValue::At(text) }, origin: None }
}

#[cfg(test)]
mod tests {
    use super::KeyRole::{self, Encryption, FirstStart};

    #[test]
    fn only_what_is_written_into_the_data_has_a_role() {
        for name in ["POSTGRES_PASSWORD", "POSTGRES_PASSWORD_FILE", "MYSQL_ROOT_PASSWORD", "POSTGRES_DB", "NEO4J_AUTH"]
        {
            assert_eq!(KeyRole::of(name), Some(FirstStart), "{name}");
        }
        for name in ["N8N_ENCRYPTION_KEY", "encryptionKey", "fernet-key", "SECRET_KEY_BASE", "master.key"] {
            assert_eq!(KeyRole::of(name), Some(Encryption), "{name}");
        }
        for name in ["API_TOKEN", "REDIS_PASSWORD", "SMTP_PASSWORD", "POSTGRES_HOST", "ENCRYPTION_ENABLED", "tls.key"] {
            assert_eq!(KeyRole::of(name), None, "{name}");
        }
    }
}
