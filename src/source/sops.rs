//! Has `sops` decrypt a file, in whichever of its formats, and tells the command's secrets what was in it.

use std::collections::HashMap;
use std::sync::{LazyLock, Mutex};

use serde_json::Value;

use super::tool::Tool;
use super::{Scratch, env_file};
use crate::cluster::locked;
use crate::manifest::{CIPHERTEXT, Fields, Secrets, has_ciphertext, yaml};
use crate::plan::values;
use crate::report::{Location, Result};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SopsFormat {
    Yaml,
    Json,
    Dotenv,
    Ini,
    /// The whole text is one value, as for any name that SOPS does not know.
    Binary,
}

impl SopsFormat {
    /// `None` if the text is not encrypted.
    pub fn of(text: &str, file: &Location) -> Option<Self> {
        if !text.contains(CIPHERTEXT) {
            return None;
        } else if text.lines().any(|line| line.starts_with("sops_mac=")) {
            return Some(Self::Dotenv);
        } else if text.lines().any(|line| line == "[sops]") {
            return Some(Self::Ini);
        }
        let document = documents(text).into_iter().find(is_encrypted_document)?;
        let is_one_text = document["data"].is_string() && document.as_object().is_some_and(|keys| keys.len() == 2);
        Some(match text.trim_start().starts_with('{') {
            true if is_one_text && !file.file.ends_with(".json") => Self::Binary,
            true => Self::Json,
            false => Self::Yaml,
        })
    }

    /// As `sops` takes them: that of its input, and that of its output. Nothing here reads INI.
    fn names(self) -> [&'static str; 2] {
        match self {
            Self::Yaml => ["yaml"; 2],
            Self::Json => ["json"; 2],
            Self::Dotenv => ["dotenv"; 2],
            Self::Ini => ["ini", "json"],
            Self::Binary => ["binary"; 2],
        }
    }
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

pub fn decrypt(text: &str, format: SopsFormat, file: &Location, secrets: &Secrets) -> Result<String> {
    let clear = run_sops(text, format, file)?;
    let opened = match env_file::parse(&clear, file) {
        Ok(variables) if matches!(format, SopsFormat::Dotenv | SopsFormat::Binary) => vec![variables.into()],
        _ => documents(&clear),
    };
    // In these two, the user may have left some keys in the clear.
    let sealed = if matches!(format, SopsFormat::Yaml | SopsFormat::Json) { documents(text) } else { Vec::new() };
    for (index, document) in opened.iter().enumerate() {
        let Some(document) = document.as_object() else { continue };
        let is_object = document.contains_key("apiVersion") && document.contains_key("kind");
        let sealed = sealed.get(index).and_then(Value::as_object);
        for (path, value) in values::leaves(document) {
            let keys: Vec<_> = path.iter().map(String::as_str).collect();
            // Output names each object, and could not without these.
            let is_identity =
                is_object && matches!(keys[..], ["apiVersion" | "kind" | "type"] | ["metadata", "name" | "namespace"]);
            let was_clear = sealed.and_then(|sealed| values::at(sealed, &path)).is_some_and(|it| !has_ciphertext(it));
            if let Some(key) = keys.last().filter(|_| !is_identity && !was_clear) {
                secrets.add_decrypted(key, value);
            }
        }
    }
    Ok(clear)
}

fn run_sops(text: &str, format: SopsFormat, file: &Location) -> Result<String> {
    // A file is read several times, and each decryption may ask a key service or a hardware key.
    static ANSWERS: LazyLock<Mutex<HashMap<String, String>>> = LazyLock::new(Mutex::default);
    if let Some(clear) = locked(&ANSWERS).get(text) {
        return Ok(clear.clone());
    }
    let (scratch, mut command, [input, output]) = (Scratch::new()?, Tool::SOPS.command(), format.names());
    command.args(["--decrypt", "--input-type", input, "--output-type", output]);
    command.arg(scratch.write("encrypted", text)?);
    let clear = Tool::SOPS.run_blocking(command, &format!("decrypt {file}"))?.stdout;
    let clear = crate::manifest::decode(clear.as_bytes(), file)?;
    locked(&ANSWERS).insert(text.to_owned(), clear.clone());
    Ok(clear)
}
