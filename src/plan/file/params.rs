//! The `params` that several kinds of step share.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::Deserialize;

use super::format::Span;

/// One name, or a list of them.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(untagged, expecting = "expected text or a list of text, with quotes around any number")]
#[schemars(rename = "Names")]
pub enum OneOrMany {
    One(String),
    Many(Vec<String>),
}

impl OneOrMany {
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

/// serde cannot flatten a struct and still refuse unknown fields, so the shared ones are pasted in.
macro_rules! targeting_params {
    ($name:ident { $($(#[$meta:meta])* $field:ident: $type:ty,)* }) => {
        #[derive(Debug, serde::Deserialize, schemars::JsonSchema)]
        #[serde(deny_unknown_fields)]
        pub struct $name {
            /// Each is `kind/name` or `kind`.
            pub resources: Option<$crate::plan::file::params::OneOrMany>,
            /// Narrows the targets by their labels.
            pub selector: Option<$crate::plan::file::params::Labels>,
            /// Where to look for `resources`. The default is the release's namespace.
            pub namespace: Option<String>,
            /// The limit on this step's wait.
            pub timeout: Option<$crate::plan::file::format::Span>,
            $($(#[$meta])* pub $field: $type,)*
        }

        impl $name {
            pub fn naming(&self) -> $crate::plan::file::params::TargetParams {
                let Self { resources, selector, namespace, timeout, .. } = self;
                let (resources, selector, namespace) = (resources.clone(), selector.clone(), namespace.clone());
                $crate::plan::file::params::TargetParams { resources, selector, namespace, timeout: *timeout }
            }
        }
    };
}
pub(super) use targeting_params;

// How a step names its targets without a file.
targeting_params!(TargetParams {});

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct TimeoutParams {
    /// The limit on this step's wait.
    pub timeout: Option<Span>,
}
