//! Which stack a release is in. It is kept in labels of the record, which Helm carries from one revision to the next.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use serde_json::json;

use super::store::labels_of;
use super::{History, RunMark, RunNumber, StatusCode, StoreKind, digest};
use crate::cluster::{ApiError, Cluster, ListScope};
use crate::manifest::Object;
use crate::plan::ReleaseId;
use crate::report::Result;

const PREFIX: &str = "stack.kubectl-lifecycle.dev/";
const NEEDS: &str = "needs-";
const CONTEXT: &str = "context-";
/// Starts the id of a stack whose records had none at first.
const FORMER: &str = "former-";

/// A saved preview stores this in its serialized form.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Membership {
    pub stack: String,
    pub environment: Option<String>,
    /// The stack's default namespace, which tells apart the copies that `-n` makes of one environment.
    pub home: String,
    pub needs: BTreeSet<ReleaseId>,
    /// The contexts in which the stack has releases, as [`Self::context_key`] gives them.
    pub contexts: BTreeSet<String>,
    /// A digest that ties a chart's files and values to what was rendered from them.
    pub rendering: Option<String>,
    /// Tells apart the stacks of one name. Older records lack this and the next two.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub id: Option<String>,
    /// A digest of the path or the chart that the file gives the release.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub source: Option<String>,
    /// A digest of the context and the namespace that the file gives it, which a copy made with `-n` shares.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub place: Option<String>,
}

/// A release whose records name a stack, as far as their labels tell.
#[derive(Clone, Debug)]
pub struct StackRecord {
    pub release: ReleaseId,
    pub membership: Membership,
    pub code: StatusCode,
    /// Of the record. It is the same through every context that leads to one cluster.
    pub uid: String,
    /// The last run of a stack that its labels tell of.
    pub run: Option<RunNumber>,
}

impl Membership {
    /// The id of every stack whose file has a `name`.
    pub const NAMED: &str = "named";

    /// For a stack with no name. `is_former` if its releases have records with no id.
    pub fn new_id(is_former: bool) -> String {
        format!("{}{:016x}", if is_former { FORMER } else { "" }, rand::random::<u64>())
    }

    /// Whether a record of a stack's name can be of the stack with this id.
    pub fn fits_id(&self, id: &str) -> bool {
        self.id.as_ref().map_or(id == Self::NAMED || id.starts_with(FORMER), |own| own == id)
    }

    /// Whether it is of the same stack as `own`, in any environment.
    pub fn is_of_stack(&self, own: &Self) -> bool {
        self.stack == own.stack && own.id.as_ref().is_none_or(|id| self.fits_id(id))
    }

    pub fn of(history: &History) -> Option<Self> {
        Self::of_record(&history.latest()?.head)
    }

    pub fn of_record(head: &Object) -> Option<Self> {
        let labels = labels_of(head);
        let labels: BTreeMap<_, _> =
            labels.iter().filter_map(|(key, value)| Some((key.strip_prefix(PREFIX)?, value.clone()))).collect();
        let need = |(key, namespace): (&&str, &String)| ReleaseId::new(key.strip_prefix(NEEDS)?, namespace).ok();
        Some(Self {
            stack: labels.get("name")?.clone(),
            environment: labels.get("environment").cloned(),
            home: labels.get("namespace").cloned().unwrap_or_default(),
            needs: labels.iter().filter_map(need).collect(),
            contexts: labels.keys().filter_map(|key| Some(key.strip_prefix(CONTEXT)?.to_owned())).collect(),
            rendering: labels.get("rendering").cloned(),
            id: labels.get("id").cloned(),
            source: labels.get("source").cloned(),
            place: labels.get("place").cloned(),
        })
    }

    pub fn is_label(key: &str) -> bool {
        key.starts_with(PREFIX)
    }

    /// A context's name need not be valid in a label.
    pub fn context_key(context: &str) -> String {
        digest(context.as_bytes(), 12)
    }

    pub fn title(&self) -> String {
        crate::stack::title(&self.stack, self.environment.as_deref())
    }

    pub fn labels(&self) -> BTreeMap<String, String> {
        let Self { stack, environment, home, needs, contexts, rendering, id, source, place } = self.clone();
        let fixed = [
            ("name", Some(stack)),
            ("environment", environment),
            ("namespace", Some(home)),
            ("rendering", rendering),
            ("id", id),
            ("source", source),
            ("place", place),
        ];
        let fixed = fixed.into_iter().filter_map(|(key, value)| Some((key.to_owned(), value?)));
        let needs = needs.into_iter().map(|need| (format!("{NEEDS}{}", need.name), need.namespace));
        let contexts = contexts.into_iter().map(|context| (format!("{CONTEXT}{context}"), "true".to_owned()));
        fixed.chain(needs).chain(contexts).map(|(key, value)| (format!("{PREFIX}{key}"), value)).collect()
    }

    /// Its labels, and `None` for those of the latest record that it no longer has.
    pub fn labels_over(&self, history: &History) -> BTreeMap<String, Option<String>> {
        let earlier = Self::of(history).into_iter().flat_map(|earlier| earlier.labels().into_keys());
        earlier.map(|key| (key, None)).chain(self.labels().into_iter().map(|(key, value)| (key, Some(value)))).collect()
    }

    /// Puts it on the latest record, with no new revision.
    pub async fn store(&self, cluster: &Cluster, history: &History) -> Result<()> {
        let Some(latest) = history.latest().filter(|_| Self::of(history).as_ref() != Some(self)) else { return Ok(()) };
        latest.patch(cluster, json!({"metadata": {"labels": self.labels_over(history)}})).await.map(drop)
    }
}

impl StackRecord {
    /// The releases of a stack, in all its environments. With no namespace: in the whole cluster.
    pub async fn list(cluster: &Cluster, stack: &str, namespace: Option<&str>) -> Result<Vec<Self>, ApiError> {
        let heads = |kind: StoreKind| {
            let selector = kind.store().selector(None).and(&format!("{PREFIX}name"), stack);
            kind.scope(cluster, namespace, selector).map(ListScope::metadata_only)
        };
        let mut histories = History::list(cluster, &StoreKind::ALL, heads).await?;
        histories.sort_by_key(History::next_revision);
        let mut latest = BTreeMap::new();
        for history in histories {
            if let Some((record, membership)) = history.latest().zip(Membership::of(&history)) {
                let (release, uid) = (history.id.clone(), record.head.uid().to_owned());
                let run = RunMark::carried_by(&record.head).map(|mark| mark.run);
                latest.insert(release.clone(), Self { release, membership, code: record.code, uid, run });
            }
        }
        Ok(latest.into_values().collect())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::manifest::Selector;

    #[test]
    fn the_longest_names_make_valid_labels_that_read_back_the_same() {
        let membership = Membership {
            stack: "s".repeat(63),
            environment: Some("prod".into()),
            home: "shop".into(),
            needs: [ReleaseId::new(&"d".repeat(53), "data").unwrap()].into(),
            contexts: [Membership::context_key("arn:aws:eks:eu-west-1:1:cluster/prod")].into(),
            rendering: None,
            id: Some(Membership::new_id(true)),
            source: Some("a".into()),
            place: Some("b".into()),
        };
        assert!(membership.labels().iter().all(|(key, value)| Selector::equal(key, value).validated().is_ok()));
        let head = Object::from(json!({"metadata": {"labels": membership.labels()}}));
        assert_eq!(Membership::of_record(&head), Some(membership));
    }
}
