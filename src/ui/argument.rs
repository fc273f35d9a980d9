//! Asks for the arguments that a run was not given.

use secrecy::SecretString;

use crate::plan::Parameter;
use crate::report::Result;
use crate::ui::{Ui, clean};

impl Ui {
    /// `None` if there is no one to ask, or no answer.
    pub(super) async fn ask_for(&self, parameter: &Parameter) -> Result<Option<SecretString>> {
        if !self.is_interactive() {
            return Ok(None);
        }
        let description =
            parameter.description.as_ref().map(|text| format!(" ({})", text.trim().trim_end_matches('.')));
        let question = clean(&format!("{}{}", parameter.name, description.unwrap_or_default()));
        let typed = match parameter.is_secret {
            true => {
                let _restore = super::menu::Restore::terminal();
                let term = console::Term::stderr();
                self.prompt(move || {
                    Ok(term.write_str(&format!("{question}: ")).and_then(|()| term.read_secure_line())?)
                })
                .await?
            }
            false => self.ask_line(question).await?,
        };
        Ok((!typed.is_empty()).then(|| typed.into()))
    }
}
