//! Reads README.md and every page under docs/. They are found by looking, so a new page needs no registration.

use std::fs;
use std::path::{Path, PathBuf};

pub const ROOT: &str = env!("CARGO_MANIFEST_DIR");

pub struct Page {
    /// From the top of the repository.
    pub path: PathBuf,
    /// The lines outside the fences, with their numbers.
    pub prose: Vec<(usize, String)>,
    pub blocks: Vec<Block>,
}

pub struct Block {
    /// The number of the opening fence's line.
    pub line: usize,
    pub language: String,
    pub lines: Vec<String>,
}

impl Page {
    pub fn all() -> Vec<Self> {
        let (mut paths, mut folders) = (vec![PathBuf::from("README.md")], vec![PathBuf::from("docs")]);
        while let Some(folder) = folders.pop() {
            for entry in fs::read_dir(Path::new(ROOT).join(&folder)).unwrap().map(Result::unwrap) {
                let path = folder.join(entry.file_name());
                if entry.path().is_dir() {
                    folders.push(path);
                } else if path.extension().is_some_and(|extension| extension == "md") {
                    paths.push(path);
                }
            }
        }
        paths.sort();
        paths.iter().map(|path| Self::parse(path, &fs::read_to_string(Path::new(ROOT).join(path)).unwrap())).collect()
    }

    pub fn parse(path: impl AsRef<Path>, text: &str) -> Self {
        let mut page = Self { path: path.as_ref().to_owned(), prose: Vec::new(), blocks: Vec::new() };
        let mut lines = (1..).zip(text.lines());
        while let Some((number, line)) = lines.next() {
            let bare = line.trim_start();
            if !bare.starts_with("```") && !bare.starts_with("~~~") {
                page.prose.push((number, line.to_owned()));
                continue;
            }
            // A fence in a list is indented, and so are its lines.
            let indent = &line[..line.len() - bare.len()];
            let language = bare.trim_start_matches(['`', '~']);
            let fence = &bare[..bare.len() - language.len()];
            let mut block = Block { line: number, language: language.trim().to_owned(), lines: Vec::new() };
            loop {
                match lines.next() {
                    Some((_, line)) if line.trim() == fence => break,
                    Some((_, line)) => block.lines.push(line.strip_prefix(indent).unwrap_or(line).to_owned()),
                    None => panic!("{}: the block never ends", page.place(number)),
                }
            }
            page.blocks.push(block);
        }
        page
    }

    pub fn place(&self, line: usize) -> String {
        format!("{}:{line}", self.path.display())
    }
}
