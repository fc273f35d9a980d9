//! A manifest's text to its objects.

use serde_json::Value;

use super::{Fields, Object, SkippedFile, keys, yaml};
use crate::report::{Failure, Location, Result};

#[derive(Debug, Default)]
pub struct Manifest {
    pub objects: Vec<Object>,
    pub warnings: Vec<String>,
    /// It has the comments that `helm template` writes.
    pub is_rendering: bool,
    pub skipped: Vec<SkippedFile>,
}

impl Manifest {
    pub fn absorb(&mut self, other: Self) {
        self.objects.extend(other.objects);
        self.warnings.extend(other.warnings);
        self.skipped.extend(other.skipped);
        self.is_rendering |= other.is_rendering;
    }
}

/// Reads YAML or JSON documents, and opens `List`s.
pub fn read(text: &str, file: &Location) -> Result<Manifest> {
    let read = || {
        let loaded = yaml::load(text, file)?;
        let mut objects = Vec::new();
        for document in loaded.documents {
            collect(document.value, &file.at(document.line), &mut objects)?;
        }
        let is_rendering = text.contains("---\n# Source: ");
        Ok(Manifest { objects, warnings: loaded.warnings, is_rendering, skipped: Vec::new() })
    };
    read().map_err(|failure| unrendered(text, file).unwrap_or(failure))
}

/// Like [`read`], for Helm's output: an object's origin is the template that its `# Source:` line names.
pub fn read_rendering(text: &str, file: &Location) -> Result<Manifest> {
    let sources: Vec<(usize, Location)> = (1..)
        .zip(text.lines())
        .filter_map(|(line, text)| Some((line, Location::file(text.strip_prefix("# Source: ")?.trim()))))
        .collect();
    let source_at = |line: usize| sources.get(sources.partition_point(|(start, _)| *start <= line).checked_sub(1)?);
    let mut manifest = read(text, file)?;
    for object in &mut manifest.objects {
        let source = object.origin.as_ref().and_then(|origin| source_at(origin.line?));
        object.origin = source.map(|(_, source)| source.clone());
    }
    Ok(manifest)
}

fn collect(mut value: Value, location: &Location, objects: &mut Vec<Object>) -> Result<()> {
    if !value.is_object() {
        return Err(Failure::input(location, "this is not a Kubernetes object")
            .hint("each document must be a mapping with apiVersion, kind and metadata"));
    }
    if value.text("kind").ends_with("List") && value.get("items").is_some() {
        return open_list(value["items"].take(), &value, location, objects);
    }
    let mut object = Object::from(value);
    object.origin = Some(location.clone());
    validate(&object, location)?;
    objects.push(object);
    Ok(())
}

fn open_list(items: Value, list: &Value, location: &Location, objects: &mut Vec<Object>) -> Result<()> {
    let items = match items {
        Value::Array(items) => items,
        Value::Null => Vec::new(),
        _ => {
            return Err(
                Failure::input(location, "the `items` of a List must be a sequence").hint("start each item with `- `")
            );
        }
    };
    let first = objects.len();
    for mut item in items {
        // The items of a typed list, such as `PodList`, may leave out their kind.
        if item.is_object() && item.get("kind").is_none() && item.get("apiVersion").is_none() {
            item["kind"] = list.text("kind").trim_end_matches("List").into();
            item["apiVersion"] = list["apiVersion"].clone();
        }
        collect(item, location, objects)?;
    }
    // Helm runs a List that is annotated as a hook as one hook for all its items.
    for key in [keys::HELM_HOOK, keys::HELM_HOOK_WEIGHT, keys::HELM_HOOK_POLICY] {
        if let Some(value) = list.at("metadata.annotations").get(key) {
            objects.iter_mut().skip(first).for_each(|item| item.set(&["metadata", "annotations", key], value.clone()));
        }
    }
    Ok(())
}

fn validate(object: &Object, location: &Location) -> Result<()> {
    for field in ["apiVersion", "kind", "metadata.name", "metadata.generateName", "metadata.namespace"] {
        if !matches!(object.at(field), Value::Null | Value::String(_)) {
            return Err(Failure::input(location, format!("`{field}` must be text, but reads as {}", object.at(field)))
                .hint("put quotes around it"));
        }
    }
    let required =
        [("apiVersion", object.api_version()), ("kind", object.kind_name()), ("metadata.name", object.name())];
    if let Some((field, _)) = required.iter().find(|(_, value)| value.is_empty()) {
        return Err(Failure::input(location, format!("the object has no `{field}`"))
            .hint("every object needs apiVersion, kind and metadata.name"));
    }
    for name in [object.name(), object.namespace().unwrap_or_default()] {
        if name.contains(['/', '%']) || name == "." || name == ".." || name.contains("{{") {
            return Err(Failure::input(location, format!("`{name}` is not a valid name"))
                .hint("use lower-case letters, digits, `-` and `.`"));
        }
    }
    Ok(())
}

/// Explains a failure by a template tag, if the text has one.
fn unrendered(text: &str, file: &Location) -> Option<Failure> {
    let tags = || text.lines().zip(1..).filter(|(line, _)| !line.trim_start().starts_with('#'));
    let is_helm = |line: &str| {
        let marks =
            [".Values", ".Release", ".Chart", "include \"", "template \"", "{{- if", "{{- end", "{{ end", "{{/*"];
        line.contains("{{") && marks.iter().any(|mark| line.contains(mark))
    };
    if let Some((_, line)) = tags().find(|(line, _)| is_helm(line)) {
        return Some(
            Failure::input(&file.at(line), "this is a Helm template, not a manifest")
                .hint("pass the chart's folder to -f, or render it with `helm template`"),
        );
    }
    let (_, line) =
        tags().find(|(line, _)| ["{{ values.", "{{ release.", "{% "].iter().any(|mark| line.contains(mark)))?;
    Some(
        Failure::input(&file.at(line), "this is a template, not a manifest")
            .hint("a template is rendered only when a plan names it, and its name ends in .j2"),
    )
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn failure(text: &str) -> String {
        read(text, &Location::file("f.yaml")).unwrap_err().message
    }

    #[test]
    fn lists_are_opened() {
        let text =
            "{apiVersion: v1, kind: List, items: [{apiVersion: v1, kind: SecretList, items: [{metadata: {name: a}}]}]}";
        assert_eq!(crate::manifest::fixture(text).id().to_string(), "Secret/a");
    }

    #[test]
    fn faults_name_the_file_and_line() {
        assert_eq!(failure("---\n\nkind: Pod\napiVersion: v1\n"), "f.yaml:3: the object has no `metadata.name`");
        assert_eq!(failure("- a\n"), "f.yaml:1: this is not a Kubernetes object");
        assert!(failure("a: 1\n b: 2\n").starts_with("f.yaml:2: invalid YAML"));
        assert!(failure("{apiVersion: v1, kind: Pod, metadata: {name: no}}").contains("reads as false"));
    }

    #[test]
    fn a_raw_helm_template_is_named_as_such() {
        for name in ["{{ .Release.Name }}", "\"{{ .Release.Name }}-x\""] {
            let text = format!("apiVersion: v1\nkind: Pod\nmetadata:\n  name: {name}\n");
            assert_eq!(failure(&text), "f.yaml:4: this is a Helm template, not a manifest");
        }
    }

    proptest! {
        #[test]
        fn any_text_gives_named_objects_or_a_located_failure(
            text in r#"(kind: List|apiVersion: v1|items:|metadata:|name|<<|&a|\*a|!!binary|[-:,\[\]{}"'|>#? \n\t]|---|\PC){0,40}"#
        ) {
            match read(&text, &Location::file("f")) {
                Ok(manifest) => prop_assert!(manifest.objects.iter().all(|object| !object.name().is_empty())),
                Err(failure) => prop_assert!(failure.message.starts_with("f:")),
            }
        }
    }
}
