//! Draws phases: the order of their steps and hooks, and who waits for whom.

use std::collections::{HashMap, HashSet, VecDeque};

use super::{Effect, Hook, HookSource, Phase, Plan};
use crate::manifest::waits::{Firmness, Via, WaitGraph};
use crate::manifest::{Object, ObjectId};

/// A Mermaid flowchart, with a box for each phase.
pub fn mermaid(plan: &Plan, phases: &[&Phase]) -> String {
    let mut lines = vec!["flowchart TD".to_owned()];
    for drawing in drawings(plan, phases) {
        let id = &drawing.prefix;
        lines.push(format!("  subgraph {id} [\"{}\"]", mermaid_text(&drawing.title)));
        for (index, (shape, label)) in drawing.nodes.iter().enumerate() {
            let (open, close) = if *shape == Shape::Step { ("[", "]") } else { ("([", "])") };
            lines.push(format!("    {id}n{index}{open}\"{}\"{close}", mermaid_text(label)));
        }
        for (from, link, to) in &drawing.links {
            let arrow = match link {
                Arrow::Then => "-->".to_owned(),
                Arrow::Starts => "---".to_owned(),
                Arrow::Waits(via) => format!("-. \"{}\" .->", verb(*via)),
            };
            lines.push(format!("    {id}n{from} {arrow} {id}n{to}"));
        }
        lines.push("  end".to_owned());
    }
    lines.join("\n") + "\n"
}

/// A Graphviz digraph, with a cluster for each phase.
pub fn dot(plan: &Plan, phases: &[&Phase]) -> String {
    let mut lines = vec!["digraph lifecycle {".to_owned(), "  node [shape=box];".to_owned()];
    for drawing in drawings(plan, phases) {
        let id = &drawing.prefix;
        lines.push(format!("  subgraph cluster_{id} {{"));
        lines.push(format!("    label=\"{}\";", dot_text(&drawing.title)));
        for (index, (shape, label)) in drawing.nodes.iter().enumerate() {
            let style = if *shape == Shape::Step { "" } else { ", style=rounded" };
            lines.push(format!("    {id}n{index} [label=\"{}\"{style}];", dot_text(label)));
        }
        for (from, link, to) in &drawing.links {
            let style = match link {
                Arrow::Then => String::new(),
                Arrow::Starts => " [arrowhead=none]".to_owned(),
                Arrow::Waits(via) => format!(" [style=dashed, constraint=false, label=\"{}\"]", verb(*via)),
            };
            lines.push(format!("    {id}n{from} -> {id}n{to}{style};"));
        }
        lines.push("  }".to_owned());
    }
    lines.join("\n") + "\n}\n"
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Shape {
    Step,
    Object,
}

#[derive(Clone, Copy)]
enum Arrow {
    Then,
    /// From a step to an object that it applies.
    Starts,
    Waits(Via),
}

/// One phase. Nodes are named by number, so users' text only ever appears in labels.
#[derive(Default)]
struct Drawing {
    prefix: String,
    title: String,
    nodes: Vec<(Shape, String)>,
    links: Vec<(usize, Arrow, usize)>,
    /// The last node in the running order.
    last: Option<usize>,
    drawn: HashMap<ObjectId, usize>,
    /// The step that applies each object.
    applied: HashMap<ObjectId, usize>,
}

fn drawings(plan: &Plan, phases: &[&Phase]) -> Vec<Drawing> {
    let bundle = &plan.bundle;
    let runs = phases.iter().flat_map(|phase| phase.effects());
    let custom = runs.filter(|effect| matches!(effect, Effect::RunHooks(HookSource::Custom { .. })));
    let graph = WaitGraph::of(bundle.all_objects().chain(&bundle.crds).chain(custom.flat_map(Effect::manifests)));
    let draw = |(index, phase): (usize, &&Phase)| {
        let mut drawing = Drawing { prefix: format!("p{index}"), title: phase.name.clone(), ..Drawing::default() };
        let started = drawing.add_steps(phase, plan);
        drawing.add_waits(started, &graph);
        drawing
    };
    phases.iter().enumerate().map(draw).collect()
}

impl Drawing {
    /// Gives the objects that the phase starts, in order.
    fn add_steps(&mut self, phase: &Phase, plan: &Plan) -> Vec<ObjectId> {
        let mut started = Vec::new();
        for step in phase.in_order() {
            let node = self.add_next(Shape::Step, step.title());
            for effect in &step.action.effects {
                match effect {
                    Effect::Apply(objects) | Effect::RunHooks(HookSource::Jobs(objects)) => {
                        self.applied.extend(objects.iter().map(|object| (object.id(), node)));
                        started.extend(objects.iter().filter(|object| object.kind().has_pods()).map(Object::id));
                    }
                    Effect::RunHooks(hooks) => started.extend(self.add_hooks(&hooks.in_run_order(&plan.bundle))),
                    _ => {}
                }
            }
        }
        started
    }

    fn add_hooks(&mut self, hooks: &[Hook]) -> Vec<ObjectId> {
        let add = |hook: &Hook| {
            let id = hook.object.id();
            let label = if hook.weight == 0 { id.to_string() } else { format!("{id} (weight {})", hook.weight) };
            let node = self.add_next(Shape::Object, label);
            self.drawn.insert(id.clone(), node);
            id
        };
        hooks.iter().map(add).collect()
    }

    /// Ordinary objects are drawn only where they take part in a wait, and references only where they lead to a hook.
    fn add_waits(&mut self, started: Vec<ObjectId>, graph: &WaitGraph) {
        let hooks: HashSet<_> = self.drawn.keys().cloned().collect();
        let mut seen = HashSet::new();
        let mut queue = VecDeque::from(started);
        while let Some(id) = queue.pop_front() {
            if !seen.insert(id.clone()) {
                continue;
            }
            for wait in graph.waits_of(&id).iter().filter(|wait| wait.hold != Firmness::Never) {
                for target in wait.targets.iter().filter(|target| graph.versions_of(target) > 0) {
                    if wait.via != Via::Reference || hooks.contains(target) {
                        let link = (self.node_of(&id), Arrow::Waits(wait.via), self.node_of(target));
                        self.links.push(link);
                        queue.push_back(target.clone());
                    }
                }
            }
        }
    }

    fn add_next(&mut self, shape: Shape, label: String) -> usize {
        let node = self.nodes.len();
        self.nodes.push((shape, label));
        self.links.extend(self.last.replace(node).map(|last| (last, Arrow::Then, node)));
        node
    }

    fn node_of(&mut self, id: &ObjectId) -> usize {
        *self.drawn.entry(id.clone()).or_insert_with(|| {
            let node = self.nodes.len();
            self.nodes.push((Shape::Object, id.to_string()));
            self.links.extend(self.applied.get(id).map(|step| (*step, Arrow::Starts, node)));
            node
        })
    }
}

fn verb(via: Via) -> &'static str {
    match via {
        Via::Reference => "needs",
        Via::Selector => "selects",
        _ => "waits for",
    }
}

/// Mermaid reads HTML and Markdown in labels, so all but plain characters become entities.
pub fn mermaid_text(text: &str) -> String {
    let escape = |c: char| match c {
        _ if c.is_alphanumeric() || " -./,()=".contains(c) => c.to_string(),
        _ if c.is_control() => " ".to_owned(),
        _ => format!("#{};", u32::from(c)),
    };
    text.chars().map(escape).collect()
}

pub fn dot_text(text: &str) -> String {
    text.replace('\\', "\\\\").replace('"', "\\\"").replace('&', "&amp;").replace(char::is_control, " ")
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::plan::{Bundle, Derivation, Step};

    fn plan() -> Plan {
        let text = "
{apiVersion: apps/v1, kind: Deployment, metadata: {name: api, annotations: {kubectl-lifecycle.dev/waits-for: Job/db}}}
---
{apiVersion: batch/v1, kind: Job, metadata: {name: db, annotations: {helm.sh/hook: post-install, helm.sh/hook-weight: '2'}}}";
        Plan::new(Bundle::fixture(text), Derivation::default())
    }

    #[test]
    fn draws_the_order_and_the_waits() {
        let plan = plan();
        let expected = r#"flowchart TD
  subgraph p0 ["init"]
    p0n0["apply deployment/api"]
    p0n1["post-install 1 hook"]
    p0n2(["Job/db (weight 2)"])
    p0n3["wait-ready deployment/api"]
    p0n4(["Deployment/api"])
    p0n0 --> p0n1
    p0n1 --> p0n2
    p0n2 --> p0n3
    p0n0 --- p0n4
    p0n4 -. "waits for" .-> p0n2
  end
"#;
        assert_eq!(mermaid(&plan, &[&plan.phases["init"]]), expected);
        assert!(dot(&plan, &[&plan.phases["init"]]).contains("p0n4 -> p0n2 [style=dashed"));
    }

    #[test]
    fn users_text_stays_inside_its_label() {
        let phase = Phase::new("a\"]\nend <b>\\", vec![Step::prune()]);
        assert!(mermaid(&plan(), &[&phase]).contains(r#"["a#34;#93; end #60;b#62;#92;"]"#));
        assert!(dot(&plan(), &[&phase]).contains(r#"label="a\"] end <b>\\";"#));
    }
}
