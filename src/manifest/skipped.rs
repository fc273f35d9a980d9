//! A file that lies among the manifests and is not read.

use itertools::Itertools;

use super::{Object, read};
use crate::report::Location;

/// Each kind in a text that does not parse is paired with each name, so their number is bounded.
const MAX_VALUES: usize = 200;

#[derive(Clone, Debug)]
pub struct SkippedFile {
    pub file: Location,
    pub reason: &'static str,
    /// The kinds and names in it. `None` stands for any, where the file does not tell.
    objects: Vec<(Option<String>, Option<String>)>,
}

impl SkippedFile {
    /// `None` if it holds no object. With no text, it could not be read and may hold any.
    pub fn of(file: Location, reason: &'static str, text: Option<&str>) -> Option<Self> {
        let objects = text.map_or_else(|| vec![(None, None)], |text| objects_in(text, &file));
        (!objects.is_empty()).then_some(Self { file, reason, objects })
    }

    pub fn may_hold(&self, object: &Object) -> bool {
        let fits = |own: &Option<String>, other: &str| own.as_deref().is_none_or(|own| own == other);
        self.objects.iter().any(|(kind, name)| fits(kind, object.kind_name()) && fits(name, object.name()))
    }
}

impl std::fmt::Display for SkippedFile {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} is not read, because {}", self.file, self.reason)
    }
}

fn objects_in(text: &str, file: &Location) -> Vec<(Option<String>, Option<String>)> {
    let mut objects = Vec::new();
    if !["apiVersion", "kind", "metadata"].iter().all(|field| text.contains(field)) {
        return objects;
    }
    // A template or an encrypted file hides its names.
    let plain = |word: &str| (!word.contains("{{") && !word.starts_with("ENC")).then(|| word.to_owned());
    if let Ok(manifest) = read(text, file) {
        objects.extend(manifest.objects.iter().map(|object| (plain(object.kind_name()), plain(object.name()))));
    } else if file.to_string().to_lowercase().rsplit('.').next() != Some("md") {
        let words = text.split(|c: char| c.is_whitespace() || "\"',".contains(c));
        let words = words.map(|word| word.trim_end_matches([':', '}'])).filter(|word| !word.is_empty());
        let values_of = |key: &str| {
            let pairs = words.clone().tuple_windows().filter(|(word, _)| word.trim_start_matches('{') == key);
            Vec::from_iter(pairs.map(|(_, value)| plain(value)).unique().take(MAX_VALUES + 1))
        };
        let or_any = |values: Vec<_>| if values.len() > MAX_VALUES { vec![None] } else { values };
        objects.extend(or_any(values_of("kind")).into_iter().cartesian_product(or_any(values_of("name"))));
    }
    objects
}
