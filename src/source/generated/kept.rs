//! Settles what each generated key gets, and writes that into a rendering.

use std::collections::HashMap;
use std::sync::Arc;

use base64::prelude::*;
use serde_json::Value;
use sha2::{Digest, Sha256, Sha512};

use super::inputs::{Inputs, bcrypt_in, is_hash_of};
use super::{DrawnKey, entries, is_pem, parts};
use crate::manifest::{self, Fields, Object, yaml};
use crate::plan::GeneratedFate;
use crate::release::ReleaseVersion;
use crate::report::{Location, Result};

/// A shorter text may stand elsewhere by chance.
const SHORTEST_COPY: usize = 8;

/// A random part as each rendering has it, and the text that it had before.
struct KeptPart {
    drawn: [Forms; 2],
    old: Forms,
}

/// A text, and its digests as a template can make them.
struct Forms([String; 3]);

impl KeptPart {
    fn new(drawn: [&str; 2], old: &str) -> Self {
        Self { drawn: drawn.map(Forms::of), old: Forms::of(old) }
    }
}

impl Forms {
    fn of(text: &str) -> Self {
        let hex = base16ct::lower::encode_string;
        Self([text.to_owned(), hex(&Sha256::digest(text)), hex(&Sha512::digest(text))])
    }

    fn plain(&self) -> &str {
        &self.0[0]
    }
}

#[derive(Default)]
pub struct KeptTexts {
    parts: Vec<KeptPart>,
    /// The template's lines that drew them.
    draws: Vec<String>,
    /// What a key of a Secret gets, by its name and what was drawn for it.
    values: HashMap<(String, Vec<u8>), Vec<u8>>,
}

impl KeptTexts {
    /// `None` if the key takes the new text because what it is made from has changed.
    pub fn settle(&mut self, one: &DrawnKey<'_>, old: Option<&[u8]>, inputs: &Inputs<'_>) -> Option<GeneratedFate> {
        let texts = std::str::from_utf8(&one.first).ok().zip(std::str::from_utf8(&one.second).ok());
        let old_text = old.and_then(|old| std::str::from_utf8(old).ok());
        let draws = inputs.draws_of(one.secret, &one.key);
        let value = match texts.map(|(first, second)| (self.applied(first, 0), self.applied(second, 1))) {
            Some((first, second)) if first == second => first.into_bytes(),
            Some((first, _)) if bcrypt_in(&first).is_some() => self.hashed(&first, old_text, inputs)?.into_bytes(),
            // What is made from a draw that has been thrown away would not fit the text that is kept.
            _ if old.is_none() && draws.iter().any(|draw| self.draws.contains(draw)) => {
                return Some(GeneratedFate::Replaced);
            }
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
        self.draws.extend(draws);
        self.values.insert((one.key.clone(), one.first.clone()), value);
        Some(GeneratedFate::Kept)
    }

    fn with_old_parts(&mut self, [first, second]: [String; 2], old: &str, is_whole: bool) -> Option<String> {
        if is_whole {
            self.parts.push(KeptPart::new([&first, &second], old));
            return Some(old.to_owned());
        }
        let (places, mut kept) = (parts::random_parts(&first, &second), first.clone());
        let (olds, seconds) =
            (parts::counterparts(&first, &places, old)?, parts::counterparts(&first, &places, &second)?);
        for ((place, old), second) in places.into_iter().zip(olds).zip(seconds).rev() {
            self.parts.push(KeptPart::new([&first[place.clone()], second], old));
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
        let generated =
            self.parts.iter().find(|part| is_hash_of(hash, part.drawn[0].plain())).map(|part| part.old.plain());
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

    /// `text` with the old text in place of what that rendering drew: plain, as a digest, or anywhere in base64.
    fn applied(&self, text: &str, rendering: usize) -> String {
        let mut text = text.to_owned();
        for part in self.parts.iter().filter(|part| part.drawn[rendering].plain().len() >= SHORTEST_COPY) {
            for (drawn, old) in part.drawn[rendering].0.iter().zip(&part.old.0) {
                text = text.replace(drawn.as_str(), old);
            }
        }
        let words = text.split(|c: char| !c.is_ascii_alphanumeric() && !"+/=".contains(c));
        // The sign may also be that of `name=value`.
        let words =
            words.filter_map(|word| word.trim_end_matches('=').rfind('=').map_or(Some(word), |at| word.get(at + 1..)));
        let recoded = words.filter(|word| word.len() > SHORTEST_COPY).filter_map(|word| {
            let plain = String::from_utf8(BASE64_STANDARD.decode(word).ok()?).ok()?;
            let kept = self.applied(&plain, rendering);
            (kept != plain).then(|| (word, BASE64_STANDARD.encode(kept)))
        });
        recoded.fold(text.clone(), |text, (word, kept)| text.replace(word, &kept))
    }

    pub fn write_into(&self, draft: &mut ReleaseVersion) -> Result<()> {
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
