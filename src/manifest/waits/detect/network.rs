//! A loop that probes a Service of the release, or a tool whose job is such a loop.

use super::{hold_of, weakened};
use crate::manifest::waits::container::Container;
use crate::manifest::waits::shell::{Command, Surroundings};
use crate::manifest::waits::{Awaited, Via, Wait};
use crate::manifest::{Fields, Kind, Object};

const CLIENTS: &str = "nc ncat netcat telnet curl wget pg_isready psql mysql mysqladmin mariadb mariadb-admin \
    redis-cli valkey-cli mongo mongosh grpc_health_probe grpcurl";
const RESOLVERS: &str = "nslookup dig getent host";
const WAITERS: &str = "wait-for-it wait-for-it.sh wait-for wait-for.sh wait-for-port wait4x dockerize";
/// Clients take the next word for a user, database or file, which may be named like a Service.
const NOT_HOSTS: &str = "-U -u -d -D -o -O -a -H --username --user --dbname --output";

pub fn detect(command: &Command, container: &Container<'_>) -> Vec<Wait> {
    let is_in = |list: &str, word: &str| list.split_whitespace().any(|listed| listed == word);
    let program = command.program.as_str();
    let only_resolves = is_in(RESOLVERS, program);
    let retries = program == "curl" && command.words().any(|word| word.starts_with("--retry"));
    let polls = command.is_polled() && (only_resolves || is_in(CLIENTS, program));
    if !(polls || retries || is_in(WAITERS, program)) {
        return Vec::new();
    }
    let previous = [""].into_iter().chain(command.words());
    let words = command.words().zip(previous).filter(|(_, previous)| !is_in(NOT_HOSTS, previous));
    let by_variable = container.variable("PGHOST").filter(|_| matches!(program, "pg_isready" | "psql"));
    let hosts = words.map(|(word, _)| host_in(word)).chain(by_variable);
    let wait = |service: &Object| {
        // A name resolves as soon as its Service exists, unless that is headless.
        let is_enough = only_resolves && service.text("spec.clusterIP") != "None";
        Wait::on(service.id(), if is_enough { Awaited::Exists } else { Awaited::Ready }, Via::Network)
    };
    let services = hosts.filter_map(|host| service_at(host, container));
    weakened(services.take(if polls { 1 } else { usize::MAX }).map(wait), hold_of(command))
}

/// The host in `db`, `db:5432`, `--host=db` or `http://user@db:80/path`.
fn host_in(word: &str) -> &str {
    let after_flag =
        word.split_once('=').filter(|(flag, _)| ["host", "addr", "wait"].contains(&flag.trim_matches('-')));
    let word = after_flag.map_or(word.strip_prefix("-h").unwrap_or(word), |(_, value)| value);
    let authority = word.split_once("://").map_or(word, |(_, rest)| rest).split('/').next().unwrap_or_default();
    authority.rsplit('@').next().unwrap_or_default().split([':', ' ']).next().unwrap_or_default()
}

/// The Service behind `[pod.]name[.namespace[.svc[.domain]]]`.
fn service_at<'a>(host: &str, container: &Container<'a>) -> Option<&'a Object> {
    let labels: Vec<_> = host.split('.').take_while(|label| *label != "svc").collect();
    let find = |name: &str, namespace: &str| {
        let namespace = if namespace == "$" { container.namespace() } else { namespace };
        container.index.get(&Kind::Service.named(namespace, name))
    };
    let of_pod = |name, namespace| find(name, namespace).filter(|service| service.text("spec.clusterIP") == "None");
    match labels.as_slice() {
        [name] => find(name, container.namespace()),
        [first, second] => find(first, second).or_else(|| of_pod(second, container.namespace())),
        [_, name, namespace] => of_pod(name, namespace),
        _ => None,
    }
}
