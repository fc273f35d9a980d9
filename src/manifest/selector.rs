//! Label selectors: parsed and checked once, then matched here or sent to the server.

use std::fmt;
use std::str::FromStr;

use serde_json::Value;

use super::{Fields, Object};

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Selector(Vec<Requirement>);

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
struct Requirement {
    key: String,
    /// `None` asks only that the key exists.
    values: Option<Vec<String>>,
    negated: bool,
}

impl Selector {
    /// Narrows the selector to objects whose label `key` is `value`.
    #[must_use]
    pub fn and(mut self, key: &str, value: &str) -> Self {
        self.0.push(Requirement { key: key.into(), values: Some(vec![value.into()]), negated: false });
        self
    }

    /// Narrows the selector to objects whose label `key` is absent or not `value`.
    #[must_use]
    pub fn except(mut self, key: &str, value: &str) -> Self {
        self.0.push(Requirement { key: key.into(), values: Some(vec![value.into()]), negated: true });
        self
    }

    pub fn equal(key: &str, value: &str) -> Self {
        Self::default().and(key, value)
    }

    pub fn exists(key: &str) -> Self {
        Self(vec![Requirement { key: key.into(), values: None, negated: false }])
    }

    pub fn missing(key: &str) -> Self {
        Self(vec![Requirement { key: key.into(), values: None, negated: true }])
    }

    /// Selects what any of `alike` does. They must differ in nothing but the value of one label. `None` if there are none.
    pub fn any_of(alike: impl IntoIterator<Item = Self>) -> Option<Self> {
        alike.into_iter().reduce(|mut wide, next| {
            for (wide, next) in wide.0.iter_mut().zip(next.0) {
                if let (Some(values), Some(more)) = (&mut wide.values, next.values)
                    && *values != more
                {
                    values.extend(more);
                }
            }
            wide
        })
    }

    /// From a map of labels, as a Service has. An empty one selects nothing, so it gives `None`.
    pub fn from_labels(labels: &Value) -> Option<Self> {
        let add = |selector: Self, (key, value): (&String, &Value)| selector.and(key, value.as_str().unwrap_or(""));
        Some(labels.as_object()?.iter().fold(Self::default(), add)).filter(|selector| !selector.0.is_empty())
    }

    /// From `matchLabels` and `matchExpressions`, as a workload has.
    pub fn from_spec(spec: &Value) -> Option<Self> {
        let mut selector = Self::from_labels(&spec["matchLabels"]).unwrap_or_default();
        selector.0.extend(spec.items("matchExpressions").iter().map(|expression| {
            let operator = expression.text("operator");
            let values = expression.texts("values").into_iter().map(str::to_owned).collect();
            Requirement {
                key: expression.text("key").to_owned(),
                values: operator.ends_with("In").then_some(values),
                negated: operator.contains("Not"),
            }
        }));
        Some(selector).filter(|selector| !selector.0.is_empty())
    }

    pub fn matches_labels(&self, labels: &Value) -> bool {
        self.0.iter().all(|requirement| {
            let allowed =
                |value: &str| requirement.values.as_ref().is_none_or(|all| all.iter().any(|one| one == value));
            labels[&requirement.key].as_str().is_some_and(allowed) != requirement.negated
        })
    }

    pub fn matches(&self, object: &Object) -> bool {
        self.matches_labels(object.at("metadata.labels"))
    }

    /// Whether it selects a pod, or the pods that a workload makes.
    pub fn matches_pods_of(&self, workload: &Object) -> bool {
        workload.pod_template().is_some_and(|template| self.matches_labels(template.at("metadata.labels")))
    }

    /// Refuses keys and values that would mean something else once written out.
    pub fn validated(self) -> Result<Self, String> {
        let is_label = |text: &str, extra: &str| text.chars().all(|c| c.is_ascii_alphanumeric() || extra.contains(c));
        for Requirement { key, values, .. } in &self.0 {
            if key.is_empty() || !is_label(key, "-_./") {
                return Err(format!("`{key}` is not a label key"));
            }
            if let Some(value) = values.iter().flatten().find(|value| !is_label(value, "-_.")) {
                return Err(format!("`{value}` is not a label value"));
            }
        }
        Ok(self)
    }
}

/// kubectl's syntax: `a=b,c!=d,e in (f,g),h,!i`.
impl FromStr for Selector {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let mut in_set = false;
        let clauses = text.split(|c| {
            in_set = c == '(' || in_set && c != ')';
            c == ',' && !in_set
        });
        Self(clauses.map(|clause| requirement(clause.trim())).collect()).validated()
    }
}

fn requirement(clause: &str) -> Requirement {
    for (operator, negated) in [("!=", true), ("==", false), ("=", false), (" notin", true), (" in", false)] {
        let Some((key, rest)) = clause.split_once(operator) else { continue };
        let set = rest.trim().strip_prefix('(').and_then(|set| set.strip_suffix(')'));
        let values = if operator.contains('=') { Some(rest) } else { set };
        let Some(values) = values else { continue };
        let values = values.split(',').map(|value| value.trim().to_owned()).collect();
        return Requirement { key: key.trim().to_owned(), values: Some(values), negated };
    }
    let key = clause.strip_prefix('!');
    Requirement { key: key.unwrap_or(clause).trim().to_owned(), values: None, negated: key.is_some() }
}

impl fmt::Display for Selector {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let clause = |Requirement { key, values, negated }: &Requirement| {
            let not = if *negated { "!" } else { "" };
            match values.as_deref() {
                None => format!("{not}{key}"),
                Some([value]) => format!("{key}{not}={value}"),
                Some(values) => format!("{key} {} ({})", if *negated { "notin" } else { "in" }, values.join(",")),
            }
        };
        f.write_str(&self.0.iter().map(clause).collect::<Vec<_>>().join(","))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn reads_and_matches_every_form() {
        let selector: Selector = "a == 1, b!=2, c in (x, y), d notin (z,w), e, !f".parse().unwrap();
        assert_eq!(selector.to_string(), "a=1,b!=2,c in (x,y),d notin (z,w),e,!f");
        assert!(selector.matches_labels(&json!({"a": "1", "c": "y", "e": ""})));
        assert!(!selector.matches_labels(&json!({"a": "1", "c": "y", "e": "", "f": ""})));
    }

    #[test]
    fn refuses_what_would_select_more_than_was_meant() {
        for text in ["", "a=b,", "a=b c", "a in x", "a: b"] {
            assert!(text.parse::<Selector>().is_err(), "{text}");
        }
        assert!(Selector::equal("a", "b,c").validated().is_err());
    }
}
