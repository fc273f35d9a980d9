//! The folder in which a container is told to keep its data, wherever its volumes are mounted.

use std::path::PathBuf;

use serde_json::Value;

use crate::manifest::Fields;

/// PostgreSQL's variable, in the form of [`DataDirectory::setting`], and its image's default.
const POSTGRES: (&str, &str) = ("pgdata", "/var/lib/postgresql/data");
const ENDINGS: [&str; 6] = ["datadir", "datadirectory", "datafolder", "datapath", "dbpath", "pgdata"];

pub struct DataDirectory {
    /// The variable or flag, in lower case and without separators.
    setting: String,
    path: PathBuf,
}

impl DataDirectory {
    pub fn of(container: &Value) -> Option<Self> {
        let variables = || container.items("env").iter().filter_map(|it| Some((it.text("name"), it.filled("value")?)));
        let words = container.items("command").iter().chain(container.items("args")).filter_map(Value::as_str);
        let flags = words.filter(|word| word.starts_with('-')).filter_map(|flag| flag.split_once('='));
        let settings = variables().chain(flags).filter_map(|(name, value)| {
            let setting = name.to_lowercase().replace(['_', '-', '.'], "");
            let expand = |path: String, (name, value)| path.replace(&format!("$({name})"), value);
            let is_of_data = setting == "dir" || ENDINGS.iter().any(|ending| setting.ends_with(ending));
            is_of_data.then(|| Self { setting, path: variables().fold(value.to_owned(), expand).into() })
        });
        settings.filter(|it| it.path.has_root()).max_by_key(|it| it.setting == POSTGRES.0)
    }

    /// The folder before and after a change. `None` if the two cannot be compared.
    pub fn pair(now: Option<&Self>, then: Option<&Self>) -> Option<[PathBuf; 2]> {
        let setting = &now.or(then)?.setting;
        let path = |it: Option<&Self>| match it.filter(|it| it.setting == *setting) {
            Some(it) => Some(it.path.clone()),
            None => (setting == POSTGRES.0).then(|| POSTGRES.1.into()),
        };
        Some([path(now)?, path(then)?])
    }
}
