//! Recognises what SOPS has encrypted.

use std::sync::LazyLock;

use serde_json::Value;

use super::forms::within_base64;

/// How each encrypted value starts, in all of SOPS's formats.
pub const CIPHERTEXT: &str = "ENC[AES256_GCM,data:";

/// As it is, in base64, or in base64 within a Secret's.
pub fn has_ciphertext(value: &Value) -> bool {
    static ENCODED: LazyLock<Vec<String>> = LazyLock::new(|| {
        let once = within_base64(CIPHERTEXT);
        once.iter().flat_map(|encoded| within_base64(encoded)).chain(once.clone()).collect()
    });
    match value {
        Value::String(text) if text.len() >= CIPHERTEXT.len() => {
            // kustomize breaks long base64 into lines.
            let joined = text.replace('\n', "");
            text.contains(CIPHERTEXT) || ENCODED.iter().any(|encoded| joined.contains(encoded))
        }
        Value::Array(items) => items.iter().any(has_ciphertext),
        Value::Object(fields) => fields.values().any(has_ciphertext),
        _ => false,
    }
}
