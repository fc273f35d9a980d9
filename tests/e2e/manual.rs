//! Runs the shell blocks of README.md and docs/, as a reader would: each page in one shell, at the top of a checkout.
//!
//! `LIFECYCLE_PAGES=ci,hooks` runs only those pages, and `--nocapture` shows what they print.

#[path = "../manual/page.rs"]
mod page;
#[path = "../manual/script.rs"]
mod script;

use std::collections::BTreeSet;
use std::fs;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::Path;
use std::sync::Mutex;

use page::{Page, ROOT};
use script::Commands;

use crate::support::Cluster;
use crate::support::manifests::IMAGE;

const PAGES_AT_ONCE: usize = 5;
/// The throwaway cluster pulls no images, and its own one has the tools of these.
const PUBLIC_IMAGES: [&str; 2] = ["busybox:1.37", "alpine/kubectl:1.34.1"];
/// The plugin gets a folder of its own, since `completion --install` writes beside it.
const PROLOGUE: &str = r#"exec 2>&1
mkdir ~/bin && ln -s "$(command -v kubectl-lifecycle)" ~/bin && PATH=~/bin:$PATH
set -euxo pipefail
"#;

/// Gives a page namespaces of its own, by putting the test's before each name.
#[derive(Default)]
struct Namespaces(BTreeSet<String>);

impl Namespaces {
    fn rename(&mut self, text: &str) -> String {
        let (mut renamed, mut before) = (String::new(), ["", ""]);
        for piece in text.split_inclusive([' ', '\n', '{']) {
            let names_one =
                matches!(before, [_, "-n" | "--namespace" | "namespace:"] | ["create" | "delete", "namespace"]);
            if names_one && piece.starts_with(|letter: char| letter.is_ascii_lowercase()) {
                renamed += "$NS-";
                self.0.insert(piece.chars().take_while(|letter| letter.is_alphanumeric() || *letter == '-').collect());
            }
            renamed += piece;
            before = [before[1], piece.trim_end_matches(' ')];
        }
        PUBLIC_IMAGES.iter().fold(renamed, |text, image| text.replace(image, IMAGE))
    }
}

fn copy(app: &Cluster, relative: &Path, namespaces: &mut Namespaces) {
    let source = Path::new(ROOT).join(relative);
    if source.is_dir() {
        for entry in fs::read_dir(source).unwrap() {
            copy(app, &relative.join(entry.unwrap().file_name()), namespaces);
        }
    } else {
        let name = relative.to_str().unwrap();
        app.write(name, namespaces.rename(&fs::read_to_string(&source).unwrap()));
        fs::set_permissions(app.path(name), source.metadata().unwrap().permissions()).unwrap();
    }
}

fn run(blocks: &[Commands]) {
    let (app, mut namespaces) = (Cluster::new(), Namespaces::default());
    copy(&app, Path::new("examples"), &mut namespaces);
    // Two pages that used one stack in two namespaces would each take the other's releases for moved ones.
    app.edit("examples/stack/lifecycle.yaml", "name: shop", "name: $NS");
    let end_of = |block: &Commands| format!("the end of {}.", block.place);
    let body: String = blocks.iter().map(|block| format!("{}: {}\n", block.text, end_of(block))).collect();
    app.write("../page.sh", format!("{PROLOGUE}{}", namespaces.rename(&body)));
    let all: String = namespaces.0.iter().map(|name| format!(" $NS-{name}")).collect();
    app.on_cleanup(&format!("delete --wait=false --ignore-not-found namespace{all}"));

    let mut shell = app.program("bash", "../page.sh").spawn();
    for block in blocks {
        shell.expect(&end_of(block));
    }
    println!("{}", shell.finish().exited(0));
}

#[test]
fn every_shell_block_works_when_it_is_pasted() {
    let mut pages = Page::all();
    if let Ok(names) = std::env::var("LIFECYCLE_PAGES") {
        pages.retain(|page| names.split(',').any(|name| page.path.file_stem().is_some_and(|stem| stem == name)));
    }
    let mut scripts: Vec<_> = pages.iter().map(|page| (&page.path, script::commands(page).unwrap())).collect();
    scripts.retain(|(_, blocks)| !blocks.is_empty());
    assert!(!scripts.is_empty(), "no page has a command to run");
    // The longest start first, so that none is left to run alone at the end.
    scripts.sort_by_key(|(_, blocks)| blocks.len());

    let (queue, failed) = (Mutex::new(scripts), Mutex::new(Vec::new()));
    let next = || queue.lock().unwrap().pop();
    std::thread::scope(|scope| {
        for _ in 0..PAGES_AT_ONCE {
            scope.spawn(|| {
                while let Some((path, blocks)) = next() {
                    if catch_unwind(AssertUnwindSafe(|| run(&blocks))).is_err() {
                        failed.lock().unwrap().push(path);
                    }
                }
            });
        }
    });
    let failed = failed.into_inner().unwrap();
    assert!(failed.is_empty(), "a command failed in {failed:?}");
}
