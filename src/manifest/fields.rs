//! Reading fields of loosely typed objects. A field that is absent or of another type reads as empty.

use jiff::Timestamp;
use serde_json::Value;

/// Lookups by dotted path, such as `spec.template.spec`.
pub trait Fields {
    fn json(&self) -> &Value;

    fn at(&self, path: &str) -> &Value {
        // For paths this short, matching characters is several times faster than the search that `split('.')` makes.
        path.split(['.']).fold(self.json(), |value, key| &value[key])
    }

    fn text(&self, path: &str) -> &str {
        self.at(path).as_str().unwrap_or_default()
    }

    /// The text, unless it is absent or empty.
    fn filled(&self, path: &str) -> Option<&str> {
        Some(self.text(path)).filter(|text| !text.is_empty())
    }

    /// Text without its quotes, and anything else as JSON.
    fn unquoted(&self) -> String {
        self.json().as_str().map_or_else(|| self.json().to_string(), str::to_owned)
    }

    fn int(&self, path: &str) -> Option<i64> {
        self.at(path).as_i64()
    }

    fn flag(&self, path: &str) -> bool {
        self.at(path).as_bool().unwrap_or(false)
    }

    fn items(&self, path: &str) -> &[Value] {
        self.at(path).as_array().map_or(&[], Vec::as_slice)
    }

    fn texts(&self, path: &str) -> Vec<&str> {
        self.items(path).iter().filter_map(Value::as_str).collect()
    }

    fn time(&self, path: &str) -> Option<Timestamp> {
        self.text(path).parse().ok()
    }
}

impl Fields for Value {
    fn json(&self) -> &Value {
        self
    }
}
