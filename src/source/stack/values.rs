//! A release's values as its stack gives them, and where each comes from.

use std::collections::BTreeMap;
use std::path::PathBuf;

use crate::manifest::yaml::YamlOutline;
use crate::plan::values::{self, Reading, Values};
use crate::report::{Location, Result};
use crate::source::Scratch;
use crate::source::chart_values::{is_url, read_by_helm};
use crate::source::disk::{hold_input, location};
use crate::source::given::values_text;
use crate::stack::{Layer, Member, RenderedLayer, Stack};

/// The layers of a release's values, each readable as a file.
#[derive(Default)]
pub(super) struct ValueFiles {
    pub files: Vec<PathBuf>,
    /// Whether a template has put a secret in any.
    pub has_secrets: bool,
}

impl ValueFiles {
    pub fn render<'a>(
        stack: &Stack,
        member: &Member,
        layers: impl Iterator<Item = &'a Layer>,
        namespace: &str,
    ) -> Result<Self> {
        let mut rendered = Self::default();
        for layer in layers {
            rendered.files.push(match stack.templates.layer(layer, member, namespace)? {
                RenderedLayer::File(path) => path,
                RenderedLayer::Text { name, text, has_secrets } => {
                    rendered.has_secrets |= has_secrets;
                    hold_input(&name, &text)
                }
            });
        }
        Ok(rendered)
    }
}

/// Without the defaults of its chart or its plan, and not yet masked.
pub struct FinalValues {
    pub values: Values,
    /// For each value that is not a mapping, by its path of keys.
    pub origins: BTreeMap<Vec<String>, Location>,
}

impl FinalValues {
    pub async fn of(stack: &Stack, member: &Member, namespace: &str) -> Result<Self> {
        let (mut all, mut origins) = (Values::new(), BTreeMap::new());
        let files = ValueFiles::render(stack, member, member.layers(), namespace)?.files;
        for (layer, file) in member.layers().zip(&files) {
            let text = if is_url(file) { String::new() } else { values_text(file, &stack.secrets)? };
            let values = match is_url(file) {
                true => read_by_helm(file, &Scratch::new()?).await?,
                false => values::from_file(&text, &location(file), Reading::Helm)?,
            };
            let outline = YamlOutline::of(&text);
            for (keys, _) in values::leaves(&values) {
                let origin = match layer {
                    Layer::Inline { path, .. } => stack.templates.at(&format!("{path}.{}", keys.join("."))),
                    Layer::File(path) if path == file => outline.locate(&location(path), &keys.join(".")),
                    // The lines of a rendering are not those of its template.
                    Layer::File(template) => location(template),
                };
                origins.insert(keys, origin);
            }
            values::merge(&mut all, values);
        }
        let is_leaf = |value: &serde_json::Value| value.as_object().is_none_or(Values::is_empty);
        origins.retain(|keys, _| values::at(&all, keys).is_some_and(is_leaf));
        Ok(Self { values: all, origins })
    }
}
