//! Files that SOPS encrypted: has `sops` decrypt them, and remembers what must then stay out of the output.

use std::collections::BTreeSet;
use std::sync::{LazyLock, Mutex};

use serde_json::Value;

use super::Scratch;
use super::tool::Tool;
use crate::cluster::locked;
use crate::manifest::{Fields, Mask, yaml};
use crate::plan::values::{self, Values};
use crate::release::ReleaseVersion;
use crate::report::{Failure, Location, Result};

/// For the whole process, since a value can turn up in anything that it prints.
static DECRYPTED: LazyLock<Mutex<Decrypted>> = LazyLock::new(Mutex::default);

#[derive(Default)]
struct Decrypted {
    mask: Mask,
    /// The keys of the values that are encrypted in a values file, or were in an earlier run's.
    paths: BTreeSet<Vec<String>>,
}

/// Replaces each decrypted value in `text`.
pub fn hide_decrypted(text: &mut String) {
    locked(&DECRYPTED).mask.apply(text);
}

pub fn has_decrypted() -> bool {
    !locked(&DECRYPTED).mask.is_empty()
}

/// For a command whose purpose is to print what is stored.
pub fn reveal_decrypted() {
    *locked(&DECRYPTED) = Decrypted::default();
}

/// Hides the version's decrypted values too, and those that a decrypted value replaces: a diff shows both sides.
pub fn hide_decrypted_of(version: &ReleaseVersion) {
    let Decrypted { mask, paths } = &mut *locked(&DECRYPTED);
    paths.extend(version.encrypted_paths());
    mask.add_decrypted(
        paths.iter().filter_map(|path| Some((path.last()?.as_str(), values::at(&version.spec.values, path)?))),
    );
}

/// Which of these values came from an encrypted file.
pub fn encrypted_paths(values: &Values) -> Vec<Vec<String>> {
    locked(&DECRYPTED).paths.iter().filter(|path| values::at(values, path).is_some()).cloned().collect()
}

/// A SopsSecret is meant to reach the cluster encrypted, where its operator has the key.
pub fn is_encrypted_document(document: &Value) -> bool {
    document.at("sops").filled("mac").is_some() && document.text("kind") != "SopsSecret"
}

fn documents(text: &str) -> Vec<Value> {
    // A text that is not YAML is refused later, by the reader that can say where.
    let loaded = yaml::load(text, &Location::file("")).unwrap_or_default();
    loaded.documents.into_iter().map(|document| document.value).collect()
}

pub fn is_encrypted(text: &str) -> bool {
    text.contains("sops") && text.contains("ENC[") && documents(text).iter().any(is_encrypted_document)
}

/// The text in the clear. `None` if it is not encrypted.
pub fn decrypt(text: &str, file: &Location) -> Result<Option<String>> {
    if !is_encrypted(text) {
        return Ok(None);
    }
    let format = if text.trim_start().starts_with('{') { "json" } else { "yaml" };
    let (scratch, mut command) = (Scratch::new()?, Tool::SOPS.command());
    command.args(["--decrypt", "--input-type", format, "--output-type", format]);
    command.arg(scratch.write(&format!("encrypted.{format}"), text)?);
    let clear = Tool::SOPS.run_blocking(command, &format!("decrypt {file}"))?.stdout;
    let decrypted = &mut *locked(&DECRYPTED);
    for (before, after) in documents(text).iter().zip(&documents(&clear)) {
        let (Some(before), Some(after)) = (before.as_object(), after.as_object()) else { continue };
        let is_object = after.contains_key("apiVersion") && after.contains_key("kind");
        for (path, _) in values::leaves(before).into_iter().filter(|(_, value)| value.to_string().contains("\"ENC[")) {
            // Output names each object, and could not without these.
            let is_identity = is_object && ["apiVersion", "kind", "metadata", "type"].contains(&path[0].as_str());
            let value = values::at(after, &path).filter(|_| !is_identity);
            decrypted.mask.add_decrypted(path.last().map(String::as_str).zip(value));
            decrypted.paths.extend((!is_object && value.is_some()).then_some(path));
        }
    }
    Ok(Some(clear))
}

/// For what another program read, and so passed on still encrypted.
pub fn still_encrypted(what: impl std::fmt::Display) -> Failure {
    Failure::usage(format!("{what} is encrypted with SOPS, and cannot be decrypted there"))
        .hint("sops is run for a file that is given to --values or -f, or that a plan names")
}
