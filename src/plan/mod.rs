//! What is to be done, as data. Pure.
//!
//! Every source yields a [`Bundle`]. A [`Plan`] is a bundle with its phases: those of its plan file,
//! or else the ones derived from its objects and hooks.

pub mod argo;
mod arguments;
mod bundle;
mod derive;
mod effect;
pub mod file;
pub mod graph;
mod hook;
mod operation;
mod provenance;
mod repair;
mod step;
mod target;
mod touched;
pub mod values;
mod volumes;

pub use arguments::{Arguments, Parameter, RunInput, add_secret_arguments};
pub use bundle::{Bundle, GeneratedFate, GeneratedKey, ReleaseId, Source, SourceKind, Written};
pub use derive::{CrdMode, Derivation, WaitMode};
pub use effect::{
    Awaited, Credentials, Deletion, Effect, EnvFile, Exec, ExecInput, Executable, FoundObject, HookSource, LocalFile,
    Rotation, Wait,
};
pub use hook::{DeletePolicy, Hook, HookEvent, Sorted, batches, in_run_order};
use indexmap::IndexMap;
pub use operation::ReleaseOperation;
pub use provenance::{Provenance, ValueFiles};
pub use repair::{Amendment, ApiMove, Repair};
pub use step::{Intent, Phase, Step, StepAction, StepId};
pub use target::{Query, ResourceRef, Targets};
pub use volumes::{CheckpointChoice, CheckpointName, NewCheckpoint, TransferKind, VolumeEffect};

pub use crate::health::Until;
use crate::report::Result;

#[derive(Clone, Debug)]
pub struct Plan {
    pub bundle: Bundle,
    pub phases: IndexMap<String, Phase>,
    pub derivation: Derivation,
}

impl Plan {
    pub fn new(bundle: Bundle, derivation: Derivation) -> Self {
        let mut phases = match &bundle.written {
            Some(written) => written.phases.clone(),
            None => derive::phases(&bundle, derivation).into_iter().map(|phase| (phase.name.clone(), phase)).collect(),
        };
        phases.values_mut().for_each(|phase| derive::adjust(phase, &bundle, derivation));
        Self { bundle, phases, derivation }
    }

    pub fn phase(&self, name: &str) -> Result<&Phase> {
        self.phases.get(name).ok_or_else(|| Phase::unknown(name, self.phases.keys().map(String::as_str)))
    }

    /// The phase that returns a release to this plan's version, which recorded `objects`.
    pub fn rollback(&self, objects: &[crate::manifest::Object]) -> Phase {
        self.phases.get(Phase::ROLLBACK).cloned().unwrap_or_else(|| self.restore(objects))
    }

    /// Like [`Self::rollback`], without the plan's own steps, which expect the later version's data.
    pub fn restore(&self, objects: &[crate::manifest::Object]) -> Phase {
        let mut phase = derive::rollback(&self.bundle, objects, self.derivation);
        derive::adjust(&mut phase, &self.bundle, self.derivation);
        phase
    }
}
