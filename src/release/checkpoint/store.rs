//! Checkpoints as Secrets: a small head, and parts that hold the revision and the passwords.

use anyhow::{Context, bail, ensure};
use base64::prelude::*;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::json;

use super::{Checkpoint, Checkpoints, Contents, OpenCheckpoint, Packing, SavedSecret, SavedVariable, Transfer};
use crate::cluster::{ApiError, ApplyOptions, Catalog, Cluster, ListScope};
use crate::manifest::{Kind, Object, ObjectId, Selector, keys};
use crate::plan::ReleaseId;
use crate::release::owner::{OwnRecords, bookkeeping_name, delete_all, set_ownership_label};
use crate::release::store::{gzip, parse, unpack};
use crate::release::{MANAGER, ReleaseVersion, digest};
use crate::report::{Failure, Result};

/// Raised only when an older reader would misread a record. Every earlier format must stay readable.
const FORMAT: u32 = 1;
const FORMAT_KEY: &str = "kubectl-lifecycle.dev/format";
/// Label: `checkpoint` on a head, and `transfer` on the record of a swap.
const HOLDS: &str = "kubectl-lifecycle.dev/holds";
const PART_BYTES: usize = 768 << 10;
const KEY: &str = "record";

fn secret_id(release: &ReleaseId, suffix: &str) -> ObjectId {
    Kind::Secret.named(&release.namespace, &bookkeeping_name(release, suffix))
}

fn secret(release: &ReleaseId, suffix: &str, bytes: &[u8]) -> Object {
    let mut secret = Object::stub(&secret_id(release, suffix));
    secret.set(&["type"], keys::RECORD_TYPE);
    secret.set(&["data", KEY], BASE64_STANDARD.encode(bytes));
    secret.set_annotation(FORMAT_KEY, &FORMAT.to_string());
    set_ownership_label(&mut secret, release);
    secret
}

fn packed(value: &impl Serialize) -> Result<Vec<u8>> {
    Ok(gzip(json!(value).to_string().as_bytes())?)
}

fn decoded<T: DeserializeOwned>(head: &Object) -> Result<T> {
    let decode = || {
        match head.annotation(FORMAT_KEY).and_then(|text| text.parse::<u32>().ok()) {
            Some(FORMAT) => {}
            Some(newer) if newer > FORMAT => bail!("it has format {newer}, from a newer kubectl-lifecycle"),
            _ => bail!("it has no valid format number"),
        }
        parse(&unpack(head.secret_value(KEY).context("it is empty")?)?)
    };
    decode().map_err(|error| {
        Failure::refused(format!("cannot read the record {}: {error:#}", head.id().short()))
            .hint("it is left as it is. Upgrade this plugin if the record is newer")
    })
}

async fn put(cluster: &Cluster, secret: &Object) -> Result<()> {
    let applied = cluster.writer(&OwnRecords).apply(secret, ApplyOptions::forced(MANAGER)).await;
    applied.map(drop).map_err(|error| error.during(format!("cannot write {}", secret.id().short())))
}

impl Contents {
    pub fn new(version: &ReleaseVersion, secrets: Vec<SavedSecret>, variables: Vec<SavedVariable>) -> Result<Self> {
        Ok(Self { store: version.store, record: version.store.store().encode(version)?, secrets, variables })
    }
}

impl Checkpoint {
    fn suffix(&self) -> String {
        format!(".checkpoint.{}", self.name)
    }

    fn part_suffix(&self, index: usize) -> String {
        format!("{}.{index}", self.suffix())
    }

    fn head(&self) -> Result<Object> {
        let mut head = secret(&self.release, &self.suffix(), &packed(self)?);
        head.set_label(keys::CHECKPOINT, &self.name);
        head.set_label(HOLDS, "checkpoint");
        Ok(head)
    }

    /// The head comes first, so that no part is ever there without a checkpoint to list it.
    pub fn encode(&mut self, contents: &Contents) -> Result<Vec<Object>> {
        let bytes = packed(contents)?;
        self.packing = Packing { parts: bytes.len().div_ceil(PART_BYTES), digest: digest(&bytes, 16) };
        let mut secrets = vec![self.head()?];
        for (index, chunk) in bytes.chunks(PART_BYTES).enumerate() {
            let mut part = secret(&self.release, &self.part_suffix(index), chunk);
            part.set_label(keys::CHECKPOINT, &self.name);
            secrets.push(part);
        }
        Ok(secrets)
    }

    pub(super) fn decode(&self, parts: &[Object]) -> Result<OpenCheckpoint> {
        let decode = || {
            ensure!(parts.len() == self.packing.parts, "a Secret of its record is missing");
            let bytes: Vec<_> = parts.iter().filter_map(|part| part.secret_value(KEY)).flatten().collect();
            ensure!(digest(&bytes, 16) == self.packing.digest, "its record does not match its digest");
            let contents: Contents = parse(&unpack(bytes)?)?;
            let (head, parts) = contents.record.split_last().context("it holds no revision")?;
            let version = contents.store.store().decode(head, parts)?;
            Ok(OpenCheckpoint { checkpoint: self.clone(), contents, version })
        };
        decode().map_err(|error: anyhow::Error| self.not_whole(&format!("{error:#}")))
    }

    pub fn not_whole(&self, reason: &str) -> Failure {
        Failure::refused(format!("the checkpoint {} is not whole: {reason}", self.name))
            .hint(format!("`{}` shows which are", self.release.command("checkpoint list")))
    }

    pub async fn open(&self, cluster: &Cluster) -> Result<OpenCheckpoint> {
        let ids: Vec<_> = (0..self.packing.parts).map(|at| secret_id(&self.release, &self.part_suffix(at))).collect();
        let parts = cluster.try_each(&ids, |id| cluster.get(id)).await;
        let parts = parts.map_err(|error| error.during(format!("cannot read the checkpoint {}", self.name)))?;
        let open = self.decode(&Vec::from_iter(parts.into_iter().flatten()))?;
        cluster.secrets().add_objects(open.contents.secrets.iter().map(|saved| &saved.secret));
        Ok(OpenCheckpoint { version: open.version.sharing(cluster.secrets()), ..open })
    }

    pub async fn store(&mut self, cluster: &Cluster, contents: &Contents) -> Result<()> {
        for secret in self.encode(contents)? {
            put(cluster, &secret).await?;
        }
        Ok(())
    }

    pub async fn mark_taken(cluster: &Cluster, release: &ReleaseId, name: &str) -> Result<Self> {
        let head = cluster.get(&secret_id(release, &format!(".checkpoint.{name}"))).await?;
        let head = head.ok_or_else(|| Failure::failed(format!("the record of the checkpoint {name} has gone")))?;
        let taken = Self { is_taken: true, ..decoded(&head)? };
        put(cluster, &taken.head()?).await.map(|()| taken)
    }

    /// Deletes its record, the head last.
    pub async fn forget(cluster: &Cluster, release: &ReleaseId, name: &str) -> Result<()> {
        let labels = Selector::equal(keys::RELEASE, &release.name).and(keys::CHECKPOINT, name);
        let forget = async {
            let scope = cluster.scope(Kind::Secret, Some(&release.namespace))?.labelled(labels).metadata_only();
            let (heads, parts): (Vec<_>, Vec<_>) =
                cluster.list(&scope).await?.into_iter().partition(|secret| secret.label(HOLDS).is_some());
            delete_all(cluster, &parts).await?;
            delete_all(cluster, &heads).await
        };
        forget.await.map_err(|error| error.during(format!("cannot delete the record of the checkpoint {name}")))
    }
}

impl Transfer {
    pub fn secret_id(release: &ReleaseId) -> ObjectId {
        secret_id(release, ".transfer")
    }

    pub fn encode(&self, release: &ReleaseId) -> Result<Object> {
        let mut record = secret(release, ".transfer", &packed(self)?);
        record.set_label(HOLDS, "transfer");
        Ok(record)
    }

    pub async fn store(&self, cluster: &Cluster, release: &ReleaseId) -> Result<()> {
        put(cluster, &self.encode(release)?).await
    }

    pub async fn forget(cluster: &Cluster, release: &ReleaseId) -> Result<()> {
        Ok(delete_all(cluster, cluster.get(&Self::secret_id(release)).await?.as_slice()).await?)
    }
}

impl Checkpoints {
    /// The heads of all the releases of a namespace, so that those of a stack share one request.
    pub fn scope(catalog: &Catalog, namespace: &str) -> Result<ListScope, ApiError> {
        Ok(ListScope::new(catalog.of(Kind::Secret)?, Some(namespace)).labelled(Selector::exists(HOLDS)))
    }

    pub fn among(heads: &[Object], release: &ReleaseId) -> Self {
        let mut found = Self::default();
        for head in heads.iter().filter(|head| head.label(keys::RELEASE) == Some(&release.name)) {
            match (head.label(HOLDS), head.label(keys::CHECKPOINT)) {
                (Some("transfer"), _) => found.transfer = Some(decoded(head)),
                (_, Some(name)) => match decoded(head) {
                    Ok(checkpoint) => found.all.push(checkpoint),
                    Err(failure) => found.damaged.push((name.to_owned(), failure)),
                },
                _ => {}
            }
        }
        found.all.sort_by_key(|checkpoint| checkpoint.created);
        found
    }

    pub async fn load(cluster: &Cluster, release: &ReleaseId) -> Result<Self> {
        let heads = cluster.list(&Self::scope(&cluster.catalog(), &release.namespace)?).await;
        Ok(Self::among(&heads.map_err(|error| error.during("cannot read the checkpoints"))?, release))
    }
}
