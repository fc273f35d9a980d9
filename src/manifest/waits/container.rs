//! A container as its programs see it: its variables, its mounted scripts and its command line.

use serde_json::Value;

use super::shell::{ScriptContext, ScriptReader, ShellCommand};
use super::{Firmness, Index};
use crate::manifest::{Fields, Kind, Object};

/// Images whose entrypoint is a known program, by a part of their name.
const ENTRYPOINTS: [(&str, &str); 4] =
    [("k8s-wait-for", "wait_for.sh"), ("kubectl", "kubectl"), ("dockerize", "dockerize"), ("wait4x", "wait4x")];

pub struct PodContainer<'a> {
    pub owner: &'a Object,
    pub index: &'a Index<'a>,
    spec: &'a Value,
    is_init: bool,
}

impl<'a> PodContainer<'a> {
    pub fn all_of(owner: &'a Object, index: &'a Index<'a>) -> impl Iterator<Item = Self> {
        let inits = owner.pod_template().map_or(0, |pod| pod.items("spec.initContainers").len());
        owner.containers().enumerate().map(move |(place, spec)| Self { owner, index, spec, is_init: place < inits })
    }

    pub fn namespace(&self) -> &'a str {
        self.owner.namespace().unwrap_or_default()
    }

    /// Whether the pod is held up while this container waits. With no probe, one that has started is ready.
    pub fn hold(&self) -> Firmness {
        let runs_to_an_end = match self.is_init {
            true => self.spec.text("restartPolicy") != "Always",
            false => !is_long_running(self.owner),
        };
        let is_probed = ["readinessProbe", "startupProbe"].iter().any(|probe| self.spec[probe].is_object());
        match (runs_to_an_end, is_probed) {
            (true, _) => Firmness::Certain,
            (false, true) => Firmness::Likely,
            (false, false) => Firmness::Never,
        }
    }

    pub fn commands(&self, shell: &mut ScriptReader) -> Vec<ShellCommand> {
        let (command, arguments) = (self.spec.texts("command"), self.spec.texts("args"));
        let image = self.spec.text("image").rsplit('/').next().unwrap_or_default();
        let entrypoint = ENTRYPOINTS.iter().find(|(name, _)| command.is_empty() && image.contains(name));
        let words = entrypoint.map(|(_, program)| *program).into_iter().chain(command).chain(arguments);
        shell.commands(&words.map(|word| self.substitute(word)).collect::<Vec<_>>(), self)
    }

    /// Fills in `$(NAME)`, as the kubelet does in commands and variables.
    pub fn substitute(&self, text: &str) -> String {
        let mut pieces = text.split("$(");
        let mut filled = pieces.next().unwrap_or_default().to_owned();
        for piece in pieces {
            match piece.split_once(')').and_then(|(name, rest)| Some([self.variable(name)?, rest])) {
                Some(parts) => filled.extend(parts),
                None => filled.extend(["$(", piece]),
            }
        }
        filled
    }

    fn config(&self, map: &str, key: &str) -> Option<&'a str> {
        self.index.get(&Kind::ConfigMap.named(self.namespace(), map))?.at("data")[key].as_str()
    }

    /// The file at `path` in a volume, or a projected source, that holds a ConfigMap.
    fn mapped(&self, source: &Value, path: &str) -> Option<&'a str> {
        let key = match source.items("configMap.items") {
            [] => path,
            items => items.iter().find(|item| item.text("path") == path)?.text("key"),
        };
        self.config(source.filled("configMap.name")?, key)
    }
}

impl ScriptContext for PodContainer<'_> {
    fn variable(&self, name: &str) -> Option<&str> {
        let Some(variable) = self.spec.items("env").iter().rfind(|variable| variable.text("name") == name) else {
            return self.spec.items("envFrom").iter().rev().find_map(|source| {
                self.config(source.filled("configMapRef.name")?, name.strip_prefix(source.text("prefix"))?)
            });
        };
        let (source, reference) = (&variable["valueFrom"], variable.at("valueFrom.configMapKeyRef"));
        Some(match source {
            Value::Null => variable.text("value"),
            _ if source.text("fieldRef.fieldPath") == "metadata.namespace" => self.namespace(),
            _ => self.config(reference.text("name"), reference.text("key")).unwrap_or("$"),
        })
    }

    fn file(&self, path: &str) -> Option<&str> {
        let absolute = match path.strip_prefix('/') {
            Some(_) => path.to_owned(),
            None => format!("{}/{}", self.spec.text("workingDir").trim_end_matches('/'), path.trim_start_matches("./")),
        };
        let volumes = self.owner.pod_template()?.items("spec.volumes");
        self.spec.items("volumeMounts").iter().find_map(|mount| {
            let below = absolute.strip_prefix(mount.text("mountPath").trim_end_matches('/'))?;
            let inside = if below.is_empty() { mount.filled("subPath")? } else { below.strip_prefix('/')? };
            let volume = volumes.iter().find(|volume| volume.text("name") == mount.text("name"))?;
            [volume].into_iter().chain(volume.items("projected.sources")).find_map(|source| self.mapped(source, inside))
        })
    }
}

/// Whether the object's pods are meant to serve, and not to finish.
pub fn is_long_running(object: &Object) -> bool {
    match object.kind() {
        Kind::Job | Kind::CronJob => false,
        Kind::Pod => matches!(object.text("spec.restartPolicy"), "" | "Always"),
        _ => true,
    }
}
