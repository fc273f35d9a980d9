//! Keeps what a chart generates. What differs in a Secret between two renderings is generated, and gets back the text
//! that it has in the cluster, in each copy of it too.

mod inputs;
mod kept;
mod parts;

use std::collections::{BTreeMap, HashMap};

use itertools::Itertools;

use self::inputs::{Inputs, bcrypt_in};
use self::kept::KeptTexts;
use super::LoadedSource;
use crate::cluster::Cluster;
use crate::manifest::data::may_have_data;
use crate::manifest::needs::mounts;
use crate::manifest::{Fields, Kind, Object, ObjectId};
use crate::plan::{Bundle, GeneratedKey};
use crate::release::History;
use crate::report::{Failure, Result};

type Entries = BTreeMap<String, Vec<u8>>;

/// Whether the record says so, which is known before the chart is rendered.
pub fn had_data_and_a_secret(history: &History) -> bool {
    // A record that cannot be read may have had both.
    history.objects().map_or(true, |objects| has_data_and_a_secret(&objects))
}

/// Whether an install with no record finds PVCs that an earlier one left.
pub async fn finds_data(cluster: &Cluster, bundle: &Bundle) -> bool {
    let objects: Vec<_> = bundle.all_objects().cloned().collect();
    let is_ours = |pvc: &Object| objects.iter().any(|object| object.id() == pvc.id() || mounts(object, &pvc.id()));
    has_data_and_a_secret(&objects)
        && (cluster.list_kind(Kind::PersistentVolumeClaim, Some(&bundle.release.namespace)).await)
            .map_or(true, |pvcs| pvcs.iter().any(is_ours))
}

fn has_data_and_a_secret(objects: &[Object]) -> bool {
    objects.iter().any(|object| object.kind() == Kind::Secret) && objects.iter().any(may_have_data)
}

/// `first` with the earlier text of all that differs from `second`, another rendering of it.
pub async fn keep(cluster: &Cluster, history: &History, first: LoadedSource, second: &Bundle) -> Result<LoadedSource> {
    let drawn = drawn_keys(&first.bundle, second);
    if drawn.is_empty() {
        return Ok(first);
    }
    let recorded = history.objects()?;
    let mut earlier: HashMap<ObjectId, _> = recorded.iter().map(|object| (object.id(), entries(object))).collect();
    for (id, live) in cluster.get_all(drawn.iter().map(|one| one.secret)).await {
        let doing = format!("cannot read {id}, whose generated values must be kept");
        earlier.entry(id).or_default().extend(entries(&live.map_err(|error| Failure::from(error).context(doing))?));
    }
    let (mut draft, last) = (first.draft(), history.deployed().or(history.latest()).map(|it| it.open()).transpose()?);
    let (mut kept, mut generated) = (KeptTexts::default(), Vec::new());
    let inputs = Inputs::of(&draft, last.as_ref());
    for one in &drawn {
        let old = earlier.get(&one.secret.id()).and_then(|entries| entries.get(&one.key));
        let old = old.filter(|old| !old.is_empty()).or_else(|| renamed(one, &earlier, &first.bundle));
        let fate = kept.settle(one, old.map(Vec::as_slice), &inputs);
        generated.extend(fate.map(|fate| GeneratedKey { secret: one.secret.id(), key: one.key.clone(), fate }));
    }
    kept.write_into(&mut draft)?;
    let mut loaded = LoadedSource::stored(draft)?;
    loaded.bundle.generated = generated;
    Ok(loaded)
}

/// The value of the one key that leaves the release, if it is as long, and has this key's name or its Secret.
fn renamed<'a>(one: &DrawnKey<'_>, earlier: &'a HashMap<ObjectId, Entries>, now: &Bundle) -> Option<&'a Vec<u8>> {
    let stays = |id: &ObjectId, key| now.all_objects().any(|it| it.id() == *id && entries(it).contains_key(key));
    let all = earlier.iter().flat_map(|(id, entries)| entries.iter().map(move |(key, value)| (id, key, value)));
    let alike =
        all.filter(|(id, key, value)| value.len() == one.first.len() && (**key == one.key || **id == one.secret.id()));
    alike.filter(|(id, key, _)| !stays(id, *key)).map(|(_, _, value)| value).exactly_one().ok()
}

/// A key of a Secret, in the two renderings.
pub struct DrawnKey<'a> {
    secret: &'a Object,
    key: String,
    first: Vec<u8>,
    second: Vec<u8>,
}

/// The shortest first, as a password is shorter than a URL or a hash that is made from it.
fn drawn_keys<'a>(first: &'a Bundle, second: &Bundle) -> Vec<DrawnKey<'a>> {
    let mut drawn = Vec::new();
    for secret in first.all_objects().filter(|object| object.kind() == Kind::Secret) {
        let Some(other) = second.all_objects().find(|other| other.id() == secret.id()) else { continue };
        let (ours, mut theirs) = (entries(secret), entries(other));
        // A certificate is issued again with its key, and the CA that others are given changes with it.
        let has_certificate = ours.values().any(|value| value.starts_with(b"-----BEGIN CERTIFICATE"));
        for (key, first) in ours.into_iter().filter(|(_, value)| !(has_certificate && is_pem(value))) {
            let second = theirs.remove(&key).filter(|second| *second != first);
            drawn.extend(second.map(|second| DrawnKey { secret, key, first, second }));
        }
    }
    drawn.sort_by_key(|one| (bcrypt_in(&String::from_utf8_lossy(&one.first)).is_some(), one.first.len()));
    drawn
}

fn is_pem(value: &[u8]) -> bool {
    value.starts_with(b"-----BEGIN ")
}

/// The decoded values of a Secret. Any other object has none.
fn entries(secret: &Object) -> Entries {
    let keys = secret.at("data").as_object().filter(|_| secret.kind() == Kind::Secret).into_iter().flatten();
    let encoded = keys.filter_map(|(key, _)| Some((key.clone(), secret.secret_value(key)?)));
    encoded.chain(secret.secret_texts().map(|(key, text)| (key.to_owned(), text.into_bytes()))).collect()
}
