//! Questions. The default answer is always the one that does nothing.

use futures::FutureExt;
use futures::future::LocalBoxFuture;
use secrecy::SecretString;

use super::{Style, Ui, clean, plain, preview};
use crate::cluster::locked;
use crate::plan::Parameter;
use crate::report::{Failure, FailureKind, Result};
use crate::workflow::{Question, User};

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

    async fn put(&self, question: Question<'_>) -> Result<Option<bool>> {
        if !self.is_interactive() {
            return Ok(None);
        }
        let (_asking, wording) = (self.asking.lock().await, Wording::of(&question, self.progress_style));
        if let (Question::Destroy(outline), Some(_)) = (question, self.event_format) {
            self.tell(&preview::lines(outline, self.progress_style));
        }
        self.tell(&wording.lead);
        Ok(Some(wording.is_accepted_by(&self.ask_line(wording.text.clone()).await?)))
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
        let yes_or_no = |lead, text: &str| Self { lead, text: format!("{text} [y/N]"), word: None };
        let outline = match question {
            Question::Proceed => return yes_or_no(Vec::new(), "Go ahead?"),
            Question::WithData(checkpoint) => {
                let (name, age) = (clean(&checkpoint.name), super::releases::since(Some(checkpoint.created)));
                let lead = format!("The checkpoint {name} holds the data from {age} ago, when that revision was left.");
                return yes_or_no(vec![lead], "Roll the data back too, as --with-data does?");
            }
            Question::Step { endpoint, release, title } => {
                let target = plain::target(&endpoint.context, &endpoint.server, &release.namespace, style);
                return yes_or_no(vec![format!("On {target}")], &format!("Run `{}`?", clean(title)));
            }
            Question::Destroy(outline) => outline,
        };
        let (whole, acting) = (outline.whole(), outline.releases.iter().filter(|one| one.action.acts()));
        let lead = preview::clusters(acting, style).into_iter().map(|line| format!("On {line}")).collect();
        let (word, whose) = match (&whole.to_type, &outline.heading.stack, outline.alone()) {
            (Some(word), ..) => (word, None),
            (_, Some(stack), _) if whole.destroys_data() => (stack, Some("stack")),
            // Hooks that no release owns have no release's name to type.
            (.., Some(one)) if whole.destroys_data() && one.place.release.is_empty() => (&one.place.namespace, None),
            (.., Some(one)) if whole.destroys_data() => (&one.place.release, Some("release")),
            _ => return yes_or_no(lead, "Go ahead?"),
        };
        let what = whose.map_or_else(|| clean(word), |whose| format!("the {whose}'s name, {word},"));
        Self { lead, text: format!("This cannot be undone. Type {what} to go ahead"), word: Some(word.clone()) }
    }

    pub fn is_accepted_by(&self, answer: &str) -> bool {
        self.word.as_ref().map_or_else(|| matches!(answer.to_lowercase().as_str(), "y" | "yes"), |word| answer == word)
    }
}

impl User for Ui {
    fn confirm<'a>(&'a self, question: Question<'a>) -> LocalBoxFuture<'a, Result<Option<bool>>> {
        self.put(question).boxed_local()
    }

    fn argument<'a>(&'a self, parameter: &'a Parameter) -> LocalBoxFuture<'a, Result<Option<SecretString>>> {
        self.ask_for(parameter).boxed_local()
    }
}
