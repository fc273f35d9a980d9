//! The end of a log that may be too long to hold.

use std::collections::VecDeque;

use super::{ApiError, Cluster};
use crate::health::ContainerRef;
use crate::manifest::Mask;

const MAX_BYTES: usize = 4 << 20;

pub struct LogEnd {
    pub lines: Vec<String>,
    /// How many of the lines that were asked for are left out, at the start.
    pub left_out: usize,
}

impl Cluster {
    /// The last `lines` lines, or all. Past a few megabytes it keeps the end, which tells how a container failed. The
    /// server can limit the bytes only from the start.
    pub async fn log_end(&self, source: &ContainerRef, lines: Option<usize>) -> Result<LogEnd, ApiError> {
        let (mut reader, mut kept, mut bytes, mut left_out) = (self.log_reader(), VecDeque::new(), 0, 0);
        reader.tail = lines;
        let keep = |line: String| {
            bytes += line.len() + 1;
            kept.push_back(line);
            while bytes > MAX_BYTES && kept.len() > 1 {
                bytes -= kept.pop_front().map_or(0, |line| line.len() + 1);
                left_out += 1;
            }
        };
        reader.read(source, &Mask::default(), keep).await?;
        Ok(LogEnd { lines: kept.into(), left_out })
    }
}
