//! What a run reports. With `-o json` these are its output, one a line.

use std::sync::Arc;

use serde::Serialize;

use super::outline::{Heading, Outline, Whereabouts};
use crate::engine::Event;

pub type Progress = Arc<dyn Fn(RunEvent) + Send + Sync>;

/// A release that is run alone reports only the last two.
#[derive(Clone, Debug, Serialize)]
#[serde(tag = "event", rename_all = "kebab-case")]
pub enum RunEvent {
    StackPreview(Outline),
    /// The releases that may have something to do, in order.
    StackStarted {
        releases: Vec<String>,
    },
    ReleaseStarted {
        release: String,
    },
    ReleaseFinished(Finished),
    StackFinished {
        #[serde(flatten)]
        heading: Heading,
        releases: Vec<Finished>,
        seconds: f64,
    },
    /// The result of a dry run, or the diff before a question.
    #[serde(skip)]
    Compared(Outline),
    /// An event of the engine. In a stack it names the release that it is about.
    #[serde(skip)]
    Of {
        release: Option<String>,
        event: Event,
    },
}

#[derive(Clone, Debug, Serialize)]
pub struct Finished {
    #[serde(flatten)]
    pub place: Whereabouts,
    pub result: Ending,
    pub detail: String,
    pub revision: Option<u32>,
    pub seconds: Option<f64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Ending {
    Changed,
    LeftAlone,
    Failed,
    Interrupted,
    NotStarted,
}
