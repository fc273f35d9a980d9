//! Keeps what a chart generates. What differs in a Secret between two renderings is generated, and gets back the text
//! that it has in the cluster, in each copy of it too.

mod inputs;
mod parts;

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use base64::prelude::*;
use serde_json::Value;

use self::inputs::{Inputs, bcrypt_in, is_hash_of};
use super::LoadedSource;
use crate::cluster::Cluster;
use crate::manifest::data::may_have_data;
use crate::manifest::needs::mounts;
use crate::manifest::{self, Fields, Kind, Object, ObjectId, yaml};
use crate::plan::{Bundle, GeneratedFate, GeneratedKey};
use crate::release::{History, ReleaseVersion};
use crate::report::{Failure, Location, Result};

/// A shorter text may stand elsewhere by chance.
const SHORTEST_COPY: usize = 8;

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
        let fate = kept.settle(one, old.filter(|old| !old.is_empty()).map(Vec::as_slice), &inputs);
        generated.extend(fate.map(|fate| GeneratedKey { secret: one.secret.id(), key: one.key.clone(), fate }));
    }
    kept.write_into(&mut draft)?;
    let mut loaded = LoadedSource::stored(draft)?;
    loaded.bundle.generated = generated;
    Ok(loaded)
}

/// A key of a Secret, in the two renderings.
struct DrawnKey<'a> {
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
fn entries(secret: &Object) -> BTreeMap<String, Vec<u8>> {
    let keys = secret.at("data").as_object().filter(|_| secret.kind() == Kind::Secret).into_iter().flatten();
    let encoded = keys.filter_map(|(key, _)| Some((key.clone(), secret.secret_value(key)?)));
    encoded.chain(secret.secret_texts().map(|(key, text)| (key.to_owned(), text.into_bytes()))).collect()
}

/// A random part as each rendering has it, and the text that it had before.
struct KeptPart {
    drawn: [String; 2],
    old: String,
}

#[derive(Default)]
struct KeptTexts {
    parts: Vec<KeptPart>,
    /// What a key of a Secret gets, by its name and what was drawn for it.
    values: HashMap<(String, Vec<u8>), Vec<u8>>,
}

impl KeptTexts {
    /// `None` if the key takes the new text because what it is made from has changed.
    fn settle(&mut self, one: &DrawnKey<'_>, old: Option<&[u8]>, inputs: &Inputs<'_>) -> Option<GeneratedFate> {
        let texts = std::str::from_utf8(&one.first).ok().zip(std::str::from_utf8(&one.second).ok());
        let old_text = old.and_then(|old| std::str::from_utf8(old).ok());
        let value = match texts.map(|(first, second)| (self.applied(first, 0), self.applied(second, 1))) {
            Some((first, second)) if first == second => first.into_bytes(),
            Some((first, _)) if bcrypt_in(&first).is_some() => self.hashed(&first, old_text, inputs)?.into_bytes(),
            _ if old.is_none() => return Some(GeneratedFate::New),
            Some((first, second)) if old_text.is_some() => {
                let is_whole =
                    is_pem(&one.first) || parts::random_parts(&first, &second).first() == Some(&(0..first.len()));
                if is_whole && inputs.have_changed_for(one.secret, &one.key) {
                    return None;
                }
                let Some(kept) = self.with_old_parts([first, second], old_text?, is_whole) else {
                    return Some(GeneratedFate::Replaced);
                };
                kept.into_bytes()
            }
            _ => old?.to_vec(),
        };
        self.values.insert((one.key.clone(), one.first.clone()), value);
        Some(GeneratedFate::Kept)
    }

    fn with_old_parts(&mut self, [first, second]: [String; 2], old: &str, is_whole: bool) -> Option<String> {
        if is_whole {
            self.parts.push(KeptPart { drawn: [first, second], old: old.to_owned() });
            return Some(old.to_owned());
        }
        let (places, mut kept) = (parts::random_parts(&first, &second), first.clone());
        let (olds, seconds) =
            (parts::counterparts(&first, &places, old)?, parts::counterparts(&first, &places, &second)?);
        for ((place, old), second) in places.into_iter().zip(olds).zip(seconds).rev() {
            self.parts
                .push(KeptPart { drawn: [first[place.clone()].to_owned(), second.to_owned()], old: old.to_owned() });
            kept.replace_range(place, old);
        }
        Some(kept)
    }

    /// `text` with a hash of the password that it should have: the old hash, if that is one.
    fn hashed(&self, text: &str, old: Option<&str>, inputs: &Inputs<'_>) -> Option<String> {
        let (hash, old) = (bcrypt_in(text)?, old.and_then(bcrypt_in));
        if let Some(old) = old.filter(|_| inputs.are_unchanged) {
            return Some(text.replace(hash, old));
        }
        let generated = self.parts.iter().find(|part| is_hash_of(hash, &part.drawn[0])).map(|part| part.old.as_str());
        let password = generated.or_else(|| inputs.secrets().find(|given| is_hash_of(hash, given)))?;
        let right = match old.filter(|old| is_hash_of(old, password)) {
            Some(old) => old.to_owned(),
            None => {
                let cost = hash.get(4..6)?.parse().ok()?;
                bcrypt::hash_with_salt(generated?, cost, rand::random()).ok()?.format_for_version(bcrypt::Version::TwoA)
            }
        };
        Some(text.replace(hash, &right))
    }

    /// `text` with the old text in place of what that rendering drew, plain or in base64.
    fn applied(&self, text: &str, rendering: usize) -> String {
        let mut text = text.to_owned();
        for part in self.parts.iter().filter(|part| part.drawn[rendering].len() >= SHORTEST_COPY) {
            let drawn = &part.drawn[rendering];
            text = text
                .replace(drawn, &part.old)
                .replace(&BASE64_STANDARD.encode(drawn), &BASE64_STANDARD.encode(&part.old));
        }
        text
    }

    fn write_into(&self, draft: &mut ReleaseVersion) -> Result<()> {
        draft.status.notes = self.applied(&draft.status.notes, 0);
        let spec = Arc::make_mut(&mut draft.spec);
        for stream in spec.hooks.iter_mut().map(|hook| &mut hook.manifest).chain([&mut spec.manifest]) {
            let documents: Result<Vec<_>> = stream.split("\n---\n").map(|document| self.rewritten(document)).collect();
            *stream = documents?.join("\n---\n");
        }
        Ok(())
    }

    /// A document with nothing to keep stays as Helm wrote it.
    fn rewritten(&self, document: &str) -> Result<String> {
        let read = manifest::read(document, &Location::file("the chart's manifest"))?.objects;
        let objects: Vec<_> = read.iter().map(|object| self.in_object(object)).collect();
        if objects.iter().map(Object::json).eq(read.iter().map(Object::json)) {
            return Ok(document.to_owned());
        }
        let header = document.split_inclusive('\n').take_while(|line| line.starts_with("---") || line.starts_with('#'));
        let bodies: Vec<_> = objects.iter().map(|object| yaml::to_string(object.json())).collect();
        Ok(header.collect::<String>() + &bodies.join("---\n"))
    }

    fn in_object(&self, drawn: &Object) -> Object {
        let mut object = drawn.clone();
        self.in_value(object.edit());
        for (key, value) in entries(drawn) {
            let Some(kept) = self.values.get(&(key.clone(), value)) else { continue };
            match std::str::from_utf8(kept).ok().filter(|_| drawn.at("stringData").get(&key).is_some()) {
                Some(text) => object.set(&["stringData", &key], text),
                None => {
                    object.remove(&["stringData", &key]);
                    object.set(&["data", &key], BASE64_STANDARD.encode(kept));
                }
            }
        }
        object
    }

    fn in_value(&self, value: &mut Value) {
        match value {
            Value::String(text) => *text = self.applied(text, 0),
            Value::Array(items) => items.iter_mut().for_each(|item| self.in_value(item)),
            Value::Object(fields) => fields.values_mut().for_each(|field| self.in_value(field)),
            _ => {}
        }
    }
}
