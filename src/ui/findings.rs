//! What `lint` and `doctor` found.

use super::style::{Style, clean};
use crate::report::{Finding, Severity};

pub fn findings(findings: &[Finding], style: Style) -> Vec<String> {
    let mut lines = Vec::new();
    for finding in findings {
        lines.push(headline(finding, style));
        lines.extend(finding.location.iter().map(|location| format!("  {}", style.dim(&format!("at {location}")))));
        lines.extend(finding.evidence.iter().map(|line| format!("  {}", clean(line))));
        let labels = [style.accent("fix:")].into_iter().chain(std::iter::repeat("    ".to_owned()));
        lines.extend(labels.zip(finding.fix.lines()).map(|(label, line)| format!("  {label} {}", clean(line))));
        lines.push(String::new());
    }
    lines
}

/// `error[rule]: message`.
pub(super) fn headline(finding: &Finding, style: Style) -> String {
    let severity = match finding.severity {
        Severity::Error => style.bad("error"),
        Severity::Warning => style.wary("warning"),
        Severity::Info => style.accent("info"),
    };
    format!("{severity}{} {}", style.dim(&format!("[{}]:", finding.rule)), style.bold(&finding.message))
}
