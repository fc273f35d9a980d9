//! A line that the user types, and what it then asks for.

use super::action::SessionAction;
use super::dialog::Pick;
use super::handover::Handover;
use super::log::name_of;
use crate::health::ContainerRef;
use crate::manifest::{Fields, Object};

/// Only root may listen on a lower port.
const FIRST_OPEN_PORT: i64 = 1024;

pub enum FieldTopic {
    ReportFile,
    Command(ContainerRef),
    Ports(Object),
    Replicas(Object),
}

pub struct Field {
    pub topic: FieldTopic,
    pub text: String,
    /// Beneath the text: how to fill it in, or what is wrong with it.
    pub remark: String,
}

impl Field {
    pub fn new(topic: FieldTopic, text: impl Into<String>, remark: impl Into<String>) -> Self {
        Self { topic, text: text.into(), remark: remark.into() }
    }

    /// It offers the first TCP port that the Service or the containers declare.
    pub fn for_ports(target: &Object) -> Self {
        let declared = target.items("spec.ports").iter().chain(target.containers().flat_map(|one| one.items("ports")));
        let over_tcp = declared.filter(|port| port.filled("protocol").is_none_or(|protocol| protocol == "TCP"));
        let numbers: Vec<_> = over_tcp.filter_map(|port| port.int("port").or(port.int("containerPort"))).collect();
        let offered = match numbers.first() {
            Some(port @ ..FIRST_OPEN_PORT) => format!("{}:{port}", port + 8000),
            Some(port) => port.to_string(),
            None => String::new(),
        };
        let listed = if numbers.is_empty() { "none".to_owned() } else { crate::report::abridge(&numbers, 6) };
        Self::new(FieldTopic::Ports(target.clone()), offered, format!("PORT or LOCAL:PORT. It declares {listed}."))
    }

    pub fn title(&self) -> String {
        match &self.topic {
            FieldTopic::ReportFile => "Save a report as".to_owned(),
            FieldTopic::Command(container) => format!("Run in {}", name_of(container)),
            FieldTopic::Ports(target) => format!("Forward to {}", target.id().short()),
            FieldTopic::Replicas(workload) => format!("Scale {} to", workload.id().short()),
        }
    }

    /// What Enter does.
    pub fn verb(&self) -> &'static str {
        match self.topic {
            FieldTopic::ReportFile => "save",
            FieldTopic::Command(_) => "run",
            FieldTopic::Ports(_) => "forward",
            FieldTopic::Replicas(_) => "preview",
        }
    }

    /// The error says what to type.
    pub fn accepted(&self) -> Result<Pick, &'static str> {
        let text = self.text.trim();
        match &self.topic {
            FieldTopic::ReportFile if text.is_empty() => Err("Type the name of a file."),
            FieldTopic::ReportFile => Ok(Pick::Do(SessionAction::Report(text.to_owned()))),
            FieldTopic::Command(container) => {
                let command = shlex::split(text).filter(|words| !words.is_empty());
                let command = command.ok_or("Type a program and its arguments, and close each quote.")?;
                Ok(Pick::HandOver(Handover::Exec { container: container.clone(), command }))
            }
            FieldTopic::Ports(target) => {
                let ports: Vec<_> = text.split_whitespace().map(str::to_owned).collect();
                if ports.is_empty() || !ports.iter().all(|pair| is_port_pair(pair)) {
                    return Err("Type PORT or LOCAL:PORT, with numbers from 1 to 65535.");
                }
                Ok(Pick::HandOver(Handover::Forward { target: target.id(), ports }))
            }
            FieldTopic::Replicas(workload) => {
                let replicas = text.parse().ok().filter(|count| i32::try_from(*count).is_ok());
                let replicas: u32 = replicas.ok_or("Type a number of replicas, such as 0 or 3.")?;
                Ok(Pick::Do(SessionAction::Scale { workload: workload.clone(), replicas }))
            }
        }
    }
}

/// With nothing before the colon, kubectl chooses the local port.
fn is_port_pair(text: &str) -> bool {
    let is_port = |text: &str| text.parse::<std::num::NonZeroU16>().is_ok();
    let (local, remote) = text.split_once(':').unwrap_or(("", text));
    (local.is_empty() || is_port(local)) && is_port(remote)
}
