//! Draws a stack: a box for each release, and an arrow to each that has to wait for it.

use super::{Member, Stack};
use crate::plan::graph::{dot_text, mermaid_text};

/// `shown` has the indexes of the members to draw. A delete goes the other way.
pub fn mermaid(stack: &Stack, shown: &[usize], is_reversed: bool) -> String {
    let node = |index: &usize| format!("  r{index}[\"{}\"]", mermaid_text(&label(&stack.members[*index])));
    let arrows = arrows(stack, shown, is_reversed).into_iter().map(|(from, to)| format!("  r{from} --> r{to}"));
    let lines = ["flowchart TD".to_owned()].into_iter().chain(shown.iter().map(node)).chain(arrows);
    lines.map(|line| line + "\n").collect()
}

pub fn dot(stack: &Stack, shown: &[usize], is_reversed: bool) -> String {
    let node = |index: &usize| format!("  r{index} [label=\"{}\"];\n", dot_text(&label(&stack.members[*index])));
    let arrows = arrows(stack, shown, is_reversed).into_iter().map(|(from, to)| format!("  r{from} -> r{to};\n"));
    format!(
        "digraph lifecycle {{\n  node [shape=box];\n{}}}\n",
        shown.iter().map(node).chain(arrows).collect::<String>()
    )
}

fn label(member: &Member) -> String {
    format!("{}{}", member.name, if member.is_enabled { "" } else { " (disabled)" })
}

fn arrows(stack: &Stack, shown: &[usize], is_reversed: bool) -> Vec<(usize, usize)> {
    let to = |index: &usize| {
        let needs = stack.members[*index].needs.iter().filter_map(|need| stack.index_of(&need.name));
        let index = *index;
        needs
            .filter(|need| shown.contains(need))
            .map(move |need| if is_reversed { (index, need) } else { (need, index) })
    };
    shown.iter().flat_map(to).collect()
}
