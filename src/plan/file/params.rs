//! The built-in actions' names, and the `params` that each takes.

use std::collections::BTreeMap;

use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::Deserialize;

use super::format::Span;
use crate::plan::HookEvent;

/// An action that needs no file in `actions/`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verb {
    Apply,
    Delete,
    Recreate,
    RolloutRestart,
    Scale,
    WaitReady,
    WaitDeleted,
    RequireAbsent,
    RunJob,
    Exec,
    CreateCredentials,
    ProtectVolume,
    Event(HookEvent),
}

impl Verb {
    pub fn all() -> impl Iterator<Item = (&'static str, Self)> {
        let actions = [
            ("apply", Self::Apply),
            ("delete", Self::Delete),
            ("recreate", Self::Recreate),
            ("rollout-restart", Self::RolloutRestart),
            ("scale", Self::Scale),
            ("wait-ready", Self::WaitReady),
            ("wait-deleted", Self::WaitDeleted),
            ("require-absent", Self::RequireAbsent),
            ("run-job", Self::RunJob),
            ("exec", Self::Exec),
            ("create-credentials", Self::CreateCredentials),
            ("protect-volume", Self::ProtectVolume),
        ];
        actions.into_iter().chain(HookEvent::ALL.map(|event| (event.name(), Self::Event(event))))
    }

    pub fn named(name: &str) -> Option<Self> {
        Self::all().find_map(|(known, verb)| (known == name).then_some(verb))
    }

    /// Whether a file in `actions/` takes its place.
    pub fn may_be_overridden(self) -> bool {
        matches!(self, Self::CreateCredentials | Self::Event(_))
    }
}

/// The schema of each built-in action's `params`, by the action's name.
pub fn params_schemas(generator: &mut SchemaGenerator) -> Vec<(&'static str, Schema)> {
    let mut schema = |verb| match verb {
        Verb::Apply | Verb::Recreate | Verb::RunJob | Verb::Event(_) => generator.subschema_for::<TimeoutParams>(),
        Verb::Delete | Verb::RolloutRestart => generator.subschema_for::<TargetParams>(),
        Verb::Scale => generator.subschema_for::<ScaleParams>(),
        Verb::WaitReady => generator.subschema_for::<WaitParams>(),
        Verb::WaitDeleted | Verb::RequireAbsent => generator.subschema_for::<AbsenceParams>(),
        Verb::Exec => generator.subschema_for::<ExecParams>(),
        Verb::CreateCredentials => generator.subschema_for::<CredentialParams>(),
        Verb::ProtectVolume => generator.subschema_for::<VolumeParams>(),
    };
    Verb::all().map(|(name, verb)| (name, schema(verb))).collect()
}

/// One name, or a list of them.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(untagged, expecting = "expected text or a list of text, with quotes around any number")]
pub enum Names {
    One(String),
    Many(Vec<String>),
}

impl Names {
    pub fn list(names: Option<Self>) -> Vec<String> {
        match names {
            None => Vec::new(),
            Some(Self::One(name)) => vec![name],
            Some(Self::Many(names)) => names,
        }
    }
}

/// A label selector as kubectl takes it, or a mapping of labels.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(untagged, expecting = "expected a selector such as `app=db`, or a mapping of labels to text")]
pub enum Labels {
    Text(String),
    Pairs(BTreeMap<String, String>),
}

/// How a step names its targets without a file.
#[derive(Debug, Default)]
pub struct Naming {
    pub resources: Option<Names>,
    pub selector: Option<Labels>,
    pub namespace: Option<String>,
    pub timeout: Option<Span>,
}

/// serde cannot flatten a struct and still refuse unknown fields, so the shared ones are stamped in.
macro_rules! targeting_params {
    ($name:ident { $($(#[$meta:meta])* $field:ident: $type:ty,)* }) => {
        #[derive(Debug, Deserialize, JsonSchema)]
        #[serde(deny_unknown_fields)]
        pub struct $name {
            /// Each is `kind/name` or `kind`.
            resources: Option<Names>,
            /// Narrows the targets by their labels.
            selector: Option<Labels>,
            /// Where to look for `resources`. The default is the release's namespace.
            namespace: Option<String>,
            /// The limit on this step's wait.
            timeout: Option<Span>,
            $($(#[$meta])* pub $field: $type,)*
        }

        impl $name {
            pub fn naming(&self) -> Naming {
                let Self { resources, selector, namespace, timeout, .. } = self;
                let (resources, selector, namespace) = (resources.clone(), selector.clone(), namespace.clone());
                Naming { resources, selector, namespace, timeout: *timeout }
            }
        }
    };
}

targeting_params!(TargetParams {});

targeting_params!(ScaleParams {
    /// The number of pods to scale to.
    replicas: u32,
});

targeting_params!(WaitParams {
    /// `condition=TYPE[=STATUS]` or `jsonpath={.PATH}[=VALUE]`, in place of readiness.
    #[serde(rename = "for")]
    until: Option<String>,
});

targeting_params!(AbsenceParams {
    /// Look in every namespace.
    all_namespaces: Option<bool>,
});

targeting_params!(ExecParams {
    /// The program and its arguments. A string is split into words, and no shell runs it.
    command: Names,
    /// The default is the pod's default container.
    container: Option<String>,
});

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct TimeoutParams {
    /// The limit on this step's wait.
    pub timeout: Option<Span>,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct CredentialParams {
    /// The Secret to fill. The default is every one that the plan's pods require and no manifest defines.
    pub secret: Option<String>,
    /// The keys to fill. The default is those that the plan's pods require.
    pub keys: Option<Names>,
    /// The environment variable to read, by key.
    pub from_env: Option<Variables>,
    /// A file of `KEY=value` lines, relative to the plan.
    pub env_file: Option<String>,
}

/// A variable for each key, or one variable for the only key.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(untagged, expecting = "expected a mapping of keys to variable names, such as {password: DB_PASSWORD}")]
pub enum Variables {
    Only(String),
    ByKey(BTreeMap<String, String>),
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct VolumeParams {
    /// The claims whose volumes to protect. The default is the claims in `file`.
    pub pvc: Option<Names>,
    /// The limit on the wait for a claim to be bound.
    pub timeout: Option<Span>,
}
