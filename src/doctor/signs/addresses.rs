//! The Services that a workload's variables, arguments and mounted files name.

use itertools::Itertools;
use serde_json::Value;

use crate::manifest::{Fields, Kind, Object, ObjectId, needs};

/// What follows them is a bucket, a file or an image.
const HOSTLESS_SCHEMES: &str = "abfs az azure classpath docker env file gcs gs oci s3 s3a sqlite unix vault";
const NO_HOSTS: &str = "auto disabled false local localhost none null off true";
/// The second label of a name on the internet, which would otherwise be taken for a namespace.
const TOP_DOMAINS: &str = "ai app cloud co com dev edu gov internal io local net org";
/// How a setting's name ends if its value is surely a host, and if it is one when it has a port.
const HOST_ENDINGS: &str = "addr address host hostname";
const PLACE_ENDINGS: &str = "backend broker brokers endpoint endpoints hosts server servers upstream uri url";
/// Such a setting names the program itself, or hosts that it does not call.
const OWN_WORDS: &str = "advertise advertised allowed bind cors external listen origin proxy public vhost virtual";

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Address {
    pub service: ObjectId,
    /// As it is written.
    pub host: String,
    pub port: Option<i64>,
    /// "DB_HOST", or "its command line".
    pub setting: String,
    /// It can hardly be anything but a Service that is meant to exist, and it may be shown.
    pub is_stated: bool,
    /// A bare word in a script or a file, which may be prose. It counts only if there is such a Service.
    is_guess: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum Origin {
    Variable,
    Arguments,
    /// A Secret's text must not be shown, and a file has examples and defaults that are never used.
    SecretOrFile,
}

struct Setting {
    name: String,
    text: String,
    origin: Origin,
}

/// `scheme://user@host:port/path`, of which only the host is needed.
struct Url<'a> {
    has_scheme: bool,
    host: &'a str,
    port: Option<i64>,
}

impl Address {
    /// Whether only a Service could answer to it. A name of two labels may as well be outside the cluster.
    pub fn is_cluster_name(&self) -> bool {
        !self.is_guess && (!self.host.contains('.') || is_qualified(&self.host))
    }
}

/// `find` gives the ConfigMaps and Secrets that have been read.
pub fn addresses_of<'a>(workload: &Object, find: &dyn Fn(&ObjectId) -> Option<&'a Object>) -> Vec<Address> {
    let (settings, home) = (settings_of(workload, find), workload.namespace().unwrap_or_default());
    let aliases = workload.pod_template().into_iter().flat_map(|pod| pod.items("spec.hostAliases"));
    let aliases: Vec<_> = aliases.flat_map(|alias| alias.texts("hostnames")).collect();
    let mut found = Vec::new();
    for setting in &settings {
        let port_name = setting.name.strip_suffix("HOST").map(|stem| format!("{stem}PORT"));
        let port_beside = settings.iter().find(|other| Some(&other.name) == port_name.as_ref());
        for mut address in addresses_in(setting, home) {
            address.port = address.port.or_else(|| port_beside?.text.parse().ok());
            found.push(address);
        }
    }
    let api_server = Kind::Service.named("default", "kubernetes");
    found.retain(|address| address.service != api_server && !aliases.contains(&address.host.as_str()));
    found.sort_by_key(|address| !address.is_stated);
    found.into_iter().unique_by(|address| address.service.clone()).collect()
}

fn settings_of<'a>(workload: &Object, find: &dyn Fn(&ObjectId) -> Option<&'a Object>) -> Vec<Setting> {
    let home = workload.namespace().unwrap_or_default();
    let entries = |kind: Kind, reference: &Value| find(&kind.named(home, reference.text("name"))).map(entries_of);
    let sources = [(Kind::ConfigMap, "configMap", Origin::Variable), (Kind::Secret, "secret", Origin::SecretOrFile)];
    let (mut settings, mut as_variables) = (Vec::new(), Vec::new());
    for container in workload.containers() {
        let mut variables = indexmap::IndexMap::new();
        for (source, (kind, field, origin)) in container.items("envFrom").iter().cartesian_product(sources) {
            let reference = &source[format!("{field}Ref")];
            as_variables.push(kind.named(home, reference.text("name")));
            for (key, text) in entries(kind, reference).into_iter().flatten() {
                variables.insert(format!("{}{key}", source.text("prefix")), (text, origin));
            }
        }
        for variable in container.items("env") {
            let mut value = (variable.text("value").to_owned(), Origin::Variable);
            for (kind, field, origin) in sources {
                let reference = &variable["valueFrom"][format!("{field}KeyRef")];
                let mut entries = entries(kind, reference).into_iter().flatten();
                if let Some((_, text)) = entries.find(|(key, _)| key == reference.text("key")) {
                    value = (text, origin);
                }
            }
            variables.insert(variable.text("name").to_owned(), value);
        }
        settings.extend(variables.into_iter().map(|(name, (text, origin))| Setting { name, text, origin }));
        let text = [container.texts("command"), container.texts("args")].concat().join(" ");
        settings.push(Setting { name: String::new(), text, origin: Origin::Arguments });
    }
    let whole = needs::references(workload).into_iter().filter(|need| need.key.is_none());
    for mounted in whole.filter(|need| !as_variables.contains(&need.id)).filter_map(|need| find(&need.id)) {
        for (key, text) in entries_of(mounted) {
            let name = format!("{key} of {}", mounted.id().short());
            settings.push(Setting { name, text, origin: Origin::SecretOrFile });
        }
    }
    settings
}

fn entries_of(holder: &Object) -> Vec<(String, String)> {
    if holder.kind() == Kind::Secret {
        return holder.secret_texts().map(|(key, text)| (key.to_owned(), text)).collect();
    }
    holder.at("data").as_object().into_iter().flatten().map(|(key, text)| (key.clone(), text.unquoted())).collect()
}

fn addresses_in(setting: &Setting, home: &str) -> Vec<Address> {
    let lines = setting.text.lines().filter(|line| !line.trim_start().starts_with('#'));
    let words = lines.flat_map(|line| line.split(|c: char| c.is_whitespace() || "\"'`,;=()[]{}<>".contains(c)));
    let shown = match setting.origin {
        Origin::Arguments => "its command line".to_owned(),
        _ => setting.name.clone(),
    };
    let (mut found, mut key) = (Vec::new(), setting.name.as_str());
    for word in words.filter(|word| !matches!(*word, "" | ":")) {
        let Some(url) = Url::parse(word) else {
            key = word;
            continue;
        };
        let (is_host, is_place) = (is_host_key(key), has_ending(key, PLACE_ENDINGS));
        let is_marked = url.has_scheme || url.port.is_some() || is_qualified(url.host);
        if !is_own(key) && (is_marked || is_host || is_place) {
            let is_sure = url.has_scheme || is_host || is_place && url.port.is_some();
            let is_stated = match setting.origin {
                Origin::SecretOrFile => false,
                _ if url.host.contains('.') => is_qualified(url.host),
                Origin::Variable => is_sure && (url.has_scheme || key == setting.name),
                Origin::Arguments => is_sure && key.starts_with("--"),
            };
            let is_guess = !is_marked && key != setting.name && !key.starts_with('-');
            for service in services_at(url.host, home) {
                let (host, setting) = (url.host.to_owned(), shown.clone());
                found.push(Address { service, host, port: url.port, setting, is_stated, is_guess });
            }
        }
        // A list of addresses has one key.
        if !is_marked {
            key = word;
        }
    }
    found
}

impl<'a> Url<'a> {
    fn parse(word: &'a str) -> Option<Self> {
        let (scheme, rest) = word.split_once("://").map_or((None, word), |(scheme, rest)| (Some(scheme), rest));
        let authority = rest.rsplit('@').next()?.split(['/', '?']).next()?;
        let (host, port) = match authority.split_once(':') {
            Some((host, port)) => (host, Some(port.parse::<u16>().ok().filter(|port| *port >= 20)?.into())),
            None => (authority, None),
        };
        let host = host.trim_end_matches('.');
        let is_name = host.starts_with(|c: char| c.is_ascii_lowercase())
            && host.split('.').all(|label| (1..64).contains(&label.len()) && !label.ends_with('-'))
            && host.chars().all(|c| c.is_ascii_lowercase() || c.is_ascii_digit() || "-.".contains(c));
        let is_mail_or_path = scheme.is_none() && port.is_none() && rest.contains(['@', '/']);
        let is_hostless = scheme.is_some_and(|scheme| is_among(scheme, HOSTLESS_SCHEMES));
        let is_host = is_name && !is_mail_or_path && !is_hostless && !is_among(host, NO_HOSTS);
        is_host.then_some(Self { has_scheme: scheme.is_some(), host, port })
    }
}

fn is_qualified(host: &str) -> bool {
    host.split('.').position(|label| label == "svc").is_some_and(|at| matches!(at, 2 | 3))
}

/// The Services that `[pod.]name[.namespace[.svc[.domain]]]` may be.
fn services_at(host: &str, home: &str) -> Vec<ObjectId> {
    let labels: Vec<_> = host.split('.').take_while(|label| *label != "svc").collect();
    let named = |namespace, name| Kind::Service.named(namespace, name);
    match labels[..] {
        [name, namespace] | [_, name, namespace] if is_qualified(host) => vec![named(namespace, name)],
        [name] => vec![named(home, name)],
        [first, second] if !is_among(second, TOP_DOMAINS) => vec![named(second, first), named(home, second)],
        _ => Vec::new(),
    }
}

fn is_among(word: &str, list: &str) -> bool {
    list.split(' ').any(|listed| listed.eq_ignore_ascii_case(word))
}

fn has_ending(key: &str, endings: &str) -> bool {
    let key = key.trim_end_matches(':').to_ascii_lowercase();
    endings.split(' ').any(|ending| key.ends_with(ending))
}

/// A bare `HOST` is where the program listens.
fn is_host_key(key: &str) -> bool {
    key == "-h" || has_ending(key, HOST_ENDINGS) && !matches!(key, "HOST" | "HOSTNAME" | "ADDR" | "ADDRESS")
}

fn is_own(key: &str) -> bool {
    let is_a_call = key.ends_with("proxy_pass");
    !is_a_call && key.split(|c: char| !c.is_ascii_alphanumeric()).any(|word| is_among(word, OWN_WORDS))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::manifest::{fixture, fixtures};

    /// Each as `namespace/name:port`, with a `?` if it is not stated.
    fn brief(found: Vec<Address>) -> String {
        let brief = |one: Address| {
            let port = one.port.map(|port| format!(":{port}")).unwrap_or_default();
            let doubt = if one.is_stated { "" } else { "?" };
            format!("{}/{}{port}{doubt}", one.service.namespace.as_deref().unwrap(), one.service.name)
        };
        found.into_iter().map(brief).join(" ")
    }

    fn of_variable(name: &str, text: &str) -> Vec<Address> {
        addresses_in(&Setting { name: name.into(), text: text.into(), origin: Origin::Variable }, "ns")
    }

    #[test]
    fn a_host_is_told_from_other_words() {
        for (name, value, expected) in [
            ("DB_HOST", "orders-db", "ns/orders-db"),
            ("PGHOST", "db-0.db.data.svc.cluster.local", "data/db"),
            ("DSN", "postgres://shop:p@ss@db:5432/shop?ssl=off", "ns/db:5432"),
            ("KAFKA_BROKERS", "one:9092,two:9092", "ns/one:9092 ns/two:9092"),
            ("CACHE_URL", "redis://cache.data:6379", "data/cache:6379? ns/data:6379?"),
            ("DSN", "user=shop host=db", "ns/db?"),
            ("APP_SERVER", "gunicorn", "ns/gunicorn?"),
            ("MAIL_HOST", "smtp.example.com", ""),
            ("API_URL", "https://example.com/v1", ""),
            ("DB_HOST", "localhost", ""),
            ("DB_HOST", "10.0.0.1", ""),
            ("DB_HOST", "db-$(SHARD)", ""),
            ("POSTGRES_DB", "shop", ""),
            ("HOSTNAME", "web", ""),
            ("RABBITMQ_VHOST", "prod", ""),
            ("NO_PROXY", "db.data.svc", ""),
            ("MAIL_ADDRESS", "ops@corp", ""),
            ("BACKUP_URL", "s3://backups/db", ""),
            ("IMAGE", "redis:7", ""),
        ] {
            assert_eq!(brief(of_variable(name, value)), expected, "{name}={value}");
        }
    }

    #[test]
    fn prose_after_a_word_like_host_is_never_a_missing_service() {
        let found = of_variable("SCRIPT", "echo $DB_HOST: connection refused");
        assert!(found.iter().all(|one| !one.is_stated && !one.is_cluster_name()), "{found:?}");
    }

    #[test]
    fn secrets_and_files_are_searched_and_state_nothing() {
        let holders = fixtures(
            "{apiVersion: v1, kind: Secret, metadata: {name: s}, stringData: {url: 'amqp://me:pw@queue'}}\n---\n\
             {apiVersion: v1, kind: ConfigMap, metadata: {name: e}, data: {DB_HOST: db, DB_PORT: '5432'}}\n---\n\
             {apiVersion: v1, kind: ConfigMap, metadata: {name: f}, data: {conf: \"# http://old\\nproxy_pass http://api;\"}}",
        );
        let pod = fixture(
            "{apiVersion: v1, kind: Pod, metadata: {name: p}, spec: {volumes: [{name: f, configMap: {name: f}}],
              containers: [{args: ['--cache-addr=cache:6379'], envFrom: [{configMapRef: {name: e}}],
                env: [{name: Q, valueFrom: {secretKeyRef: {name: s, key: url}}}], volumeMounts: [{name: f}]}]}}",
        );
        let found = addresses_of(&pod, &|id| holders.iter().find(|holder| holder.id() == *id));
        assert_eq!(brief(found), "ns/db:5432 ns/cache:6379 ns/queue? ns/api?");
    }

    proptest! {
        #[test]
        fn any_text_gives_only_names_that_a_service_can_have(text in "[a-c0-9é.:/@ ,=$-]{0,40}") {
            for address in of_variable("DB_HOST", &text) {
                let name = &address.service.name;
                prop_assert!(!name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '-'));
            }
        }
    }
}
