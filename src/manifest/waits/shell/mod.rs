//! The commands that a container runs, found by walking its scripts without running them.

mod loops;
mod syntax;
mod walk;

pub use walk::ScriptReader;

/// One program call, with the variables that are known filled in.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ShellCommand {
    /// Without its folder.
    pub program: String,
    /// A part whose value cannot be known reads as `$`.
    pub arguments: Vec<String>,
    pub repeat: Repeat,
    /// It is always reached, and the container cannot succeed unless it ends as the script wants.
    pub is_essential: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Repeat {
    Once,
    /// A loop repeats it until it succeeds or finds something.
    UntilFound,
    /// A loop repeats it until it fails or finds nothing.
    UntilGone,
    /// It is in the body of a loop that sleeps, which is probably polling.
    InLoop,
}

impl ShellCommand {
    pub fn is_polled(&self) -> bool {
        matches!(self.repeat, Repeat::UntilFound | Repeat::InLoop)
    }

    pub fn words(&self) -> impl Iterator<Item = &str> {
        self.arguments.iter().map(String::as_str)
    }
}

/// Whether the whole of a word is known.
pub fn is_known(word: &str) -> bool {
    !word.contains('$')
}

/// What a script can see of its container.
pub trait ScriptContext {
    fn variable(&self, name: &str) -> Option<&str>;
    fn file(&self, path: &str) -> Option<&str>;
}

#[cfg(test)]
mod tests;
