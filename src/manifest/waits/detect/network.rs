//! A call to a Service of the release that has to succeed, in a loop or by a tool whose job is such a loop.

use super::address::{hosts_of, is_in};
use super::{hold_of, weakened};
use crate::manifest::waits::container::PodContainer;
use crate::manifest::waits::shell::{Repeat, ScriptContext, ShellCommand};
use crate::manifest::waits::{Firmness, Index, Via, WaitEdge, WaitGoal};
use crate::manifest::{Fields, Kind, Object};

const CLIENTS: &str = "nc ncat netcat telnet curl wget pg_isready psql mysql mysqladmin mariadb mariadb-admin \
    redis-cli valkey-cli mongo mongosh cqlsh kafka-topics kafka-topics.sh grpc_health_probe grpcurl";
const RESOLVERS: &str = "nslookup dig getent host ping";
const WAITERS: &str = "wait-for-it wait-for-it.sh wait-for wait-for.sh wait-for-port wait4x dockerize";

pub fn detect(command: &ShellCommand, container: &PodContainer<'_>) -> Vec<WaitEdge> {
    let Some(hold) = firmness(command) else { return Vec::new() };
    let mut hosts =
        hosts_of(&command.program, &command.words().map(|word| container.substitute(word)).collect::<Vec<_>>());
    if hosts.is_empty() && matches!(command.program.as_str(), "pg_isready" | "psql") {
        hosts.extend(container.variable("PGHOST").map(str::to_owned));
    }
    let wait = |service: &Object| {
        // A name resolves as soon as its Service exists, unless that is headless.
        let is_enough = is_in(RESOLVERS, &command.program) && service.text("spec.clusterIP") != "None";
        WaitEdge::on(service.id(), if is_enough { WaitGoal::Exists } else { WaitGoal::Ready }, Via::Network)
    };
    let services = hosts.iter().filter_map(|host| service_at(host, container.namespace(), container.index));
    weakened(services.map(wait), hold.max(hold_of(command)))
}

/// docker-compose-wait's comma list of `host:port`. Only likely, since the image may never call that program.
pub fn in_variables(container: &PodContainer<'_>) -> Vec<WaitEdge> {
    let addresses = container.substitute(container.variable("WAIT_HOSTS").unwrap_or_default());
    let hosts = addresses.split(',').filter_map(|address| Some(address.trim().split_once(':')?.0));
    let services = hosts.filter_map(|host| service_at(host, container.namespace(), container.index));
    weakened(services.map(|service| WaitEdge::on(service.id(), WaitGoal::Ready, Via::Network)), Firmness::Likely)
}

/// How surely the command holds its container up until its host answers. `None` if it does not.
fn firmness(command: &ShellCommand) -> Option<Firmness> {
    let (program, has) = (command.program.as_str(), |flags: &str| command.words().any(|word| is_in(flags, word)));
    let is_client = is_in(CLIENTS, program) || is_in(RESOLVERS, program);
    Some(match program {
        _ if command.repeat == Repeat::UntilGone => return None,
        "wait4x" if has("--invert-check -v") => return None,
        "nc" | "ncat" | "netcat" if command.words().any(|word| word.starts_with("-l")) => return None,
        // It runs its command after a timeout all the same.
        "wait-for-it" | "wait-for-it.sh" if has("--") && !has("--strict -s --timeout=0 0") => Firmness::Likely,
        _ if is_in(WAITERS, program) => Firmness::Certain,
        // It succeeds even when there is no such name.
        "dig" if command.is_polled() => Firmness::Likely,
        "curl" if command.words().any(|word| word.starts_with("--retry")) => Firmness::Certain,
        _ if is_client && command.is_polled() => Firmness::Certain,
        // The container fails and starts again, which is a wait of sorts.
        _ if is_client && command.is_essential => Firmness::Likely,
        _ => return None,
    })
}

/// Whether a variable or an argument holds the address of one of the release's Services, as a migration's does.
pub fn names_a_service(object: &Object, index: &Index<'_>) -> bool {
    let variables =
        object.containers().flat_map(|container| container.items("env")).map(|variable| variable.text("value"));
    let arguments =
        object.containers().flat_map(|container| [container.texts("command"), container.texts("args")]).flatten();
    let mut words =
        variables.chain(arguments).flat_map(|text| text.split(|c: char| !c.is_alphanumeric() && !"-.".contains(c)));
    words.any(|word| service_at(word, object.namespace().unwrap_or_default(), index).is_some())
}

/// The Service behind `[pod.]name[.namespace[.svc[.domain]]]`.
fn service_at<'a>(host: &str, home: &str, index: &Index<'a>) -> Option<&'a Object> {
    let labels: Vec<_> = host.split('.').take_while(|label| *label != "svc").collect();
    let find = |name: &str, namespace: &str| {
        let namespace = if namespace == "$" { home } else { namespace };
        index.get(&Kind::Service.named(namespace, name))
    };
    let of_pod = |name, namespace| find(name, namespace).filter(|service| service.text("spec.clusterIP") == "None");
    match labels.as_slice() {
        [name] => find(name, home),
        [first, second] => find(first, second).or_else(|| of_pod(second, home)),
        [_, name, namespace] => of_pod(name, namespace),
        _ => None,
    }
}
