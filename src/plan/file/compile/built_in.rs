//! The params and targets of each built-in action.

use serde_json::Value;

use super::{Compiler, Raw, canonical, file_name};
use crate::manifest::{Kind, Object, Selector};
use crate::plan::file::credentials;
use crate::plan::file::format::Span;
use crate::plan::file::inherit::no_targets;
use crate::plan::file::params::{
    AbsenceParams, CredentialParams, ExecParams, Labels, Names, Naming, ScaleParams, TargetParams, TimeoutParams, Verb,
    VolumeParams, WaitParams,
};
use crate::plan::file::template::Strictness;
use crate::plan::{Action, Credentials, EnvFile, Exec, Hook, Query, Targets};
use crate::report::{Failure, Result};

const PODS: &[&str] = &["pods"];
const SCALABLE: &[&str] = &["deployments", "statefulsets"];
const WORKLOADS: &[&str] = &["deployments", "statefulsets", "daemonsets"];

impl Compiler<'_, '_> {
    pub(super) fn built_in(&mut self, raw: Raw<'_>, verb: Verb) -> Result<(Action, Option<Span>)> {
        let (action, naming) = match verb {
            Verb::Apply | Verb::Recreate | Verb::RunJob | Verb::Event(_) => {
                let TimeoutParams { timeout } = self.params(raw)?;
                return Ok((self.whole_file(raw, verb)?, timeout));
            }
            Verb::CreateCredentials => return Ok((Action::CreateCredentials(self.credentials(raw)?), None)),
            Verb::ProtectVolume => return self.protect_volume(raw),
            Verb::Delete => {
                let naming = self.params::<TargetParams>(raw)?.naming();
                (Action::Delete(self.required_targets(raw, &naming, &[])?), naming)
            }
            Verb::RolloutRestart => {
                let naming = self.params::<TargetParams>(raw)?.naming();
                let targets = self.required_targets(raw, &naming, WORKLOADS)?;
                let targets = self.only(raw, targets, "Deployment, StatefulSet or DaemonSet", Kind::is_workload)?;
                (Action::RolloutRestart(targets), naming)
            }
            Verb::Scale => {
                let params: ScaleParams = self.params(raw)?;
                if i32::try_from(params.replicas).is_err() {
                    let failure = Failure::input(
                        &self.at(raw, "params.replicas"),
                        "that is more replicas than Kubernetes counts",
                    );
                    return Err(failure.hint("give a smaller number"));
                }
                let scales = |kind: Kind| kind.may_scale() && kind != Kind::Other;
                let mut targets = self.required_targets(raw, &params.naming(), SCALABLE)?;
                // A custom resource may have a scale subresource, but beside a workload it is not what is meant.
                if targets.objects.iter().any(|object| scales(object.kind())) {
                    targets = self.only(raw, targets, "Deployment or StatefulSet", scales)?;
                }
                (Action::Scale { targets, replicas: params.replicas }, params.naming())
            }
            Verb::WaitReady => {
                let params: WaitParams = self.params(raw)?;
                let until = params.until.as_deref().map(str::parse).transpose();
                let until = until.map_err(|reason| {
                    Failure::input(&self.at(raw, "params.for"), reason)
                        .hint("write it as `kubectl wait --for` takes it: condition=Ready")
                })?;
                (Action::WaitReady { targets: self.targets(raw, &params.naming(), PODS)?, until }, params.naming())
            }
            Verb::WaitDeleted | Verb::RequireAbsent => {
                let params: AbsenceParams = self.params(raw)?;
                let mut targets = self.targets(raw, &params.naming(), PODS)?;
                if params.all_namespaces == Some(true) {
                    targets.queries.iter_mut().for_each(|query| query.namespace = None);
                }
                let action = if verb == Verb::WaitDeleted { Action::WaitDeleted } else { Action::RequireAbsent };
                (action(targets), params.naming())
            }
            Verb::Exec => {
                let params: ExecParams = self.params(raw)?;
                let (naming, targets) = (params.naming(), self.targets(raw, &params.naming(), PODS)?);
                let command = self.command(raw, params.command)?;
                (Action::Exec(Exec { targets, command, container: params.container }), naming)
            }
        };
        Ok((action, naming.timeout))
    }

    fn whole_file(&mut self, raw: Raw<'_>, verb: Verb) -> Result<Action> {
        if let Verb::Event(event) = verb {
            return Ok(Action::Hooks(event));
        }
        let objects = self.file(raw)?.ok_or_else(|| {
            Failure::input(&self.at(raw, "action"), format!("`{}` needs a `file`", canonical(&raw.step.action)))
                .hint("name a manifest, or a folder of them")
        })?;
        if verb == Verb::RunJob {
            self.only(raw, objects.clone().into(), "Job", Kind::runs_once)?;
            return Ok(Action::RunJob(objects));
        }
        let objects = objects.into_iter().filter(|object| Hook::recognise(object).is_none()).collect();
        Ok(if verb == Verb::Apply { Action::Apply(objects) } else { Action::Recreate(objects) })
    }

    fn credentials(&mut self, raw: Raw<'_>) -> Result<Credentials> {
        let mut params: CredentialParams = self.params(raw)?;
        if self.strictness == Strictness::Draft {
            return Ok(Credentials::default());
        }
        let env_file = params
            .env_file
            .take()
            .map(|path| self.library.folder.local(&path).map_or(EnvFile::NotStored, EnvFile::Local));
        let undefined = credentials::undefined_secrets(&self.library.named_objects().collect::<Vec<_>>());
        Ok(Credentials {
            env_file,
            ..credentials::resolve(params, undefined, self.namespace, &self.at(raw, "params"))?
        })
    }

    fn protect_volume(&mut self, raw: Raw<'_>) -> Result<(Action, Option<Span>)> {
        let VolumeParams { pvc, timeout } = self.params(raw)?;
        let is_claim = |object: &&Object| object.kind() == Kind::PersistentVolumeClaim;
        let in_file: Vec<_> = self.file(raw)?.iter().flatten().filter(is_claim).map(Object::id).collect();
        let identify = |name: &String| {
            let defined = self.library.named_objects().filter(is_claim).find(|claim| claim.name() == name);
            defined.map_or_else(|| Kind::PersistentVolumeClaim.named(self.namespace, name), Object::id)
        };
        let claims = if pvc.is_some() { Names::list(pvc).iter().map(identify).collect() } else { in_file };
        if claims.is_empty() && self.strictness == Strictness::Final {
            return Err(
                Failure::input(&self.at(raw, "action"), "`protect-volume` names no claim").hint("add `params.pvc`")
            );
        }
        Ok((Action::ProtectVolume(claims), timeout))
    }

    fn command(&self, raw: Raw<'_>, command: Names) -> Result<Vec<String>> {
        let words = match command {
            Names::One(line) => shlex::split(&line),
            Names::Many(words) => Some(words),
        };
        words.filter(|words| !words.is_empty()).ok_or_else(|| {
            Failure::input(&self.at(raw, "params.command"), "the command is empty or has an unclosed quote")
                .hint("write it as a list, such as [psql, -c, select 1]")
        })
    }

    /// `kinds` are what a selector alone selects.
    fn targets(&mut self, raw: Raw<'_>, naming: &Naming, kinds: &[&str]) -> Result<Targets> {
        let selector = naming.selector.as_ref().map(|labels| match labels {
            Labels::Text(text) => text.parse(),
            Labels::Pairs(pairs) => Selector::from_labels(&Value::from_iter(pairs.clone()))
                .map_or_else(|| Err("the selector is empty".into()), Selector::validated),
        });
        let selector = selector.transpose().map_err(|reason| {
            Failure::input(&self.at(raw, "params.selector"), reason)
                .hint("write it as kubectl's -l takes it: app=db,tier")
        })?;
        let file = self.file(raw)?;
        let mut resources = Names::list(naming.resources.clone());
        if file.is_none() && resources.is_empty() && selector.is_some() {
            resources.extend(kinds.iter().map(|kind| (*kind).to_owned()));
        }
        let query = |text: &String| {
            let resource = text.parse().map_err(|reason| {
                Failure::input(&self.at(raw, "params.resources"), reason).hint("write each as KIND or KIND/NAME")
            })?;
            let namespace = Some(naming.namespace.as_deref().unwrap_or(self.namespace).to_owned());
            Ok(Query { resource, selector: selector.clone(), namespace })
        };
        let is_selected = |object: &Object| selector.as_ref().is_none_or(|selector| selector.matches(object));
        let objects = file.into_iter().flatten().filter(is_selected).collect();
        Ok(Targets { objects, queries: resources.iter().map(query).collect::<Result<_>>()? })
    }

    fn required_targets(&mut self, raw: Raw<'_>, naming: &Naming, kinds: &[&str]) -> Result<Targets> {
        let targets = self.targets(raw, naming, kinds)?;
        if targets.is_empty() && file_name(raw.step).is_none() {
            return Err(no_targets(&canonical(&raw.step.action), &self.at(raw, "action")));
        }
        Ok(targets)
    }

    /// Keeps those of a file's objects that the action can act on. It is a fault if that leaves none.
    fn only(&self, raw: Raw<'_>, mut targets: Targets, wanted: &str, fits: impl Fn(Kind) -> bool) -> Result<Targets> {
        let had_objects = !targets.objects.is_empty();
        targets.objects.retain(|object| fits(object.kind()));
        if had_objects && targets.is_empty() && self.strictness == Strictness::Final {
            let file = file_name(raw.step).unwrap_or_default();
            return Err(Failure::input(&self.at(raw, "file"), format!("`{file}` holds no {wanted}"))
                .hint("name a file that holds one"));
        }
        Ok(targets)
    }
}
