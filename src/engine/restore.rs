//! The requests that bring data with them.

use std::sync::Arc;

use super::options::{Options, Origin};
use super::request::Request;
use crate::manifest::{Fields, Kind, Object};
use crate::plan::{Derivation, Effect, Phase, Plan, Step, TransferKind};
use crate::release::checkpoint::OpenCheckpoint;
use crate::release::{History, Journal, ReleaseVersion, digest};
use crate::report::{Failure, Result};
use crate::source::LoadedSource;

impl Request {
    /// Returns the objects, volumes and passwords to a checkpoint. A run of it that was cut short is carried on.
    pub fn restore(open: Arc<OpenCheckpoint>, history: History, how: Derivation, mut options: Options) -> Result<Self> {
        let (checkpoint, version) = (&open.checkpoint, open.version.clone());
        if history.store.is_some_and(|store| store != version.store) {
            let (release, name) = (&history.id.name, &checkpoint.name);
            return Err(Failure::refused(format!(
                "{release} has been installed anew from another kind of source since {name}"
            ))
            .hint(format!("`run init --from-checkpoint {release}/{name}` installs its data as another release")));
        }
        let fingerprint = Self::fingerprint_of_restore(checkpoint);
        let is_same = |run: &&Journal| run.revision == history.revision() && run.fingerprint == fingerprint;
        let resumed =
            history.unfinished().filter(is_same).filter(|run| options.resume || run.has_open_transfer()).cloned();
        options.volumes.origin = Some(Origin::Restore(open));
        Self::restoring(version, fingerprint, (history, resumed), how, options)
    }

    /// What the journal of a restore of this checkpoint has.
    pub fn fingerprint_of_restore(checkpoint: &crate::release::checkpoint::Checkpoint) -> String {
        digest(format!("{} {}", checkpoint.name, checkpoint.created).as_bytes(), 32)
    }

    /// No hook runs: the data is the revision's own, so there is nothing to migrate, up or down.
    fn restoring(
        version: ReleaseVersion,
        fingerprint: String,
        (history, resumed): (History, Option<Journal>),
        how: Derivation,
        options: Options,
    ) -> Result<Self> {
        let plan = Plan::new(version.bundle()?, Derivation { no_hooks: true, ..how });
        let phase = plan.restore(&version.objects()?);
        let rolled_back_to = resumed.as_ref().and_then(|run| run.rolled_back_to).or(Some(version.revision()));
        Ok(Self { rolled_back_to, fingerprint, ..Self::new(plan, phase, version, history, options, resumed) })
    }

    /// Ends what a checkpoint, a restore, a clone or a migration has left half done, from the records alone. Once a
    /// swap `has_begun`, that is to finish its run. Before that, it is to start the workloads on their old volumes.
    pub fn recover_volumes(has_begun: bool, history: History, options: Options) -> Result<Self> {
        let (latest, how) = (history.version(None)?, Derivation::default());
        let is_open = |run: &&Journal| has_begun && run.revision == history.revision() && run.has_committed_transfer();
        match history.unfinished().filter(is_open).cloned() {
            Some(run) if run.steps.iter().any(|step| step.action() == TransferKind::Restore.action()) => {
                Self::restoring(latest, run.fingerprint.clone(), (history, Some(run)), how, options)
            }
            Some(run) => {
                let options = Options { resume: true, ..options };
                match run.rolled_back_to {
                    Some(revision) => Self::rollback(Some(revision), history, how, options),
                    None => Self::phase(&run.phase, LoadedSource::stored(latest)?, history, how, options),
                }
            }
            None => {
                let step = if has_begun { Step::transfer(TransferKind::Restore) } else { Step::start_workloads() };
                Ok(Self::repair("finish-swap", vec![step], LoadedSource::stored(latest)?, history, options))
            }
        }
    }

    /// Gives the keys of the release's Secrets the values that they have in `secrets`, in the steps and in the record.
    pub(super) fn set_secret_values(&mut self, secrets: &[Object]) {
        let (namespace, is_clone) = (self.plan.bundle.release.namespace.clone(), self.rolled_back_to.is_none());
        let revise = |manifest: &Object| {
            let is_in = |secret: &&Object| secret.namespace() == manifest.namespace().or(Some(&namespace));
            let secret = secrets.iter().filter(is_in).find(|secret| secret.name() == manifest.name())?;
            (manifest.kind() == Kind::Secret)
                .then(|| with_values(manifest, secret, is_clone))
                .filter(|it| it != manifest)
        };
        let bundle = &mut self.plan.bundle;
        let mut manifests: Vec<_> =
            bundle.objects.iter_mut().chain(bundle.hooks.iter_mut().map(|hook| &mut hook.object)).collect();
        applied_by(&mut self.phase, &mut manifests);
        let mut has_changed = false;
        for manifest in manifests {
            if let Some(revised) = revise(manifest) {
                (*manifest, has_changed) = (revised, true);
            }
        }
        if has_changed {
            self.draft = self.draft.with_objects(&|manifest| Some(Some(revise(manifest)?)));
        }
    }
}

fn applied_by<'p>(phase: &'p mut Phase, manifests: &mut Vec<&'p mut Object>) {
    let mut due: Vec<_> = phase.steps.iter_mut().collect();
    while let Some(Step { action, pre, post, .. }) = due.pop() {
        due.extend(pre.iter_mut().chain(post));
        for effect in &mut action.effects {
            if let Effect::Apply(objects) = effect {
                manifests.extend(objects);
            }
        }
    }
}

/// Only the keys that the manifest has. With `follows_copies`, a URL that holds a replaced password gets the new one.
fn with_values(manifest: &Object, secret: &Object, follows_copies: bool) -> Object {
    use base64::prelude::*;
    const DISTINCTIVE: usize = 8;
    let (mut revised, texts) = (manifest.clone(), Vec::from_iter(manifest.secret_texts()));
    let mut put = |key: &str, value: Vec<u8>| {
        revised.remove(&["stringData", key]);
        revised.set(&["data", key], BASE64_STANDARD.encode(value));
    };
    let binary = manifest.at("data").as_object().into_iter().flatten().map(|(key, _)| key.as_str());
    for key in binary.filter(|key| texts.iter().all(|(own, _)| own != key)) {
        secret.secret_value(key).into_iter().for_each(|value| put(key, value));
    }
    for (key, text) in &texts {
        let mut copy = text.clone();
        for (other, drawn) in texts.iter().filter(|(_, drawn)| follows_copies && drawn.len() >= DISTINCTIVE) {
            if let Some(value) = secret.secret_value(other) {
                copy = copy.replace(drawn, &String::from_utf8_lossy(&value));
            }
        }
        let value = secret.secret_value(key).unwrap_or(copy.into_bytes());
        if value != text.as_bytes() {
            put(key, value);
        }
    }
    revised
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::manifest::fixture;

    #[test]
    fn a_password_is_replaced_in_each_copy_of_it() {
        let secret = |body: &str| fixture(&format!("{{apiVersion: v1, kind: Secret, metadata: {{name: a}}, {body}}}"));
        let manifest = secret("stringData: {password: drawn123, url: 'pg://u:drawn123@new/db', user: u}");
        let revised = with_values(&manifest, &secret("data: {password: b2xk, other: b2xk}"), true);
        let mut texts = Vec::from_iter(revised.secret_texts());
        texts.sort();
        assert_eq!(texts, [("password", "old".into()), ("url", "pg://u:old@new/db".into()), ("user", "u".to_owned())]);
    }
}
