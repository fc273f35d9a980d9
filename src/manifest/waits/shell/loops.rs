//! What a loop is waiting for, judged by its shape.

use super::syntax::{CommandList, Item, ShellNode, literal};

/// Whether a test such as `[ -z "$(...)" ]` holds when the command inside it finds nothing.
pub fn is_inverted_test(words: &[String]) -> bool {
    if !words.first().is_some_and(|program| ["[", "[[", "test"].contains(&program.as_str())) {
        return false;
    }
    let is_nothing = |word: Option<&String>| word.is_some_and(|word| ["", "0", "000"].contains(&word.as_str()));
    let inverts = |(index, word): &(usize, &String)| match word.as_str() {
        "!" | "-z" | "-lt" | "-le" => true,
        "!=" | "-ne" => !is_nothing(words.get(index + 1)),
        "=" | "==" | "-eq" => is_nothing(words.get(index + 1)),
        _ => false,
    };
    words.iter().enumerate().filter(inverts).count() % 2 == 1
}

/// Whether a pipeline, such as `get | grep -v Running`, succeeds on something other than a find.
pub fn obscures(pipeline: &[Item]) -> bool {
    let is_plain_match = |item: &Item| match &item.node {
        ShellNode::Simple(words) => {
            let inverts = |word: String| word.starts_with('-') && word.contains('v');
            words.first().is_some_and(|word| literal(word).ends_with("grep")) && !words.iter().map(literal).any(inverts)
        }
        _ => false,
    };
    !pipeline.iter().skip(1).all(is_plain_match)
}

/// Whether a pipeline, such as `get 2>&1 | grep NotFound`, succeeds when its first command finds nothing.
pub fn seeks_absence(pipeline: &[Item]) -> bool {
    let says_so = |word: String| {
        ["notfound", "noresources"].iter().any(|sign| word.to_lowercase().replace(' ', "").contains(sign))
    };
    let is_filter =
        |item: &Item| matches!(&item.node, ShellNode::Simple(words) if words.iter().map(literal).any(says_so));
    !obscures(pipeline) && pipeline.iter().skip(1).any(is_filter)
}

pub fn sleeps(list: &CommandList) -> bool {
    has_command(list, &|program, _| program.ends_with("sleep"))
}

/// Whether the loop can end, and the script go on or succeed, while its condition is unmet.
pub fn gives_up(body: &CommandList) -> bool {
    has_command(body, &|program, argument| program == "break" || leaves_well(program, argument))
}

/// Whether the command ends the script or function, and not as a failure.
pub fn leaves_well(program: &str, argument: Option<&str>) -> bool {
    matches!(program, "exit" | "return") && argument.is_none_or(|status| status == "0")
}

/// Whether a function can end the whole script, and not as a failure.
pub fn exits_well(body: &CommandList) -> bool {
    has_command(body, &|program, argument| program == "exec" || program == "exit" && leaves_well(program, argument))
}

/// Whether the item is an `exit 1`, perhaps in a group with a message.
pub fn aborts(item: &Item) -> bool {
    has_command(std::slice::from_ref(item), &|program, argument| program == "exit" && !leaves_well(program, argument))
}

fn has_command(list: &[Item], is_wanted: &impl Fn(&str, Option<&str>) -> bool) -> bool {
    list.iter().any(|item| match &item.node {
        ShellNode::Simple(words) => {
            words.first().is_some_and(|first| is_wanted(&literal(first), words.get(1).map(literal).as_deref()))
        }
        ShellNode::Group(body) | ShellNode::Loop { body, .. } | ShellNode::For { body, .. } => {
            has_command(body, is_wanted)
        }
        ShellNode::Branches(parts) => parts.iter().any(|part| has_command(part, is_wanted)),
        ShellNode::Function { .. } => false,
    })
}
