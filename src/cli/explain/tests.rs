use clap::Parser;

use super::topics::all;
use super::*;
use crate::cli::Cli;

fn introduction(category: Category) -> &'static str {
    match category {
        Category::LintRule => {
            "`kubectl lifecycle lint` applies these rules to a plan, a chart or manifests, with no cluster. An error also stops\n\
             a run before its first write. To ignore a finding, list its rule in the annotation\n\
             `kubectl-lifecycle.dev/lint-ignore` of the object that it is about. The examples leave out fields that do not matter."
        }
        Category::DoctorRule => {
            "`kubectl lifecycle doctor` applies these rules to live releases, including those that Helm installed. It changes\n\
             nothing without `--fix RULE`. Causes are listed before their symptoms, which is the order to fix them in."
        }
        Category::Guard => {
            "A guard is a safety check that runs before the first write. Every change passes all of them, whether it comes from\n\
             a step, a prune, a hook's delete policy, a rollback, `doctor --fix` or `hooks clean`. A guard allows the change,\n\
             keeps the object, or refuses the run with exit status 3."
        }
        Category::Step => {
            "These are the built-in values of a step's `action` in a plan file. `file` names a manifest, or a folder of them,\n\
             beside the plan. The other arguments go under `params`."
        }
    }
}

fn reference(category: Category) -> String {
    let topics = category.topics();
    let title = |topic: &ExplainTopic| match topic.names[..] {
        [name] => name,
        _ => "Hook events",
    };
    let row = |topic: &ExplainTopic| {
        let anchor = title(topic).to_lowercase().replace(' ', "-");
        format!(
            "| {} | {} |\n",
            topic.names.iter().map(|name| format!("[`{name}`](#{anchor})")).join(", "),
            topic.summary
        )
    };
    let entry = |topic: &ExplainTopic| {
        let sections = topic.sections().into_iter().map(|(heading, text)| format!("\n### {heading}\n\n{text}\n"));
        format!("\n## {}\n{}", title(topic), String::from_iter(sections))
    };
    format!(
        "# {}\n\n<!-- Generated from the source by `LIFECYCLE_REGENERATE=1 cargo test --lib explain`. -->\n\n{}\n\n\
         `kubectl lifecycle explain NAME` prints any entry of this page.\n\n| Name | Summary |\n|---|---|\n{}{}",
        category.title(),
        introduction(category),
        String::from_iter(topics.iter().map(row)),
        String::from_iter(topics.iter().map(entry)),
    )
}

#[test]
fn the_reference_pages_are_what_explain_says() {
    for category in Category::ALL {
        let name = category.title().to_lowercase().replace(' ', "-");
        crate::manual::check_page(&format!("reference/{name}.md"), &reference(category));
    }
}

#[test]
fn every_topic_has_all_its_parts_in_a_form_that_a_terminal_can_show() {
    for topic in all() {
        let (name, doc) = (topic.names[0], topic.doc);
        assert!(topic.summary.len() > 10 && !topic.summary.ends_with('.'), "{name} needs a summary with no full stop");
        assert!(doc.details.ends_with('.'), "{name} does not say what it does");
        assert!(doc.why.ends_with('.'), "{name} does not say why it matters");
        let blocks = doc.blocks("yaml").chain(doc.blocks("text")).count();
        assert!(blocks > 0, "{name} has no example");
        assert_eq!(doc.example.matches("```").count(), 2 * blocks, "{name} has a block that is not yaml or text");
        for (heading, text) in topic.sections() {
            assert!(!text.contains("]("), "{name} has a link under {heading:?}");
            assert!(
                !text.lines().any(|line| line.starts_with("- ") && line.ends_with(": ")),
                "{name} has a blank item"
            );
        }
    }
}

#[test]
fn the_commands_in_the_examples_parse() {
    let lines = all().flat_map(|topic| topic.doc.blocks("text")).flat_map(str::lines);
    let commands: Vec<_> = lines.filter_map(|line| line.strip_prefix("$ kubectl lifecycle ")).collect();
    assert!(!commands.is_empty());
    for command in commands {
        let words = [String::new()].into_iter().chain(shlex::split(command).unwrap());
        assert!(Cli::try_parse_from(words).is_ok(), "{command}");
    }
}

#[test]
fn a_doctor_rule_describes_each_of_its_fixes() {
    for rule in crate::doctor::RULES {
        for fix in rule.fixes {
            assert!(rule.doc.details.contains(&format!("`{fix}`")), "{} does not describe {fix}", rule.id);
        }
    }
}
