//! A plan's phases, as a tree.

use serde::Serialize;

use super::style::{Style, clean};
use crate::plan::Parameter;
use crate::plan::{Effect, Hook, HookSource, Intent, Phase, Plan, Step, StepId};
use crate::report::short_duration;

/// Steps with more objects than this give only their number.
const MAX_OBJECTS: usize = 12;

#[derive(Debug, Serialize)]
pub struct PhaseView {
    name: String,
    description: Option<String>,
    args: Vec<ArgumentView>,
    intent: Intent,
    remarks: Vec<String>,
    steps: Vec<StepView>,
}

#[derive(Debug, Serialize)]
struct ArgumentView {
    #[serde(flatten)]
    parameter: Parameter,
    required: bool,
    /// Left out for a secret one.
    default: Option<serde_json::Value>,
}

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
struct StepView {
    id: StepId,
    action: String,
    title: String,
    /// As `Kind/name`, or as the plan's `resources` name them. Hooks are in the order they run.
    objects: Vec<String>,
    /// In seconds.
    delay: f64,
    skip_if_exists: bool,
    pre: Vec<StepView>,
    post: Vec<StepView>,
    on_failure: Vec<StepView>,
    /// Its `when` is false with these values.
    skipped: bool,
    retries: u32,
    confirm: Option<String>,
    #[serde(skip)]
    name: Option<String>,
    #[serde(skip)]
    subject: String,
    #[serde(skip)]
    hook_details: Vec<String>,
}

impl PhaseView {
    pub fn of(plan: &Plan, phase: &Phase) -> Self {
        let steps = phase.steps.iter().map(|step| StepView::of(plan, step)).collect();
        let argument = |one: &Parameter| ArgumentView {
            required: one.default.is_none(),
            default: one.default.clone().filter(|_| !one.is_secret),
            parameter: one.clone(),
        };
        let (description, args) = (phase.description.clone(), phase.parameters.iter().map(argument).collect());
        Self {
            name: phase.name.clone(),
            description,
            args,
            intent: phase.intent,
            remarks: phase.remarks.clone(),
            steps,
        }
    }
}

impl StepView {
    fn of(plan: &Plan, step: &Step) -> Self {
        // A step that deletes in order to create again is shown by what it creates.
        let (hooks, targets) = match step.action.effects.last() {
            Some(Effect::RunHooks(HookSource::Jobs(objects))) => (Vec::new(), objects.clone().into()),
            Some(Effect::RunHooks(hooks)) => (hooks.in_run_order(&plan.bundle), Default::default()),
            Some(Effect::Delete(deletion)) => (Vec::new(), deletion.foreseen(&plan.bundle)),
            Some(Effect::Wait(wait)) => (Vec::new(), wait.all_targets()),
            other => (Vec::new(), other.and_then(Effect::targets).unwrap_or_default()),
        };
        let objects =
            hooks.iter().map(|hook| &hook.object).chain(&targets.objects).map(|object| object.id().to_string());
        let detail = |hook: &Hook| format!("weight {}, {}", hook.weight, hook.policy.names().join(", "));
        let nested = |steps: &[Step]| steps.iter().map(|step| Self::of(plan, step)).collect();
        Self {
            id: step.id.clone(),
            subject: step.subject.clone(),
            action: step.action.name().to_owned(),
            title: step.title(),
            objects: objects.chain(targets.queries.iter().map(ToString::to_string)).collect(),
            delay: step.delay.as_secs_f64(),
            skip_if_exists: step.skip_if_exists,
            pre: nested(&step.pre),
            post: nested(&step.post),
            on_failure: nested(&step.on_failure),
            skipped: step.is_ruled_out,
            retries: step.retries,
            confirm: step.confirm.clone(),
            name: step.name.clone(),
            hook_details: hooks.iter().map(detail).collect(),
        }
    }

    /// `label` is its number, or for a nested step "pre:" or "post:".
    fn draw(&self, label: &str, indent: &str, style: Style, lines: &mut Vec<String>) {
        let deeper = format!("{indent}    ");
        self.pre.iter().for_each(|pre| pre.draw("pre:", &deeper, style, lines));
        let delay = (self.delay > 0.0)
            .then(|| format!("after {}", short_duration(std::time::Duration::from_secs_f64(self.delay))));
        let options = [
            self.name.as_deref().map(|name| format!("\"{}\"", clean(name))),
            delay,
            self.skip_if_exists.then(|| "unless it exists".to_owned()),
            self.skipped.then(|| "skipped, as its `when` is false".to_owned()),
            (self.retries > 0).then(|| format!("up to {} times", u64::from(self.retries) + 1)),
            self.confirm.as_ref().map(|_| "asks first".to_owned()),
        ];
        let options: Vec<_> = options.into_iter().flatten().collect();
        let line = format!(
            "{indent}{} {}{}  {}",
            style.dim(label),
            style.accent(&self.action),
            clean(format!(" {}", self.subject).trim_end()),
            style.dim(&options.join(", "))
        );
        lines.push(line.trim_end().to_owned());
        let is_named = |object: &String| self.subject.to_lowercase().contains(&object.to_lowercase());
        if !self.hook_details.is_empty() {
            let rows: Vec<_> = self
                .objects
                .iter()
                .zip(&self.hook_details)
                .map(|(object, detail)| vec![clean(object), style.dim(detail)])
                .collect();
            lines.extend(super::table::columns(&rows, 2).iter().map(|row| format!("{deeper}  {row}")));
        } else if self.objects.len() <= MAX_OBJECTS && !self.objects.iter().all(is_named) {
            lines.extend(self.objects.iter().map(|object| format!("{deeper}  {}", style.dim(object))));
        }
        let label = if self.action == Step::RUN_PHASE { "-" } else { "post:" };
        self.post.iter().for_each(|post| post.draw(label, &deeper, style, lines));
        self.on_failure.iter().for_each(|step| step.draw("on failure:", &deeper, style, lines));
    }
}

pub fn phases(plan: &Plan, phases: &[PhaseView], style: Style) -> Vec<String> {
    let bundle = &plan.bundle;
    let mut lines = vec![format!(
        "{} in the namespace {}, from {}",
        style.bold(&bundle.release.name),
        bundle.release.namespace,
        clean(&bundle.source.to_string())
    )];
    for phase in phases {
        let description =
            phase.description.as_deref().map(|text| format!("  {}", clean(text.trim()))).unwrap_or_default();
        lines.extend([String::new(), format!("{}{description}", style.bold(&phase.name))]);
        let row = |ArgumentView { parameter, required, default }: &ArgumentView| {
            let need = default.as_ref().map_or_else(
                || (if *required { "required" } else { "optional" }).to_owned(),
                |default| format!("default {default}"),
            );
            let (secret, what) = (
                if parameter.is_secret { ", secret" } else { "" },
                parameter.description.as_deref().unwrap_or_default(),
            );
            vec![
                clean(&format!("  --arg {}=VALUE", parameter.name)),
                clean(what.trim()),
                style.dim(&clean(&format!("({need}{secret})"))),
            ]
        };
        lines.extend(super::table::columns(&phase.args.iter().map(row).collect::<Vec<_>>(), 2));
        for (step, number) in phase.steps.iter().zip(1..) {
            step.draw(&format!("{number}."), "  ", style, &mut lines);
        }
        lines.extend(phase.remarks.iter().map(|remark| format!("  {} {}", style.accent("note:"), clean(remark))));
    }
    lines
}
