//! What one release takes from another, read from their manifests.

use std::collections::{HashMap, HashSet};

use itertools::Itertools;

use super::Contents;
use crate::manifest::references::{self, Certainty};
use crate::manifest::waits::WaitGraph;
use crate::manifest::{Fields, Kind, Object, ObjectId, needs};

/// Variables whose whole value is often a word that a Service is named after too.
const NOT_HOSTS: [&str; 9] = ["NAME", "USER", "PASSWORD", "DB", "DATABASE", "ROLE", "MODE", "TYPE", "APP"];

#[derive(Clone, Debug)]
pub struct ReleaseLink {
    /// An index into the releases, as is `provider`.
    pub user: usize,
    pub provider: usize,
    pub object: Object,
    pub wanted: ObjectId,
}

/// A link for each object of one release and each thing that it needs and only another release has.
pub fn links(all: &[Option<Contents>]) -> Vec<ReleaseLink> {
    let known = all.iter().enumerate().filter_map(|(index, contents)| Some((index, contents.as_ref()?)));
    let by_cluster = known.into_group_map_by(|(_, contents)| &contents.cluster);
    let mut links: Vec<_> = by_cluster.values().filter(|all| all.len() > 1).flat_map(|all| within(all)).collect();
    links.sort_by_key(|link| (link.user, link.provider));
    links
}

fn within(releases: &[(usize, &Contents)]) -> Vec<ReleaseLink> {
    let objects = || releases.iter().flat_map(|(index, contents)| contents.all().map(move |object| (*index, object)));
    let graph = WaitGraph::of(objects().map(|(_, object)| object));
    let provided = objects().flat_map(|(index, object)| {
        graph.conduct_of(object).makes.iter().cloned().chain([object.id()]).map(move |id| (id, index))
    });
    let filled = releases.iter().flat_map(|(index, one)| one.credentials.iter().map(|id| (id.clone(), *index)));
    let providers = provided.chain(filled).into_group_map();
    let definitions = releases.iter().flat_map(|(_, contents)| contents.definitions());
    let definitions: HashMap<_, _> =
        definitions.map(|crd| ((crd.text("spec.group"), crd.text("spec.names.kind")), crd.id())).collect();

    let mut links = Vec::new();
    for (user, object) in objects() {
        let definition = definitions.get(&(object.group(), object.kind_name())).cloned();
        let waits = graph.conduct_of(object).waits.iter().filter(|wait| wait.targets.len() == 1);
        let awaited = waits.filter(|_| object.kind() != Kind::Service).flat_map(|wait| wait.targets.clone());
        let wanted = definition.into_iter().chain(named_by(object)).chain(awaited).chain(services_in(object));
        for wanted in wanted.unique() {
            let others = providers.get(&wanted).filter(|providers| !providers.contains(&user));
            let link = |provider: &usize| ReleaseLink {
                user,
                provider: *provider,
                object: object.clone(),
                wanted: wanted.clone(),
            };
            links.extend(others.into_iter().flatten().unique().map(link));
        }
    }
    links
}

/// What the object's fields name, less what its pods would start without.
fn named_by(object: &Object) -> Vec<ObjectId> {
    let (optional, required): (Vec<_>, Vec<_>) = needs::references(object).into_iter().partition(|need| need.optional);
    let mut optional: HashSet<_> = optional.into_iter().map(|need| need.id).collect();
    required.iter().for_each(|need| _ = optional.remove(&need.id));
    let named = references::of(object).into_iter().filter(|(_, certainty)| *certainty == Certainty::Definite);
    let named = named.map(|(id, _)| id).filter(|id| !optional.contains(id));
    named.chain(object.namespace().map(|namespace| Kind::Namespace.global(namespace))).collect()
}

/// The Services that the object may reach: by an address in its settings, or as a backend.
fn services_in(object: &Object) -> Vec<ObjectId> {
    let home = object.namespace().unwrap_or_default();
    let mut hosts = Vec::new();
    for container in object.containers() {
        let variables = container.items("env").iter();
        hosts.extend(variables.flat_map(|variable| hosts_in(variable.text("name"), variable.text("value"))));
        let words = [container.texts("command"), container.texts("args")].concat();
        hosts.extend(words.iter().flat_map(|text| hosts_in("NAME", text)));
    }
    let settings = object.at("data").as_object().filter(|_| object.kind() == Kind::ConfigMap);
    hosts.extend(
        settings.into_iter().flatten().flat_map(|(key, text)| hosts_in(key, text.as_str().unwrap_or_default())),
    );
    let paths = object.items("spec.rules").iter().flat_map(|rule| rule.items("http.paths"));
    let backends = paths.map(|path| path.at("backend")).chain([object.at("spec.defaultBackend")]);
    hosts.extend(backends.filter_map(|backend| backend.filled("service.name")));
    let routes = object.items("spec.rules").iter().flat_map(|rule| rule.items("backendRefs"));
    let hooks = object.items("webhooks").iter().map(|webhook| webhook.at("clientConfig.service"));
    let named = routes.chain(hooks).filter_map(|service| {
        Some(Kind::Service.named(service.filled("namespace").unwrap_or(home), service.filled("name")?))
    });
    hosts.into_iter().filter_map(|host| service_at(host, home)).chain(named).collect()
}

/// The words that are written as hosts, and the whole text if the `name` of its setting leaves room for that.
fn hosts_in<'a>(name: &str, text: &'a str) -> Vec<&'a str> {
    let (name, is_part) = (name.to_uppercase(), |c: char| c.is_ascii_alphanumeric() || "-._".contains(c));
    let may_be_host = name.contains("HOST") || !NOT_HOSTS.iter().any(|end| name.ends_with(end));
    let (mut hosts, mut start) = (Vec::new(), 0);
    for piece in text.split_inclusive(|c| !is_part(c)) {
        let word = piece.trim_end_matches(|c| !is_part(c));
        let (before, after) = (&text[..start], &text[start + word.len()..]);
        start += piece.len();
        let has_port = after.strip_prefix(':').is_some_and(|port| port.starts_with(|c: char| c.is_ascii_digit()));
        let is_login = after.split([' ', '/', '\n']).next().is_some_and(|rest| rest.contains('@'));
        let is_in_url = before.ends_with("://") && !is_login || before.ends_with('@');
        let is_marked = ["host=", "host: ", "--host ", "-h "].iter().any(|mark| before.ends_with(mark));
        if has_port && !is_login || is_in_url || is_marked || word.contains(".svc") || may_be_host && word == text {
            hosts.push(word);
        }
    }
    hosts
}

/// The Service behind `[pod.]name[.namespace[.svc[.domain]]]`.
fn service_at(host: &str, home: &str) -> Option<ObjectId> {
    match host.split('.').take_while(|label| *label != "svc").collect::<Vec<_>>().as_slice() {
        [name] => Some(Kind::Service.named(home, name)),
        [name, namespace] => Some(Kind::Service.named(namespace, name)),
        [_, name, namespace] if host.contains(".svc") => Some(Kind::Service.named(namespace, name)),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_host_is_told_from_a_name_a_login_and_a_path() {
        let cases = [
            ("PGHOST", "db", "db"),
            ("DB_HOSTNAME", "db", "db"),
            ("POSTGRES_DB", "db", ""),
            ("URL", "postgres://shop:1x@db/shop", "db"),
            ("BROKERS", "a:9092,b.data:9092", "a b.data"),
            ("NAME", "serve db --upstream api.shop.svc.cluster.local é", "api.shop.svc.cluster.local"),
        ];
        for (name, text, expected) in cases {
            assert_eq!(hosts_in(name, text).join(" "), expected, "{text}");
        }
    }
}
