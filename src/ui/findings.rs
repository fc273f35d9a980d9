//! What `lint` and `doctor` found.

use super::style::{Style, clean};
use super::table::hang;
use crate::report::{Finding, Severity};

pub fn findings(findings: &[Finding], style: Style) -> Vec<String> {
    let mut lines = Vec::new();
    for finding in findings {
        lines.extend(headline(finding, style));
        lines.extend(finding.location.iter().map(|location| format!("  {}", style.dim(&format!("at {location}")))));
        lines.extend(finding.evidence.iter().flat_map(|line| hang("  ", line, clean, style)));
        let labels = [style.accent("fix:")].into_iter().chain(std::iter::repeat("    ".to_owned()));
        lines.extend(
            labels.zip(finding.fix.lines()).flat_map(|(label, line)| hang(&format!("  {label} "), line, clean, style)),
        );
        lines.push(String::new());
    }
    lines
}

/// `error[rule]: message`.
pub(super) fn headline(finding: &Finding, style: Style) -> Vec<String> {
    let severity = match finding.severity {
        Severity::Error => style.bad("error"),
        Severity::Warning => style.caution("warning"),
        Severity::Info => style.accent("info"),
    };
    let lead = format!("{severity}{} ", style.dim(&format!("[{}]:", finding.rule)));
    hang(&lead, &finding.message, |text| style.bold(text), style)
}
