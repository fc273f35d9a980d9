//! The values that a stack gives its releases, each with its origin.

use std::collections::BTreeMap;

use serde::Serialize;

use crate::manifest::Secrets;
use crate::plan::values::{self, Values};
use crate::source::stack::FinalValues;
use crate::ui::style::{Style, clean};
use crate::ui::table::table;

/// A certificate or a dashboard would push every origin off the screen.
const MAX_SHOWN: usize = 60;

#[derive(Serialize)]
pub struct ValuesView {
    pub stack: String,
    pub environment: Option<String>,
    pub releases: Vec<ReleaseValues>,
}

#[derive(Serialize)]
pub struct ReleaseValues {
    name: String,
    values: Values,
    /// By the dotted path of each value.
    origins: BTreeMap<String, String>,
}

impl ReleaseValues {
    pub fn masked(name: &str, all: &FinalValues, secrets: &Secrets) -> Self {
        let origins = all.origins.iter().map(|(keys, origin)| (keys.join("."), origin.to_string()));
        Self { name: name.to_owned(), values: secrets.shown_values(&all.values), origins: origins.collect() }
    }
}

pub fn values(view: &ValuesView, style: Style) -> Vec<String> {
    let mut lines =
        vec![style.bold(&format!("stack {}", crate::stack::title(&view.stack, view.environment.as_deref())))];
    let mut is_cut = false;
    for one in &view.releases {
        let mut rows = Vec::new();
        for (keys, value) in values::leaves(&one.values) {
            let (key, mut text) = (keys.join("."), value.to_string());
            if text.len() > MAX_SHOWN {
                text.replace_range(text.floor_char_boundary(MAX_SHOWN - 3).., "...");
                is_cut = true;
            }
            rows.push(vec![clean(&key), clean(&text), style.dim(one.origins.get(&key).map_or("", String::as_str))]);
        }
        lines.extend([String::new(), style.accent(&one.name)]);
        let own = if rows.is_empty() { vec![style.dim("no values")] } else { table(&["KEY", "VALUE", "FROM"], rows) };
        lines.extend(own.iter().map(|line| format!("  {line}")));
    }
    if is_cut {
        lines.extend([String::new(), style.dim("Long values are cut here, and whole with -o yaml.")]);
    }
    lines
}
