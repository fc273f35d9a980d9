//! What a checkup looks at.

use std::fmt;

use itertools::Itertools;

use crate::plan::ReleaseId;
use crate::report::abridge;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Reach {
    Release(ReleaseId),
    /// Several releases, each examined as if it were named alone. [`Self::of_releases`] makes it.
    Releases {
        namespace: String,
        sorted: Vec<ReleaseId>,
    },
    Namespace(String),
    #[default]
    Cluster,
}

impl Reach {
    /// One for each namespace that the releases of a cluster are in.
    pub fn of_releases(releases: impl IntoIterator<Item = ReleaseId>) -> Vec<Self> {
        let by_namespace = releases.into_iter().sorted().dedup().into_group_map_by(|id| id.namespace.clone());
        let reach = |(namespace, sorted): (String, Vec<ReleaseId>)| match sorted.as_slice() {
            [only] => Self::Release(only.clone()),
            _ => Self::Releases { namespace, sorted },
        };
        by_namespace.into_iter().sorted().map(reach).collect()
    }

    pub fn namespace(&self) -> Option<&str> {
        match self {
            Self::Release(ReleaseId { namespace, .. })
            | Self::Releases { namespace, .. }
            | Self::Namespace(namespace) => Some(namespace),
            Self::Cluster => None,
        }
    }

    pub fn release(&self) -> Option<&ReleaseId> {
        if let Self::Release(release) = self { Some(release) } else { None }
    }

    /// The releases that were asked for by name.
    pub fn named(&self) -> &[ReleaseId] {
        match self {
            Self::Release(release) => std::slice::from_ref(release),
            Self::Releases { sorted, .. } => sorted,
            Self::Namespace(_) | Self::Cluster => &[],
        }
    }

    pub fn is_by_name(&self) -> bool {
        !self.named().is_empty()
    }

    pub fn names(&self, release: &ReleaseId) -> bool {
        self.named().binary_search(release).is_ok()
    }

    /// Whether the release is asked about, by its name or by its place.
    pub fn includes(&self, release: &ReleaseId) -> bool {
        if self.is_by_name() { self.names(release) } else { self.covers(&release.namespace) }
    }

    pub fn covers(&self, namespace: &str) -> bool {
        self.namespace().is_none_or(|own| own == namespace)
    }

    /// A command with this reach, or the nearest wider one: `kubectl lifecycle doctor db -n data`.
    pub fn command(&self, words: &str) -> String {
        match (self.release(), self.namespace()) {
            (Some(release), _) => release.command(words),
            (None, Some(namespace)) => format!("kubectl lifecycle {words} -n {namespace}"),
            (None, None) => format!("kubectl lifecycle {words} -A"),
        }
    }
}

impl fmt::Display for Reach {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Release(release) => write!(f, "the release {}", release.name),
            Self::Releases { sorted, .. } => {
                write!(f, "the releases {}", abridge(&sorted.iter().map(|id| &id.name).collect_vec(), 5))
            }
            Self::Namespace(namespace) => write!(f, "the namespace {namespace}"),
            Self::Cluster => f.write_str("the cluster"),
        }
    }
}
