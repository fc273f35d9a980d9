//! Questions. The default answer is always the one that does nothing.

use futures::FutureExt;
use futures::future::LocalBoxFuture;

use super::{Style, Ui, clean, plain, summary};
use crate::cluster::{Endpoint, locked};
use crate::engine::{Confirm, Question};
use crate::report::{Failure, FailureKind, Result};

/// Ends the line of a question that Ctrl-C or Ctrl-D left unanswered.
struct MidLine(bool);

impl Drop for MidLine {
    fn drop(&mut self) {
        _ = self.0.then(|| console::Term::stderr().write_line(""));
    }
}

impl Ui {
    /// For when stdin has been read to its end: answers come from the terminal, if there is one.
    pub fn reclaim_keyboard(&self) {
        #[cfg(unix)]
        if console::Term::stderr().is_term()
            && let Ok(keyboard) = std::fs::File::open("/dev/tty")
        {
            _ = rustix::stdio::dup2_stdin(keyboard);
        }
    }

    /// Runs a blocking prompt on a thread of its own, so that the lock's heartbeat and Ctrl-C still work.
    pub async fn prompt<T: Send + 'static>(
        &self,
        ask: impl FnOnce() -> dialoguer::Result<T> + Send + 'static,
    ) -> Result<T> {
        let (answer, answered) = tokio::sync::oneshot::channel();
        locked(&self.live).iter().for_each(|live| live.set_visible(false));
        std::thread::spawn(move || _ = answer.send(ask()));
        let outcome = answered.await;
        locked(&self.live).iter().for_each(|live| live.set_visible(true));
        match outcome {
            Ok(Ok(answer)) => Ok(answer),
            Ok(Err(dialoguer::Error::IO(error))) if error.kind() != std::io::ErrorKind::Interrupted => {
                Err(Failure::refused(format!("cannot ask on this terminal: {error}"))
                    .hint("check the list above, then run again with --yes"))
            }
            _ => {
                _ = console::Term::stderr().show_cursor();
                Err(Failure::new(FailureKind::Interrupted, "interrupted"))
            }
        }
    }

    /// Reads a whole line, which leaves no stray key for the next question. `dialoguer::Input` would switch the
    /// terminal to raw mode, and a signal would leave it so.
    pub async fn ask_line(&self, question: String) -> Result<String> {
        let ask = move || {
            let mut line = String::new();
            console::Term::stderr().write_str(&format!("{question}: "))?;
            std::io::stdin().read_line(&mut line)?;
            Ok(line)
        };
        let mut cursor = MidLine(true);
        let line = self.prompt(ask).await?;
        cursor.0 = !line.ends_with('\n');
        Ok(line.trim().to_owned())
    }

    async fn confirm(&self, question: Question<'_>) -> Result<bool> {
        let wording = Wording::of(&question, self.progress_style);
        if let (Question::Destroy { release, summary, .. }, Some(_)) = (question, self.event_format) {
            self.tell(&summary::lines(summary, &release.namespace, self.progress_style));
        }
        self.put(&wording).await
    }

    pub(super) async fn put(&self, wording: &Wording) -> Result<bool> {
        self.tell(&wording.lead);
        Ok(wording.is_accepted_by(&self.ask_line(wording.text.clone()).await?))
    }
}

/// How a question is put, and what answers it with yes.
#[derive(Clone)]
pub struct Wording {
    /// The lines before it.
    pub lead: Vec<String>,
    pub text: String,
    /// The word to type, where `y` is not enough.
    word: Option<String>,
}

impl Wording {
    pub fn of(question: &Question<'_>, style: Style) -> Self {
        let target = |endpoint: &Endpoint, namespace: &str| {
            vec![format!("On {}", plain::target(&endpoint.context, &endpoint.server, namespace, style))]
        };
        let yes_or_no = |lead, text: &str| Self { lead, text: format!("{text} [y/N]"), word: None };
        match question {
            Question::Proceed => yes_or_no(Vec::new(), "Go ahead?"),
            Question::Step { endpoint, release, title } => {
                yes_or_no(target(endpoint, &release.namespace), &format!("Run `{}`?", clean(title)))
            }
            Question::Destroy { endpoint, release, summary } => {
                let lead = target(endpoint, &release.namespace);
                // Hooks that no release owns have no release's name to type.
                let unowned = (release.name.is_empty() && summary.destroys_data()).then_some(&release.namespace);
                let (word, what) = match summary.to_type.as_ref().or(unowned) {
                    Some(word) => (word, clean(word)),
                    None if summary.destroys_data() => {
                        (&release.name, format!("the release's name, {},", release.name))
                    }
                    None => return yes_or_no(lead, "Go ahead?"),
                };
                Self { lead, text: format!("This cannot be undone. Type {what} to go ahead"), word: Some(word.clone()) }
            }
        }
    }

    /// `name` is that of a stack whose data is to go.
    pub(super) fn about_stack(lead: Vec<String>, name: Option<&str>) -> Self {
        let typed = name.map(|name| format!("This cannot be undone. Type the stack's name, {name}, to go ahead"));
        Self { lead, text: typed.unwrap_or_else(|| "Go ahead? [y/N]".into()), word: name.map(str::to_owned) }
    }

    pub fn is_accepted_by(&self, answer: &str) -> bool {
        self.word.as_ref().map_or_else(|| matches!(answer.to_lowercase().as_str(), "y" | "yes"), |word| answer == word)
    }
}

impl Confirm for Ui {
    fn ask<'a>(&'a self, question: Question<'a>) -> LocalBoxFuture<'a, Result<Option<bool>>> {
        async move { if self.is_interactive() { self.confirm(question).await.map(Some) } else { Ok(None) } }
            .boxed_local()
    }
}
