use foldhash::HashMap;

use super::{Fault, LintRule, LintScene};
use crate::explanation::Doc;
use crate::manifest::Object;
use crate::plan::{Effect, Hook, HookEvent, HookSource, Phase};
use crate::report::Severity;

pub const RULE: LintRule =
    LintRule { id: "duplicate-object", summary: "Two objects have one identity", doc: DOC, check };

const DOC: Doc = Doc {
    details: "
An object's identity is its API group, kind, namespace and name. Hooks of different events may share one, and
so may the phases of a plan.

This is an error. It is a warning for identical copies, for tests, and for hooks that only replace each other.
Two hook Jobs count as replacing each other only if their weights differ and the event is not a delete event.",
    why: r#"
Only one of the two definitions can exist in the cluster. The other is overwritten, or fails with "already
exists" halfway through the run."#,
    example: "
Two different ConfigMaps have the same name.

```yaml
apiVersion: v1
kind: ConfigMap
metadata: {name: settings}
data: {mode: primary}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: settings}
data: {mode: replica}
```

Rename one of them, or remove it.",
};

fn check(scene: &LintScene<'_>) -> Vec<Fault> {
    let mut faults = Vec::new();
    for phase in &scene.phases {
        // Only what brings the fault in is stopped. A release that has it must still roll back and go.
        let brings_it_in = [Phase::INIT, Phase::UPDATE].contains(&phase.name.as_str());
        for effect in phase.effects() {
            if let Effect::Apply(objects) | Effect::RunHooks(HookSource::Jobs(objects)) = effect {
                faults.extend(among_objects(objects, brings_it_in, scene));
            }
        }
        if brings_it_in && !scene.plan.derivation.no_hooks {
            faults.extend(among_hooks(scene));
        }
    }
    faults.sort_by_key(|fault| fault.severity);
    faults
}

fn among_objects(objects: &[Object], may_stop: bool, scene: &LintScene<'_>) -> Vec<Fault> {
    let mut firsts = HashMap::default();
    let repeat = |object| {
        let first: &Object = firsts.insert(Object::id(object), object)?;
        let exists = scene.live.is_some_and(|live| live.contains(&first.id()));
        Some(fault(first, object, may_stop && !exists && first != object))
    };
    objects.iter().filter(|object| !object.has_generated_name()).filter_map(repeat).collect()
}

fn among_hooks(scene: &LintScene<'_>) -> Vec<Fault> {
    let bundle = &scene.plan.bundle;
    let ordinary: HashMap<_, _> = bundle.objects.iter().map(|object| (object.id(), object)).collect();
    let (mut firsts, mut faults) = (HashMap::<_, &Hook>::default(), Vec::new());
    for hook in bundle.hooks.iter().filter(|hook| !hook.object.has_generated_name()) {
        for event in &hook.events {
            let first = *firsts.entry((hook.object.id(), *event)).or_insert(hook);
            if !std::ptr::eq(first, hook) {
                let collides = !(first.policy.before_creation && hook.policy.before_creation);
                // Weights show that one Job is meant to follow its namesake. At a delete it is too late to find out.
                let is_sequel = first.weight != hook.weight && !event.is_delete();
                let stops = *event != HookEvent::Test && (collides || hook.object.kind().runs_once() && !is_sequel);
                faults.push(fault(&first.object, &hook.object, stops));
            }
        }
        // A stand-in that is gone before the real object comes is a way to give a hook its ServiceAccount.
        let is_stand_in = hook.events == [HookEvent::PreInstall] && hook.policy.on_success;
        if let Some(object) = ordinary.get(&hook.object.id()).filter(|_| !is_stand_in) {
            faults.push(fault(object, &hook.object, false));
        }
    }
    faults
}

fn fault(first: &Object, second: &Object, is_error: bool) -> Fault {
    let other = first.origin.as_ref().map(|origin| format!(", also at {origin}")).unwrap_or_default();
    Fault::of(second, format!("is defined twice{other}"), "rename one of them, or remove it").severity(if is_error {
        Severity::Error
    } else {
        Severity::Warning
    })
}
