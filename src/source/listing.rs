//! Tells the files of `crds/` from the templates in the output of `helm template --include-crds`.
//!
//! Helm prints those files first, as they are, each after a `# Source:` line. A file that Helm itself once wrote has
//! such lines of its own, which look the same.

use crate::manifest::{self, Kind, Manifest, Object};
use crate::report::{Location, Result};

const SOURCE: &str = "# Source: ";

pub struct TemplateOutput {
    text: String,
    file: Location,
    /// The offset and the path of each `# Source:` line.
    sources: Vec<(usize, String)>,
}

impl TemplateOutput {
    pub fn new(output: &str, chart: &str) -> Self {
        // Each file of `crds/` may bring its own byte order mark.
        let text = output.replace("\n\u{feff}", "\n");
        let starts = text.match_indices(SOURCE).map(|(at, _)| at).filter(|at| *at == 0 || text[..*at].ends_with('\n'));
        let path = |at: usize| text[at + SOURCE.len()..].lines().next().unwrap_or_default().trim().to_owned();
        let sources = starts.map(|at| (at, path(at))).collect();
        Self { text, file: Location::file(format!("rendering of {chart}")), sources }
    }

    /// The objects of `crds/` and the rest, if the lines leave no doubt.
    pub fn split(&self) -> Result<Option<(Vec<Object>, Manifest)>> {
        let first_template = self.sources.iter().position(|(_, path)| !is_in_crds(path)).unwrap_or(self.sources.len());
        let (crds, rest) = self.split_at(first_template)?;
        let chart = |path: &str| path.split('/').next().map(str::to_owned);
        let is_stray = |(_, path): &(usize, String)| is_in_crds(path) || chart(path) != chart(&self.sources[0].1);
        let is_doubtful = first_template > 0
            && (self.sources[first_template..].iter().any(is_stray)
                || crds.is_empty()
                || rest.objects.iter().any(|object| object.kind() == Kind::CustomResourceDefinition));
        Ok((!is_doubtful).then_some((crds, rest)))
    }

    /// The same, given the output without `--include-crds`, which is how this one ends.
    pub fn split_before(&self, templates: &Self) -> Result<(Vec<Object>, Manifest)> {
        self.split_at(self.sources.len().saturating_sub(templates.sources.len()))
    }

    fn split_at(&self, source: usize) -> Result<(Vec<Object>, Manifest)> {
        let (crds, rest) = self.text.split_at(self.sources.get(source).map_or(self.text.len(), |(at, _)| *at));
        let (crds, mut rest) =
            (manifest::read_rendering(crds, &self.file)?, manifest::read_rendering(rest, &self.file)?);
        rest.warnings.extend(crds.warnings);
        Ok((crds.objects, rest))
    }
}

/// A chart, a subchart or a folder of templates may be named `crds` too.
fn is_in_crds(path: &str) -> bool {
    let mut folders = path.split('/').skip(1).step_by(2);
    folders.find(|folder| *folder != "charts") == Some("crds")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn document(source: &str, kind: &str, name: &str) -> String {
        let api = if kind == "ConfigMap" { "v1" } else { "apiextensions.k8s.io/v1" };
        format!("---\n# Source: {source}\n{{apiVersion: {api}, kind: {kind}, metadata: {{name: {name}}}}}\n")
    }

    #[test]
    fn only_a_charts_own_folder_counts() {
        assert!(
            ["app/crds/a.yaml", "app/crds/templates/a.yaml", "app/charts/crds/crds/a.yaml"].into_iter().all(is_in_crds)
        );
        assert!(
            !["crds/templates/a.yaml", "app/templates/crds/a.yaml", "app/charts/crds/templates/a"]
                .into_iter()
                .any(is_in_crds)
        );
    }

    #[test]
    fn a_source_line_inside_a_file_does_not_make_it_a_template() {
        let templates = document("app/templates/a.yaml", "ConfigMap", "a");
        let plain = document("app/crds/b.yaml", "CustomResourceDefinition", "b");
        assert_eq!(TemplateOutput::new(&format!("{plain}{templates}"), "app").split().unwrap().unwrap().0.len(), 1);
        for inner in ["upstream/templates/c.yaml", "app/templates/c.yaml"] {
            let copied = document(inner, "CustomResourceDefinition", "c");
            let listing =
                TemplateOutput::new(&format!("{plain}---\n# Source: app/crds/c.yaml\n{copied}{templates}"), "app");
            assert!(listing.split().unwrap().is_none());
            let (crds, rest) = listing.split_before(&TemplateOutput::new(&templates, "app")).unwrap();
            assert_eq!((crds.len(), rest.objects.len()), (2, 1));
        }
    }
}
