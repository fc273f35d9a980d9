//! The keys that act on the object that is selected in a release's tree.

use super::action::SessionAction;
use super::dialog::{Dialog, Pick};
use super::field::{Field, FieldTopic};
use super::handover::Handover;
use super::log::LogScope;
use super::page::{ReleasePage, Tab};
use super::state::{SessionCommand, SessionState};
use crate::doctor::checkup::live::Node;
use crate::manifest::{Fields, Kind, Object};

#[derive(Clone, Copy)]
pub enum ObjectKey {
    Yaml,
    MergedLog,
    Describe,
    Exec,
    Forward,
    DeletePod,
    Scale,
}

impl ObjectKey {
    pub fn of(letter: char) -> Option<Self> {
        Some(match letter {
            'y' => Self::Yaml,
            'l' => Self::MergedLog,
            'd' => Self::Describe,
            'e' => Self::Exec,
            'F' => Self::Forward,
            'D' => Self::DeletePod,
            'S' => Self::Scale,
            _ => return None,
        })
    }
}

impl ReleasePage {
    /// The selected node, and then each one above it, with their paths.
    pub fn lineage(&self) -> Vec<(String, &Node)> {
        let branches = self.branches();
        let Some(selected) = branches.get(self.cursor()) else { return Vec::new() };
        let is_above =
            |path: &str| selected.path.strip_prefix(path).is_some_and(|rest| rest.is_empty() || rest.starts_with(' '));
        branches.iter().rev().filter(|one| is_above(&one.path)).map(|one| (one.path.clone(), one.node)).collect()
    }

    /// For a container it is the pod.
    pub fn object(&self) -> Option<&Object> {
        self.lineage().into_iter().find_map(|(_, node)| node.live.as_ref())
    }

    /// A key must not act on something that is out of sight.
    pub fn shows_selection(&self) -> bool {
        self.shows_log() && self.log.merged.is_none()
    }

    /// The workload of the selection, or else its pod.
    fn log_scope(&self) -> Option<LogScope> {
        let mut above = self.lineage();
        above.retain(|(_, node)| node.container.is_none() && node.all().any(|below| below.container.is_some()));
        let is_pod = |node: &Node| node.live.as_ref().is_some_and(|live| live.kind() == Kind::Pod);
        above.into_iter().min_by_key(|(_, node)| is_pod(node)).map(|(path, _)| LogScope::Branch(path))
    }

    /// What has a controller would get its old count back at once, so that controller is what to scale.
    pub fn scalable(&self) -> Option<&Object> {
        let has_count = |live: &&Object| live.kind().may_scale() && live.int("spec.replicas").is_some();
        let above = self.lineage().into_iter().filter_map(|(_, node)| node.live.as_ref());
        above.filter(has_count).find(|live| live.controller().is_none())
    }

    fn replicas_field(&self, workload: &Object) -> Field {
        let scales_it = |live: &&Object| {
            let target = live.at("spec.scaleTargetRef");
            target.text("name") == workload.name() && target.filled("kind").is_none_or(|it| it == workload.kind_name())
        };
        let scaler = self.assessment.tree.iter().filter_map(|node| node.live.as_ref()).find(scales_it);
        let mut remark = format!("It is set to {}.", workload.int("spec.replicas").unwrap_or_default());
        if let Some(scaler) = scaler {
            remark += &format!(" {} may change it again.", scaler.id().short());
        }
        Field::new(FieldTopic::Replicas(workload.clone()), "", remark)
    }
}

impl SessionState {
    pub(super) fn press_on_object(&mut self, key: ObjectKey) -> Option<SessionCommand> {
        self.act_on_object(key).unwrap_or_else(|reason| {
            self.notice = Some(reason.to_owned());
            None
        })
    }

    /// The error says why the key does not apply.
    fn act_on_object(&mut self, key: ObjectKey) -> Result<Option<SessionCommand>, &'static str> {
        let (style, Some(page)) = (self.style, self.page.as_mut()) else { return Ok(None) };
        let selected = match page.shows_selection() {
            true => page.object().cloned().ok_or("there is no live object to do that with"),
            false => Err("that key needs an object; select one on the Overview tab"),
        };
        let field = match key {
            ObjectKey::Yaml => {
                match page.tab {
                    Tab::Yaml => page.turn_to(Tab::Overview, style),
                    _ => page.show_yaml(selected?.id(), style),
                }
                return Ok(None);
            }
            ObjectKey::MergedLog => {
                let scope = match page.log.scope() {
                    Some(LogScope::Branch(_)) => None,
                    _ => Some(page.log_scope().ok_or("it has no pods; L shows the log of the whole release")?),
                };
                page.show_log(scope, style);
                return Ok(None);
            }
            ObjectKey::Describe => return Ok(self.pick(Pick::HandOver(Handover::Describe(selected?.id())))),
            ObjectKey::DeletePod => {
                let pod = Some(selected?).filter(|live| live.kind() == Kind::Pod).ok_or("select a pod to delete")?;
                return Ok(self.pick(Pick::Do(SessionAction::DeletePod(pod))));
            }
            ObjectKey::Exec => {
                selected?;
                let running = page.container().filter(|container| container.is_running);
                let container = running.ok_or("select a container that is running")?.source.clone();
                Field::new(FieldTopic::Command(container), "sh", "A program in the container, and its arguments.")
            }
            ObjectKey::Forward => {
                let target = Some(selected?).filter(|live| live.kind() == Kind::Service || live.kind().has_pods());
                Field::for_ports(&target.ok_or("select a Service, a workload or a pod to forward to")?)
            }
            ObjectKey::Scale => {
                selected?;
                page.replicas_field(page.scalable().ok_or("it has no replicas that can be set here")?)
            }
        };
        self.dialog = Some(Dialog::Field(field));
        Ok(None)
    }
}
