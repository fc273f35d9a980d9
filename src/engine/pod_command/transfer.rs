//! This end of a command's streams: what is sent, what has arrived, and whether the far end counted the same.

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, Read, Seek, Write};
use std::path::Path;

/// How much of the input is in memory at once, and the block that the supervisor counts in.
const CHUNK: u64 = 64 << 10;
/// Longer lines are passed on in pieces.
const MAX_LINE: usize = 64 << 10;
/// Longer than any report of the supervisor.
const MAX_REPORT: usize = 128;

/// The far end is told the size first, so that it can tell the end of the input from a cut connection.
pub struct SizedInput {
    pub size: u64,
    pub bytes: Box<dyn Read>,
}

impl SizedInput {
    pub fn open(path: &Path) -> io::Result<Self> {
        let mut file = File::open(path)?;
        // A pipe has no size until it has been read.
        if !file.metadata()?.is_file() {
            let mut copy = tempfile::tempfile()?;
            io::copy(&mut file, &mut copy)?;
            copy.rewind()?;
            file = copy;
        }
        Ok(Self { size: file.metadata()?.len(), bytes: Box::new(file) })
    }

    pub fn chunks(mut self) -> impl Iterator<Item = io::Result<Vec<u8>>> {
        std::iter::from_fn(move || self.next_chunk().transpose())
    }

    fn next_chunk(&mut self) -> io::Result<Option<Vec<u8>>> {
        let due = self.size.min(CHUNK);
        // Asking for a byte too many shows a file that has grown, before the command has seen an end.
        let asked = if due == self.size { due + 1 } else { due };
        let mut chunk = Vec::with_capacity(asked as usize);
        if self.bytes.by_ref().take(asked).read_to_end(&mut chunk)? as u64 != due {
            return Err(io::Error::other("the file changed while it was being sent"));
        }
        self.size -= due;
        Ok((due > 0).then_some(chunk))
    }
}

/// The supervisor's reports, beside this end's own counts.
#[derive(Default)]
pub struct StreamTally {
    id: String,
    size: u64,
    reports: HashMap<String, String>,
    /// The latest bytes for the file, held back in case they are the report that ends it.
    held: Vec<u8>,
    saved: u64,
}

impl StreamTally {
    pub fn new(id: &str, size: u64) -> Self {
        Self { id: format!("{id} "), size, ..Self::default() }
    }

    /// Returns the part of a line that is the command's own. A report may follow text that had no line end.
    pub fn take_report(&mut self, line: String) -> Option<String> {
        let Some((before, report)) = line.rsplit_once(&self.id) else { return Some(line) };
        let (name, value) = report.split_once(' ').unwrap_or((report, ""));
        if !["fed", "exit", "wrote", "unread", "end"].contains(&name) {
            return Some(line);
        }
        self.reports.insert(name.to_owned(), value.to_owned());
        (!before.is_empty()).then(|| before.to_owned())
    }

    pub fn save(&mut self, bytes: &[u8], file: &mut dyn Write) -> io::Result<()> {
        let end = format!("{}end\n", self.id);
        self.held.extend_from_slice(bytes);
        let due = self.held.drain(..self.held.len().saturating_sub(end.len()));
        file.write_all(due.as_slice()).map_err(|error| io::Error::other(format!("cannot save its output: {error}")))?;
        self.saved += due.len() as u64;
        drop(due);
        if self.held == end.as_bytes() {
            self.reports.insert("end".into(), String::new());
        }
        Ok(())
    }

    /// Whether the last report of each channel is here, and so everything that was sent before it.
    pub fn is_complete(&self) -> bool {
        self.report("unread").is_some() && self.report("end").is_some()
    }

    pub fn has_read_all(&self) -> bool {
        self.report("fed") == Some(&self.size.to_string()) && self.report("unread") == Some("0+0")
    }

    pub fn verdict(&self, has_file: bool) -> Result<(), String> {
        match self.report("exit") {
            Some("0") => {}
            Some(code) => return Err(format!("exit code {code}")),
            None => return Err("the shell that started it was killed".into()),
        }
        if !self.has_read_all() {
            return Err("it ended before it had read all of its input".into());
        }
        let blocks = format!("{}+{}", self.saved / CHUNK, (self.saved % CHUNK).min(1));
        if has_file && self.report("wrote") != Some(&blocks) {
            return Err(format!("{} bytes of its output arrived, which is not what the pod counted", self.saved));
        }
        Ok(())
    }

    fn report(&self, name: &str) -> Option<&str> {
        self.reports.get(name).map(String::as_str)
    }
}

/// Turns a program's output, which need not be UTF-8, into lines.
pub struct LineBuffer<'a> {
    on_line: &'a dyn Fn(String),
    line: Vec<u8>,
}

impl<'a> LineBuffer<'a> {
    pub fn new(on_line: &'a dyn Fn(String)) -> Self {
        Self { on_line, line: Vec::new() }
    }

    pub fn push(&mut self, bytes: &[u8]) {
        for &byte in bytes {
            self.line.push(byte);
            if byte == b'\n' {
                self.pass_on(self.line.len());
            } else if self.line.len() == MAX_LINE + MAX_REPORT {
                // The end is held back, so that no report is cut in two.
                self.pass_on(MAX_LINE);
            }
        }
    }

    pub fn finish(mut self) {
        if !self.line.is_empty() {
            self.pass_on(self.line.len());
        }
    }

    fn pass_on(&mut self, length: usize) {
        let piece = self.line.drain(..length);
        (self.on_line)(String::from_utf8_lossy(piece.as_slice()).trim_end().to_owned());
    }
}
