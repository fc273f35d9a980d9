//! What a rule, a guard or a step says of itself. `explain` prints it, and `docs/reference/` is generated from it.

/// The parts that follow a one-line summary. Each is Markdown with no links, since a terminal shows it too: paragraphs,
/// `-` lists, and `yaml` or `text` code blocks.
#[derive(Clone, Copy, Debug)]
pub struct Doc {
    /// What the summary leaves out.
    pub details: &'static str,
    /// What goes wrong without it.
    pub why: &'static str,
    pub example: &'static str,
}

#[cfg(test)]
impl Doc {
    /// The contents of the example's code blocks in `language`.
    pub fn blocks(self, language: &str) -> impl Iterator<Item = &'static str> {
        self.example
            .split("```")
            .skip(1)
            .step_by(2)
            .filter_map(move |block| block.strip_prefix(language)?.strip_prefix('\n'))
    }
}
