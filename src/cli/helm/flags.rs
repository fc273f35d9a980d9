//! Every flag of Helm 3's and Helm 4's five commands, and what becomes of it here.

use self::Arity::{Optional, Switch, Value};
use self::Treatment::{Connection, Met, Native, Pull, PullAndRender, Read, Refused, Registry, Render, Reuse};
use super::Verb::{self, Install, Rollback, Test, Uninstall, Upgrade};

pub struct HelmFlag {
    pub name: &'static str,
    pub short: Option<char>,
    pub arity: Arity,
    pub verbs: &'static [Verb],
    pub treatment: Treatment,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Arity {
    /// As in Helm, it may also be given as `--flag=false`.
    Switch,
    Value,
    /// With no `=`, it has this value.
    Optional(&'static str),
}

#[derive(Clone, Copy)]
pub enum Treatment {
    /// It is this flag of ours.
    Native(&'static str),
    /// It is this global flag of ours, and this variable is its default.
    Connection(&'static str, &'static str),
    /// It is passed to the `helm` that fetches the chart, or that renders it, or to both.
    Pull,
    Render,
    PullAndRender,
    /// It is passed to the `helm` that fetches the chart, or its dependencies.
    Registry,
    /// It is passed to `helm upgrade`, which is shown the earlier values.
    Reuse,
    /// The translation reads it, and this is what it does.
    Read(&'static str),
    /// What it asks for always holds, for this reason.
    Met(&'static str),
    Refused(&'static str),
}

const ALL: &[Verb] = &[Install, Upgrade, Uninstall, Rollback, Test];
const CHART: &[Verb] = &[Install, Upgrade];
const DEPLOY: &[Verb] = &[Install, Upgrade, Rollback];
const CHANGE: &[Verb] = &[Install, Upgrade, Rollback, Uninstall];

const fn flag(name: &'static str, arity: Arity, verbs: &'static [Verb], treatment: Treatment) -> HelmFlag {
    HelmFlag { name, short: None, arity, verbs, treatment }
}

const fn same(name: &'static str, arity: Arity, verbs: &'static [Verb]) -> HelmFlag {
    flag(name, arity, verbs, Native(name))
}

const fn short(letter: char, flag: HelmFlag) -> HelmFlag {
    HelmFlag { short: Some(letter), ..flag }
}

const REPLACES: &str =
    "it would replace objects unasked; --replace-immutable deletes and creates those that need it, after asking";
const NEEDS_A_NAME: &str = "a release needs a name that a second run finds again";

#[rustfmt::skip]
pub const FLAGS: &[HelmFlag] = &[
    short('n', flag("namespace", Value, ALL, Connection("namespace", "HELM_NAMESPACE"))),
    flag("kubeconfig", Value, ALL, Connection("kubeconfig", "")),
    flag("kube-context", Value, ALL, Connection("context", "HELM_KUBECONTEXT")),
    flag("kube-apiserver", Value, ALL, Connection("server", "HELM_KUBEAPISERVER")),
    flag("kube-token", Value, ALL, Connection("token", "HELM_KUBETOKEN")),
    flag("kube-as-user", Value, ALL, Connection("as", "HELM_KUBEASUSER")),
    flag("kube-as-group", Value, ALL, Connection("as-group", "HELM_KUBEASGROUPS")),
    flag("kube-ca-file", Value, ALL, Connection("certificate-authority", "HELM_KUBECAFILE")),
    flag("kube-tls-server-name", Value, ALL, Connection("tls-server-name", "HELM_KUBETLS_SERVER_NAME")),
    flag("kube-insecure-skip-tls-verify", Switch, ALL, Connection("insecure-skip-tls-verify", "HELM_KUBEINSECURE_SKIP_TLS_VERIFY")),
    flag("debug", Switch, ALL, Read("logs each request")),
    flag("burst-limit", Value, ALL, Read("limits the requests in flight")),
    flag("qps", Value, ALL, Refused("requests are limited by how many are in flight, which --burst-limit sets")),
    flag("color", Value, ALL, Read("only `auto` is taken; NO_COLOR turns colours off")),
    flag("colour", Value, ALL, Read("only `auto` is taken; NO_COLOR turns colours off")),
    flag("registry-config", Value, ALL, PullAndRender),
    flag("repository-cache", Value, ALL, PullAndRender),
    flag("repository-config", Value, ALL, PullAndRender),
    flag("content-cache", Value, ALL, PullAndRender),

    short('i', flag("install", Switch, &[Upgrade], Read("installs a release that is absent"))),
    flag("replace", Switch, &[Install], Read("installs over a release that failed or was uninstalled")),
    short('g', flag("generate-name", Switch, &[Install], Refused(NEEDS_A_NAME))),
    flag("name-template", Value, &[Install], Refused(NEEDS_A_NAME)),

    same("version", Value, CHART),
    same("repo", Value, CHART),
    flag("devel", Switch, CHART, Pull),
    flag("username", Value, CHART, Registry),
    flag("password", Value, CHART, Registry),
    flag("pass-credentials", Switch, CHART, Registry),
    flag("ca-file", Value, CHART, Registry),
    flag("cert-file", Value, CHART, Registry),
    flag("key-file", Value, CHART, Registry),
    flag("insecure-skip-tls-verify", Switch, CHART, Registry),
    flag("plain-http", Switch, CHART, Registry),
    flag("verify", Switch, CHART, Pull),
    flag("keyring", Value, CHART, Registry),
    flag("dependency-update", Switch, CHART, Render),
    flag("enable-dns", Switch, CHART, Render),
    flag("render-subchart-notes", Switch, CHART, Render),
    flag("skip-schema-validation", Switch, CHART, Render),
    same("post-renderer", Value, CHART),
    same("post-renderer-args", Value, CHART),

    short('f', flag("values", Value, CHART, Read("is --values, and may list several files"))),
    same("set", Value, CHART),
    same("set-string", Value, CHART),
    same("set-file", Value, CHART),
    same("set-json", Value, CHART),
    same("set-literal", Value, CHART),
    flag("reset-values", Switch, &[Upgrade], Reuse),
    flag("reuse-values", Switch, &[Upgrade], Reuse),
    flag("reset-then-reuse-values", Switch, &[Upgrade], Reuse),

    flag("wait", Optional("true"), CHANGE, Read("waits for readiness before the post hooks. A deletion is always awaited")),
    flag("wait-for-jobs", Switch, DEPLOY, Met("a wait includes Jobs")),
    same("timeout", Value, ALL),
    flag("atomic", Switch, CHART, Read("waits, and undoes a run that fails. Data is kept")),
    flag("rollback-on-failure", Switch, CHART, Read("waits, and undoes a run that fails. Data is kept")),
    flag("cleanup-on-fail", Switch, &[Upgrade, Rollback], Read("is taken only beside --atomic, whose rollback deletes what the run created")),
    flag("dry-run", Optional("client"), CHANGE, Read("shows the diff")),
    same("no-hooks", Switch, CHANGE),
    same("create-namespace", Switch, CHART),
    same("take-ownership", Switch, CHART),
    same("force-conflicts", Switch, DEPLOY),
    flag("force", Switch, DEPLOY, Refused(REPLACES)),
    flag("force-replace", Switch, DEPLOY, Refused(REPLACES)),
    flag("server-side", Switch, &[Install], Read("only `true` is taken, since every apply is server-side")),
    flag("server-side", Value, &[Upgrade, Rollback], Read("only `true` and `auto` are taken, since every apply is server-side")),
    flag("disable-openapi-validation", Switch, CHART, Refused("the API server validates each object, and that cannot be turned off")),
    flag("skip-crds", Switch, CHART, Read("is --crds skip")),
    flag("recreate-pods", Switch, &[Rollback], Native("recreate")),
    same("history-max", Value, &[Upgrade, Rollback]),
    same("description", Value, CHART),
    flag("description", Value, &[Uninstall], Refused("the record of a deletion says how it ended")),
    short('l', same("labels", Value, CHART)),
    flag("hide-notes", Switch, CHART, Read("leaves out the chart's notes")),
    flag("hide-notes", Switch, &[Test], Met("a test prints no notes")),
    flag("hide-secret", Switch, CHART, Met("a diff never shows a Secret's values")),
    short('o', flag("output", Value, CHART, Read("only `table` is taken; the native commands have JSON of their own"))),

    flag("keep-history", Switch, &[Uninstall], Read("keeps the release's records")),
    flag("ignore-not-found", Switch, &[Uninstall], Read("succeeds for a release that is absent")),
    flag("cascade", Value, &[Uninstall], Read("only `background` and `foreground` are taken; either way the pods are awaited")),
    flag("logs", Switch, &[Test], Met("a test's logs are always shown")),
    flag("filter", Value, &[Test], Refused("all of a release's tests are run")),

    // Our own, which Helm's safety has no counterpart of.
    short('y', same("yes", Switch, ALL)),
    flag("purge", Switch, CHANGE, Read("allows data to be destroyed")),
    same("unprotect", Switch, CHANGE),
    same("allow-empty", Switch, DEPLOY),
    same("replace-immutable", Switch, DEPLOY),
    same("new-credentials", Switch, DEPLOY),
    same("rebind", Switch, DEPLOY),
    same("fresh-volume", Switch, DEPLOY),
    same("skip-lint", Switch, ALL),
    same("resume", Switch, ALL),
    same("crds", Value, CHART),
];

impl Treatment {
    /// To follow the flag's name in a sentence.
    pub fn describe(self, name: &str) -> String {
        match self {
            Native(ours) if ours == name => "has the same meaning in the native commands".to_owned(),
            Native(ours) | Connection(ours, _) => format!("is --{ours}"),
            Pull => "is passed to the Helm that fetches the chart".to_owned(),
            Registry => "is passed to the Helm that fetches the chart or its dependencies".to_owned(),
            Render | Reuse => "is passed to the Helm that renders the chart".to_owned(),
            PullAndRender => "is passed to Helm".to_owned(),
            Read(what) => what.to_owned(),
            Met(reason) => format!("always holds: {reason}"),
            Refused(reason) => format!("is refused: {reason}"),
        }
    }
}

#[cfg(test)]
mod tests {
    use itertools::Itertools;

    use super::*;

    #[test]
    fn the_manual_says_what_each_flag_that_differs_does() {
        let differing = FLAGS.iter().filter(|flag| matches!(flag.treatment, Read(_) | Met(_) | Refused(_)));
        let row = |flag: &HelmFlag| {
            let verbs =
                if flag.verbs == ALL { "all".to_owned() } else { flag.verbs.iter().map(|verb| verb.name()).join(", ") };
            vec![format!("`--{}`", flag.name), verbs, flag.treatment.describe(flag.name)]
        };
        crate::manual::check_table("from-helm.md", &["Flag", "Commands", "Here it"], differing.map(row));
    }
}
