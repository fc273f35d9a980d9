//! What a stack's templates read from this machine.

use std::path::{Path, PathBuf};

use crate::cluster::variable;
use crate::manifest::Secrets;
use crate::report::{Failure, Result};
use crate::source::disk::Input;
use crate::source::given::values_input;
use crate::stack::{Inputs, Text};

pub struct LocalInputs {
    pub folder: PathBuf,
    pub secrets: Secrets,
}

impl Inputs for LocalInputs {
    fn env(&self, name: &str) -> Option<String> {
        variable(name)
    }

    /// A pull request may edit the stack, so neither `..` nor a link may lead to the runner's own files.
    fn file(&self, name: &str) -> Result<Text> {
        let unreadable = |error| {
            Failure::usage(format!("`file` cannot read {name}: {error}")).hint("its path is relative to the stack file")
        };
        let folder = Path::new(".").join(&self.folder).canonicalize().map_err(unreadable)?;
        let path = folder.join(name).canonicalize().map_err(unreadable)?;
        let inside = path.strip_prefix(&folder).ok().filter(|inside| inside.iter().all(|part| part != ".git"));
        if inside.is_none() || !path.is_file() {
            return Err(Failure::usage(format!(
                "`file` reads only the files below the stack's folder, and {name} is not one"
            ))
            .hint("move the file there, or pass its text with env() or --var"));
        }
        Input::read(&path, &self.secrets).map(text_of)
    }

    fn values(&self, path: &Path) -> Result<Text> {
        values_input(path, &self.secrets).map(text_of)
    }
}

fn text_of(Input { text, encryption }: Input) -> Text {
    Text { text, was_encrypted: encryption.is_some() }
}
