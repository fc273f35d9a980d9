//! The modules form layers, and the parts of the engine form no cycle.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

/// Each may use only those after it.
const LAYERS: [&str; 17] = [
    "cli",
    "ui",
    "workflow",
    "doctor",
    "engine",
    "guard",
    "snapshot",
    "source",
    "release",
    "cluster",
    "stack",
    "lint",
    "plan",
    "health",
    "manifest",
    "report",
    "explanation",
];

fn sources(module: &Path) -> Vec<PathBuf> {
    match std::fs::read_dir(module) {
        Ok(entries) => entries.flat_map(|entry| sources(&entry.unwrap().path())).collect(),
        Err(_) if module.extension().is_some_and(|extension| extension != "rs") => Vec::new(),
        Err(_) => vec![module.with_extension("rs")],
    }
}

/// The first word after each `prefix` in the file, or each such word of a `{…}` list.
fn named_after(prefix: &str, file: &Path) -> Vec<String> {
    let text = std::fs::read_to_string(file).unwrap();
    let paths = text.split(prefix).skip(1).flat_map(|rest| match rest.strip_prefix('{') {
        Some(list) => list.split(';').next().unwrap().split(',').collect(),
        None => vec![rest],
    });
    paths.map(|path| path.trim_start().chars().take_while(|c| c.is_alphanumeric() || *c == '_').collect()).collect()
}

#[test]
fn each_module_uses_only_those_below_it() {
    let source = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    for (index, layer) in LAYERS.iter().enumerate() {
        for file in sources(&source.join(layer)) {
            let upward =
                named_after("crate::", &file).into_iter().find(|used| LAYERS[..index].contains(&used.as_str()));
            assert_eq!(upward, None, "{} uses a module above it", file.display());
        }
    }
}

#[test]
fn the_parts_of_the_engine_form_no_cycle() {
    let engine = Path::new(env!("CARGO_MANIFEST_DIR")).join("src/engine");
    let name = |path: &Path| path.file_stem().unwrap().to_str().unwrap().to_owned();
    let parts: BTreeSet<_> = std::fs::read_dir(&engine)
        .unwrap()
        .map(|entry| name(&entry.unwrap().path()))
        .filter(|part| part != "mod")
        .collect();
    let mut uses = BTreeMap::<_, BTreeSet<_>>::new();
    for part in &parts {
        for file in sources(&engine.join(part)) {
            let is_top = [engine.join(part).with_extension("rs"), engine.join(part).join("mod.rs")].contains(&file);
            let siblings = if is_top { named_after("use super::", &file) } else { Vec::new() };
            let used = [named_after("crate::engine::", &file), siblings].concat();
            // Going through the engine's own exports would hide which part is used.
            assert_eq!(
                named_after("crate::engine::", &file).iter().find(|used| used.starts_with(char::is_uppercase)),
                None,
                "{}",
                file.display()
            );
            uses.entry(part).or_default().extend(used.into_iter().filter(|used| used != part && parts.contains(used)));
        }
    }
    assert!(uses[&"runner".to_owned()].contains("preview"));
    while let Some(leaf) =
        uses.iter().find(|(_, used)| used.iter().all(|used| !uses.contains_key(used))).map(|(part, _)| *part)
    {
        uses.remove(leaf);
    }
    assert_eq!(uses, BTreeMap::new(), "these parts are in a cycle, or use one");
}
