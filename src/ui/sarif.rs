//! Findings as SARIF 2.1.0, which code-scanning services read.

use serde_json::{Value, json};

use crate::lint::RULES;
use crate::report::{Finding, Location, Severity};

/// `source` is the place given to findings that have none of their own, as services drop those.
pub fn sarif(findings: &[Finding], source: &Location) -> Value {
    let rules =
        RULES.iter().map(|rule| (rule.id, rule.summary)).chain(crate::stack::RULES.map(|rule| (rule.id, rule.summary)));
    let rules: Vec<_> = rules.map(|(id, summary)| json!({"id": id, "shortDescription": {"text": summary}})).collect();
    let driver = json!({"name": env!("CARGO_PKG_NAME"), "version": env!("CARGO_PKG_VERSION"), "rules": rules});
    let results: Vec<_> = findings.iter().map(|finding| result(finding, source)).collect();
    json!({
        "$schema": "https://json.schemastore.org/sarif-2.1.0.json",
        "version": "2.1.0",
        "runs": [{"tool": {"driver": driver}, "results": results}],
    })
}

fn result(finding: &Finding, source: &Location) -> Value {
    let level = match finding.severity {
        Severity::Error => "error",
        Severity::Warning => "warning",
        Severity::Info => "note",
    };
    let location = finding.location.as_ref().unwrap_or(source);
    let objects: Vec<_> = finding.objects.iter().map(|name| json!({"name": name, "kind": "resource"})).collect();
    json!({
        "ruleId": finding.rule,
        "level": level,
        "message": {"text": format!("{}. Fix: {}", finding.message, finding.fix)},
        "locations": [{
            "physicalLocation": {
                "artifactLocation": {"uri": uri(&location.file)},
                "region": {"startLine": location.line.unwrap_or(1)},
            },
            "logicalLocations": objects,
        }],
    })
}

/// A relative path stays relative, so that a service finds it in the repository.
fn uri(path: &str) -> String {
    let encode = |part: &str| form_urlencoded::byte_serialize(part.as_bytes()).collect::<String>().replace('+', "%20");
    let encoded = path.trim_start_matches("./").split(['/', '\\']).map(encode).collect::<Vec<_>>().join("/");
    if encoded.starts_with('/') { format!("file://{encoded}") } else { encoded }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_path_becomes_a_uri() {
        assert_eq!(["./a b/c+d#.yaml", "/x/y.yaml"].map(uri), ["a%20b/c%2Bd%23.yaml", "file:///x/y.yaml"]);
    }
}
