//! Our own records: a head Secret with the status and the packed spec, and further parts if that is large.

use anyhow::{Context, bail, ensure};
use base64::prelude::*;
use serde_json::{Value, json};

use super::{Label, Store, StoreKind, checked_label, gzip, labels_of, parse, unpack};
use crate::manifest::{Kind, Object, Selector, keys};
use crate::plan::ReleaseId;
use crate::release::{MANAGER, ReleaseSpec, ReleaseVersion, StatusCode, digest, owner};
use crate::report::{Failure, Result};

/// Raised only when an older reader would misread a record. Every earlier format must stay readable.
const FORMAT: u32 = 1;
/// A Secret holds 1 MiB. The rest is room for the status.
const PART_BYTES: usize = 768 << 10;
const MAX_STATUS_BYTES: usize = 200 << 10;

const STATUS: &str = "kubectl-lifecycle.dev/status";
const FORMAT_KEY: &str = "kubectl-lifecycle.dev/format";
const PARTS: &str = "kubectl-lifecycle.dev/parts";
const DIGEST: &str = "kubectl-lifecycle.dev/digest";

pub struct OwnStore;

/// The digest in the name keeps parts from an attempt that crashed apart from those of the next.
fn part_name(head: &str, digest: &str, index: usize) -> String {
    format!("{head}.{digest}-{index}")
}

fn encoded_status(version: &ReleaseVersion) -> Result<String> {
    let packed = gzip(json!(version.status).to_string().as_bytes())?;
    if packed.len() > MAX_STATUS_BYTES {
        return Err(Failure::usage("the release's notes are too large to record").hint("shorten `notes`"));
    }
    Ok(BASE64_STANDARD.encode(packed))
}

impl Store for OwnStore {
    fn holder(&self) -> Kind {
        Kind::Secret
    }

    fn selector(&self, release: Option<&str>) -> Selector {
        match release {
            Some(name) => Selector::exists(keys::REVISION).and(keys::RELEASE, name),
            None => Selector::exists(keys::REVISION).except(STATUS, "superseded"),
        }
    }

    fn superseded(&self) -> Selector {
        Selector::equal(STATUS, "superseded")
    }

    fn label(&self, object: &Object) -> Option<Label> {
        let release = ReleaseId::new(object.label(keys::RELEASE)?, object.namespace()?).ok()?;
        let code = object.label(STATUS).map(StatusCode::from_word);
        Some(Label { release, revision: object.label(keys::REVISION)?.parse().ok()?, code })
    }

    fn encode(&self, version: &ReleaseVersion) -> Result<Vec<Object>> {
        let packed = gzip(&serde_json::to_vec(&version.spec).context("cannot encode the record")?)?;
        let (digest, head_name) =
            (digest(&packed, 16), owner::bookkeeping_name(&version.id, &format!(".v{}", version.revision())));
        let secret = |(index, chunk): (usize, &[u8])| {
            let name = if index == 0 { head_name.clone() } else { part_name(&head_name, &digest, index) };
            let mut secret = Object::from(json!({
                "apiVersion": "v1", "kind": "Secret", "type": keys::RECORD_TYPE,
                "metadata": {
                    "name": name, "namespace": version.id.namespace,
                    "labels": {keys::REVISION: version.revision().to_string()},
                    "annotations": {keys::RUN: version.status.run.as_deref().unwrap_or_default()},
                },
                "data": {"spec": BASE64_STANDARD.encode(chunk)},
            }));
            version.labels.iter().for_each(|(key, value)| secret.set_label(key, value));
            owner::set_ownership_label(&mut secret, &version.id);
            secret
        };
        let mut secrets: Vec<Object> = packed.chunks(PART_BYTES).enumerate().map(secret).collect();
        let parts = secrets.len().to_string();
        secrets.reverse();
        if let Some(head) = secrets.last_mut() {
            head.set_label(STATUS, &version.status.code.to_string());
            head.set_annotation(FORMAT_KEY, &FORMAT.to_string());
            head.set_annotation(PARTS, &parts);
            head.set_annotation(DIGEST, &digest);
            head.set(&["data", "status"], encoded_status(version)?);
        }
        Ok(secrets)
    }

    fn decode(&self, head: &Object, parts: &[Object]) -> anyhow::Result<ReleaseVersion> {
        let number = |key| head.annotation(key).and_then(|text| text.parse::<u32>().ok());
        match number(FORMAT_KEY) {
            Some(FORMAT) => {}
            Some(newer) if newer > FORMAT => {
                bail!("it has format {newer}, from a newer kubectl-lifecycle; this one reads format {FORMAT}")
            }
            _ => bail!("it has no valid format number"),
        }
        let expected = head.annotation(DIGEST).context("it has no digest")?;
        let mut packed = head.secret_value("spec").context("it has no spec")?;
        for index in 1..number(PARTS).context("it has no count of parts")? {
            let name = part_name(head.name(), expected, index as usize);
            let part = parts.iter().find(|part| part.name() == name).and_then(|part| part.secret_value("spec"));
            packed.extend(part.with_context(|| format!("its part {name} is missing"))?);
        }
        ensure!(digest(&packed, 16) == expected, "its contents do not match its digest");
        let spec: ReleaseSpec = parse(&unpack(packed)?)?;
        let label = checked_label(self, head, spec.version)?;
        let status = parse(&unpack(head.secret_value("status").context("it has no status")?)?)?;
        let mut labels = labels_of(head);
        labels.retain(|key, _| !owner::is_own_label(key));
        Ok(ReleaseVersion { labels, ..ReleaseVersion::new(label.release, spec, status, StoreKind::Own) })
    }

    fn status_patch(&self, version: &ReleaseVersion) -> Result<Value> {
        Ok(json!({"metadata": {"labels": {STATUS: version.status.code}}, "data": {"status": encoded_status(version)?}}))
    }

    fn manager(&self) -> &'static str {
        MANAGER
    }

    fn stamp(&self, object: &mut Object, release: &ReleaseId) {
        owner::set_ownership_label(object, release);
    }
}
