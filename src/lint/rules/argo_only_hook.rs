//! Helm, and so a run of a chart, takes no notice of Argo CD's annotations.

use super::{Fault, Rule, Scene};
use crate::manifest::{Object, keys};
use crate::plan::{SourceKind, argo};

pub const RULE: Rule =
    Rule { id: "argo-only-hook", summary: "Only Argo CD would treat an object of a chart as a hook", check };

fn check(scene: &Scene<'_>) -> Vec<Fault> {
    let bundle = &scene.plan.bundle;
    let fault = |object: &Object| {
        let hook = object.annotation(argo::HOOK).filter(|_| bundle.source.kind == SourceKind::Chart)?;
        let predicate = format!("is a {hook:?} hook only to Argo CD, so here it is applied with the other objects");
        Some(Fault::of(object, predicate, format!("add the annotation {} with the matching event", keys::HELM_HOOK)))
    };
    bundle.objects.iter().filter_map(fault).collect()
}
