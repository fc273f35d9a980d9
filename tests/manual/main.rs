//! What can be checked of the manual with no cluster. tests/e2e/manual.rs runs its commands.

#![cfg(test)]

mod links;
mod page;
mod script;

use page::Page;

fn read(text: &str) -> Result<Vec<String>, String> {
    let found = script::commands(&Page::parse("page.md", text))?;
    Ok(found.into_iter().map(|commands| format!("{} {}", commands.place, commands.text)).collect())
}

#[test]
fn every_block_is_run_or_is_known_to_hold_nothing_to_run() {
    let faults: Vec<_> = Page::all().iter().filter_map(|page| script::commands(page).err()).collect();
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}

#[test]
fn commands_are_found_with_the_status_that_they_must_have() {
    let page = "```sh\none\ntwo  # exits 1: it differs\n```\n\
                1. In a list:\n   ```console\n   $ three \\\n     more\n   output\n   Go ahead? [y/N]:\n   ```\n\
                ```sh\ncargo install --path .  # install\nSEED=1 tests/run\n```\n\
                ```yaml\nkey: value\n```\n";
    let expected = [
        "page.md:1 one\ntwo && status=0 || status=$?; test $status = 1\n",
        "page.md:6 three \\\n  more && status=0 || status=$?; test $status = 3\n",
    ];
    assert_eq!(read(page).unwrap(), expected);
}

#[test]
fn a_command_cannot_be_hidden_from_the_test() {
    for page in [
        "```\nkubectl lifecycle list\n```",
        "```sh skip\nkubectl lifecycle list\n```",
        "~~~zsh\nkubectl lifecycle list\n~~~",
        "```text\nkubectl lifecycle list\n```",
        "```console\nkubectl lifecycle list\n```",
        "```sh\ntests/demo\nkubectl lifecycle list\n```",
        "Run:\n\n    kubectl lifecycle list",
    ] {
        assert!(read(page).is_err(), "{page}");
    }
}
