//! What is to be done, as data. Pure.
//!
//! Every source yields a [`Bundle`]. A [`Plan`] is a bundle with its phases: those of its plan file,
//! or else the ones derived from its objects and hooks.

pub mod argo;
mod arguments;
mod bundle;
mod chart_phases;
mod chart_reference;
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
pub use chart_reference::ChartReference;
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
use crate::report::{Failure, Result};

#[derive(Clone, Debug)]
pub struct Plan {
    pub bundle: Bundle,
    pub phases: IndexMap<String, Phase>,
    pub derivation: Derivation,
}

impl Plan {
    pub fn new(mut bundle: Bundle, derivation: Derivation) -> Self {
        if derivation.ignores_plan && !bundle.is_plan() {
            bundle.written = None;
        }
        let mut phases = match &bundle.written {
            Some(written) if bundle.is_plan() => written.phases.clone(),
            _ => chart_phases::of(&bundle, derivation),
        };
        phases.values_mut().for_each(|phase| derive::adjust(phase, &bundle, derivation));
        if derivation.test {
            end_with_test(&mut phases);
        }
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

fn end_with_test(phases: &mut IndexMap<String, Phase>) {
    let test = phases.get(Phase::TEST).cloned().unwrap_or_else(|| {
        let lack = Failure::usage("the plan has no phase `test`").hint("add one, or deploy it without a test");
        Phase { lacks: Some(lack), ..Phase::default() }
    });
    for name in [Phase::INIT, Phase::UPDATE] {
        if let Some(phase) = phases.get_mut(name) {
            phase.steps.extend(test.steps.iter().cloned());
            phase.lacks = phase.lacks.take().or(test.lacks.clone());
        }
    }
}
