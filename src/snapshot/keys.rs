//! Which data a Secret may be the password or key to: that of every pod or custom resource that reads it.

use std::rc::Rc;

use itertools::Itertools;

use super::users::Audience;
use super::volumes::keys_mounted_by;
use super::{Answer, ClusterSnapshot, Link, Read, UserIndex};
use crate::cluster::ListScope;
use crate::manifest::data::{self, DataRisk, may_hold_data};
use crate::manifest::references::Certainty;
use crate::manifest::{Fields, Kind, Object, is_password_key, needs};
use crate::release::is_hook;

/// A release's own manifests, since a volume outlives the workload that read its password.
pub trait Manifests {
    fn current(&self) -> &UserIndex;

    /// Those of every revision that is kept. They take long to read, so they are asked for only where there is data.
    fn earlier(&self) -> &UserIndex;
}

impl ClusterSnapshot {
    /// The live PVCs and custom resources whose data the Secret may open.
    pub fn opened_by(&self, secret: &Object, manifests: Option<&dyn Manifests>) -> Answer<Object> {
        let mut answer = Answer::new();
        if !may_be_a_key(secret) {
            return answer;
        }
        let around = self.data_in(secret.namespace());
        answer.not_checked.extend(around.not_checked.iter().cloned());
        let mut readers = manifests.map_or_else(Vec::new, |own| readers_in(own.current(), secret));
        if !around.found.is_empty() || !around.unknown.is_empty() {
            let (id, here) = (secret.id(), secret.namespace().map(str::to_owned));
            readers.extend(manifests.into_iter().flat_map(|own| readers_in(own.earlier(), secret)));
            readers.extend(answer.absorb(self.workloads_using(&id)));
            readers.extend(answer.absorb(self.users_among(vec![Audience::Custom(here)], &id, Certainty::Possible)));
            if let Some(releases) = self.releases(secret.namespace()).or_note(&mut answer.unknown) {
                readers.extend(readers_in(releases.users(), secret));
                if is_hook(secret) && releases.recording(&secret.manifest_id()).next().is_none() && readers.is_empty() {
                    self.add_idle_pvcs(secret, &mut answer);
                }
            }
        }
        for reader in readers.iter().filter(|reader| reader.namespace() == secret.namespace()) {
            answer.add(self.pvcs_of(reader));
            if may_hold_data(reader.group(), reader.kind_name()) {
                self.add_operators_data(reader, &mut answer);
            }
        }
        answer.found = answer.found.into_iter().unique_by(Object::id).collect();
        answer
    }

    /// The retained PVs whose PVCs are gone, and whose data the Secret may open.
    pub fn released_pvs_opened_by(&self, secret: &Object, manifests: &dyn Manifests) -> Answer<Object> {
        let mut answer = Answer::new();
        let readers = readers_in(manifests.current(), secret).into_iter().filter(|_| may_be_a_key(secret));
        for reader in readers.filter(needs::has_pvcs) {
            if matches!(self.pvcs_of(&reader), Read::Known(pvcs) if pvcs.is_empty())
                && let Some(pvs) = self.pv_index().or_note(&mut answer.unknown)
            {
                let named = keys_mounted_by(&reader).filter_map(|pvc| pvs.get(&pvc));
                let is_retained =
                    |pv: &&Object| !matches!(self.as_pv(pv), Read::Known(pv) if pv.reclaim_policy() == "Delete");
                answer.found.extend(named.flatten().filter(is_retained).cloned());
            }
        }
        answer
    }

    /// The PVCs of a namespace, and its custom resources of the kinds that are likely to be data.
    fn data_in(&self, namespace: Option<&str>) -> Rc<Answer<Object>> {
        self.data.get(self, namespace.map(str::to_owned), || {
            let mut answer = Answer::new();
            answer.add(self.pvc_index(namespace).map(|pvcs| pvcs.all.clone()));
            for kind in self
                .custom_kinds()
                .filter(|kind| kind.is_namespaced && DataRisk::is_likely_for(&kind.group, &kind.kind))
            {
                let listed = self.list(&ListScope::new(kind, namespace)).or_note(&mut answer.not_checked);
                answer.found.extend(listed.into_iter().flatten());
            }
            answer
        })
    }

    /// The resource itself if it is data, and the PVCs that its operator made. Those may have outlived it.
    fn add_operators_data(&self, resource: &Object, answer: &mut Answer<Object>) {
        let pvcs = self.pvc_index(resource.namespace()).or_note(&mut answer.unknown);
        answer.found.extend(pvcs.iter().flat_map(|pvcs| pvcs.marked_for(resource)));
        let Some(Some(live)) = self.get(&resource.id()).or_note(&mut answer.unknown) else { return };
        if pvcs.is_some_and(|pvcs| !pvcs.all.is_empty()) {
            let owned = answer.absorb(self.taken_by_deletion(&live)).into_iter();
            let owned = owned.filter(|one| one.link == Link::Owned && one.object.kind() != Kind::Secret);
            answer.found.extend(owned.map(|one| one.object));
        }
        answer.found.extend(DataRisk::of(&live).map(|_| live));
    }

    /// With no record and no reader left, a password may belong to any PVC that nothing mounts.
    fn add_idle_pvcs(&self, secret: &Object, answer: &mut Answer<Object>) {
        if !secret.at("data").as_object().into_iter().flatten().any(|(key, _)| is_password_key(key)) {
            return;
        }
        for pvc in self.pvc_index(secret.namespace()).or_note(&mut answer.unknown).iter().flat_map(|pvcs| &pvcs.all) {
            let is_bound = self.as_pvc(pvc).or_note(&mut answer.unknown).is_some_and(|pvc| pvc.pv().is_some());
            if is_bound && answer.absorb(self.workloads_using(&pvc.id())).is_empty() {
                answer.found.push(pvc.clone());
            }
        }
    }
}

/// Not a registry's login, nor what a controller such as Sealed Secrets makes again from its source.
pub fn may_be_a_key(secret: &Object) -> bool {
    let is_derived = secret.controller().is_some_and(|owner| {
        let group = owner.text("apiVersion").split('/').next().unwrap_or_default();
        data::is_extension(group) && !may_hold_data(group, owner.text("kind"))
    });
    secret.kind() == Kind::Secret
        && !secret.text("type").starts_with("kubernetes.io/docker")
        && data::annotated(secret) != Some(false)
        && !is_derived
}

/// A pod reads a Secret in known ways. A custom resource may name one in any field.
fn readers_in(index: &UserIndex, secret: &Object) -> Vec<Object> {
    let id = secret.id();
    let custom = index.users(&id, Certainty::Possible).filter(|user| user.kind() == Kind::Other);
    index.users(&id, Certainty::Definite).filter(|user| user.kind() != Kind::Other).chain(custom).cloned().collect()
}
