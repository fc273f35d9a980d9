//! How a stack or a plan names a chart.

use std::fmt;

#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct ChartReference {
    pub chart: String,
    /// A version or a range, as Helm takes them.
    pub version: Option<String>,
    pub repo: Option<String>,
}

impl ChartReference {
    /// Whether the plan is inside its chart.
    pub fn is_here(&self) -> bool {
        self.chart.trim_end_matches('/') == "."
    }

    /// In the form that Helm takes: a registry is part of the chart's address, and beside a `repo` a chart has no prefix.
    #[must_use]
    pub fn resolved(&self) -> Self {
        let (chart, repo) = match self.repo.as_deref().map(|url| url.trim_end_matches('/')) {
            None => (self.chart.clone(), None),
            Some(_) if self.chart.contains("://") => (self.chart.clone(), None),
            Some(registry) if registry.starts_with("oci://") => (format!("{registry}/{}", self.chart), None),
            Some(url) => (self.chart.rsplit('/').take(1).collect(), Some(url.to_owned())),
        };
        Self { chart, version: self.version.clone(), repo }
    }

    /// An address may hold a login, which is no part of the chart's identity and is never shown or stored.
    #[must_use]
    pub fn without_login(&self) -> Self {
        let bare = |address: &str| {
            let login = address.split_once("://").and_then(|(_, rest)| rest.split('/').next()?.rsplit_once('@'));
            login.map_or_else(|| address.to_owned(), |(login, _)| address.replacen(&format!("{login}@"), "", 1))
        };
        Self { chart: bare(&self.chart), version: self.version.clone(), repo: self.repo.as_deref().map(bare) }
    }

    /// Whether the address itself is that of one version: an archive's URL, or a registry's with a tag or a digest.
    pub fn is_of_one_version(&self) -> bool {
        match self.chart.split_once("://") {
            Some(("oci", rest)) => rest.rsplit_once('/').is_some_and(|(_, last)| last.contains(':')),
            other => other.is_some(),
        }
    }

    /// Whether it means the same version at every run. To Helm, `1.2` is a range.
    pub fn is_exact(&self) -> bool {
        let is_version = |version: &str| {
            let version = version.trim().trim_start_matches(['=', 'v']);
            let (core, suffix) = version.split_once(['-', '+']).unwrap_or((version, ""));
            core.split('.').count() == 3
                && core.split('.').all(|part| part.parse::<u64>().is_ok())
                && suffix.chars().all(|c| c.is_ascii_alphanumeric() || "-+._".contains(c))
        };
        self.is_of_one_version() || self.version.as_deref().is_some_and(is_version)
    }

    /// The name by which Helm knows its repository, as `acme` in `acme/app`.
    pub fn alias(&self) -> Option<&str> {
        let (alias, _) = self.chart.split_once('/').filter(|_| self.repo.is_none() && !self.chart.contains("://"))?;
        Some(alias)
    }
}

impl fmt::Display for ChartReference {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.without_login().chart)?;
        self.version.iter().try_for_each(|version| write!(f, " {version}"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn reference(chart: &str, version: Option<&str>, repo: Option<&str>) -> ChartReference {
        ChartReference { chart: chart.into(), version: version.map(Into::into), repo: repo.map(Into::into) }
    }

    #[test]
    fn only_a_whole_version_or_its_own_address_is_exact() {
        for version in ["1.2.3", "v1.2.3", "=1.2.3", "1.2.3-rc.1+b"] {
            assert!(reference("acme/app", Some(version), None).is_exact(), "{version}");
        }
        for version in ["1.2", "1.2.x", "^1.2.3", ">=1.2.3", "1.2.3 - 2.0.0", "1.2.3-0 || 2.0.0", "*"] {
            assert!(!reference("acme/app", Some(version), None).is_exact(), "{version}");
        }
        let charts = ["https://a.test/app-1.tgz", "oci://a.test/app:1.0.0", "oci://a.test:5000/app", "acme/app"];
        assert_eq!(charts.map(|chart| reference(chart, None, None).is_exact()), [true, true, false, false]);
    }

    #[test]
    fn a_repository_or_a_registry_is_joined_as_helm_takes_it() {
        let resolved = |chart, repo| reference(chart, None, Some(repo)).resolved().without_login();
        assert_eq!(resolved("acme/app", "https://ann:pw@a.test/"), reference("app", None, Some("https://a.test")));
        assert_eq!(resolved("team/app", "oci://a.test/charts"), reference("oci://a.test/charts/team/app", None, None));
    }
}
