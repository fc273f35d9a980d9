//! Generates clusters. What each object is to its user is noted as it is made, and never worked out again.

use std::collections::HashSet;

use proptest::prelude::RngExt;
use proptest::test_runner::{RngAlgorithm, TestRng};
use serde_json::json;

use crate::guard::testing::*;
use crate::manifest::{Object, ObjectId, keys};
use crate::release::StatusCode;

/// A database reads it only at its first start.
pub const PASSWORD: &str = "POSTGRES_PASSWORD";

pub struct Dice(TestRng);

#[derive(Default)]
pub struct World {
    pub objects: Vec<Object>,
    /// What the release's record has.
    pub recorded: Vec<Object>,
    /// The hooks that another installed release records too.
    pub shared_hooks: Vec<Object>,
    /// The hook Jobs that have not ended.
    pub running_hooks: HashSet<ObjectId>,
    pub data: HashSet<ObjectId>,
    /// A Secret, and a PVC that only it opens.
    pub passwords: Vec<(ObjectId, ObjectId)>,
    /// An object, and a workload or pod that breaks without it.
    pub needs: Vec<(ObjectId, ObjectId)>,
    /// A terminating PVC, and the workload whose pod holds it back.
    pub lingering: Vec<(ObjectId, ObjectId)>,
    /// Another release's, marked keep, or a record.
    pub untouchable: HashSet<ObjectId>,
    /// Made by someone by hand.
    pub strangers: HashSet<ObjectId>,
    pub protected: HashSet<ObjectId>,
    /// The PVCs that are gone, while a protected PV holds their data.
    pub detached: Vec<Object>,
}

impl Dice {
    pub fn new(seed: u64) -> Self {
        Self(TestRng::from_seed(RngAlgorithm::ChaCha, &seed.to_le_bytes().repeat(4)))
    }

    pub fn one_in(&mut self, sides: usize) -> bool {
        self.below(sides) == 0
    }

    pub fn below(&mut self, sides: usize) -> usize {
        self.0.random_range(0..sides)
    }

    pub fn pick<T: Clone>(&mut self, items: &[T]) -> T {
        items[self.below(items.len())].clone()
    }
}

impl World {
    pub fn generate(dice: &mut Dice) -> Self {
        let mut world = Self::default();
        let namespace = object("Namespace", "ns");
        world.data.insert(namespace.id());
        world.objects.push(if dice.one_in(2) { namespace.ours() } else { namespace });
        for index in 0..=dice.below(4) {
            let add = dice.pick(&[
                Self::database as fn(&mut Self, &mut Dice, &str),
                Self::owner_chain,
                Self::mounted_pvc,
                Self::custom_data,
                Self::hooks,
                Self::definition,
                Self::bystanders,
            ]);
            add(&mut world, dice, &format!("n{index}"));
        }
        world
    }

    pub fn trial(&self) -> Trial {
        let other = release("other", self.shared_hooks.clone(), StatusCode::Deployed);
        live(&self.objects).recording(&self.recorded, StatusCode::Deployed).beside(other)
    }

    pub fn get(&self, id: &ObjectId) -> Option<&Object> {
        self.objects.iter().find(|object| object.id() == *id)
    }

    /// Adds an object of the release, which now and then is marked keep or has been taken over.
    fn record(&mut self, dice: &mut Dice, object: Object) -> Object {
        let fate = dice.below(14);
        let object = if fate == 0 { object.kept() } else { object };
        self.untouchable.extend((fate < 2).then(|| object.id()));
        self.recorded.push(object.clone());
        self.add(if fate == 1 { object.of_release("other") } else { object.ours() })
    }

    fn add(&mut self, object: Object) -> Object {
        self.objects.push(object.clone());
        object
    }

    fn add_data(&mut self, dice: &mut Dice, object: Object) -> Object {
        self.data.insert(object.id());
        let is_protected = object.kind_name() == "PersistentVolumeClaim" && dice.one_in(5);
        self.protected.extend(is_protected.then(|| object.id()));
        self.add(if is_protected { object.protected() } else { object })
    }

    fn database(&mut self, dice: &mut Dice, name: &str) {
        let password = secret(name, dice.pick(&[PASSWORD, "cipher"]), "b2xk");
        let password = if dice.one_in(3) { self.hook(password) } else { self.record(dice, password) };
        let set = stateful_set(name, dice.pick(&["Retain", "Delete"])).reading(name).with("spec.replicas", 2);
        self.record(dice, set);
        for ordinal in 0..2 {
            let pvc = self.add_data(dice, pvc(&format!("data-{name}-{ordinal}")));
            self.passwords.push((password.id(), pvc.id()));
        }
    }

    /// Data at the end of a chain of owners. Only a cluster-scoped owner can reach into another namespace.
    fn owner_chain(&mut self, dice: &mut Dice, name: &str) {
        let top = object(dice.pick(&["Widget", "Gadget", "ConfigMap"]), name);
        let mut owner = self.record(dice, top);
        let namespace = if owner.namespace().is_none() && dice.one_in(2) { "far" } else { "ns" };
        for depth in 0..dice.below(3) {
            let link = object(dice.pick(&["Widget", "ConfigMap", "Role"]), &format!("{name}-{depth}"));
            owner = self.add(link.with("metadata.namespace", namespace).owned_by(&owner));
        }
        let data = if dice.one_in(3) { object("VolumeSnapshot", name) } else { pvc(name) };
        self.add_data(dice, data.with("metadata.namespace", namespace).owned_by(&owner));
    }

    fn mounted_pvc(&mut self, dice: &mut Dice, name: &str) {
        let data_pvc = pvc(name).ours();
        if dice.one_in(5) {
            self.add_data(dice, released_pv(name).ours());
            self.protected.insert(released_pv(name).id());
            return self.detached.push(data_pvc);
        }
        let user = workload("Deployment", name).mounting(name);
        let user = if dice.one_in(4) { self.stranger(user) } else { self.record(dice, user) };
        let is_lingering = dice.one_in(3);
        self.recorded.push(data_pvc.clone());
        let data_pvc = self.add_data(dice, if is_lingering { data_pvc.terminating() } else { data_pvc });
        if is_lingering { &mut self.lingering } else { &mut self.needs }.push((data_pvc.id(), user.id()));
    }

    fn custom_data(&mut self, dice: &mut Dice, name: &str) {
        let data = dice.pick(&[
            object("VolumeSnapshot", name),
            object("DatabaseInstance", name).finalized(),
            object("Database", name).with("metadata.finalizers", json!(["example.com/drop"])),
            object("Widget", name).annotated(keys::DATA, "true"),
        ]);
        self.data.insert(data.id());
        self.record(dice, data);
    }

    fn hooks(&mut self, dice: &mut Dice, name: &str) {
        let is_service_account = dice.one_in(2);
        let hook = self.hook(object(if is_service_account { "ServiceAccount" } else { "Secret" }, name));
        match dice.below(3) {
            0 => self.shared_hooks.push(hook),
            1 => {
                let user = if is_service_account {
                    workload("Pod", name).running_as(name)
                } else {
                    workload("Deployment", name).reading(name)
                };
                let user = self.stranger(user);
                self.needs.push((hook.id(), user.id()));
            }
            _ => {
                let job = self.hook(workload("Job", name));
                self.running_hooks.insert(job.id());
            }
        }
    }

    fn definition(&mut self, dice: &mut Dice, name: &str) {
        let definition = object("CustomResourceDefinition", "databases.example.com")
            .with("spec", json!({"group": "example.com", "names": {"kind": "Database"}}));
        if self.get(&definition.id()).is_none() {
            self.record(dice, definition);
        }
        self.add_data(
            dice,
            object("Database", name)
                .with("metadata.namespace", "far")
                .with("metadata.finalizers", json!(["example.com/drop"])),
        );
    }

    fn bystanders(&mut self, dice: &mut Dice, name: &str) {
        let record = self.add(object("Secret", &format!("sh.helm.release.v1.{name}.v1")));
        self.untouchable.insert(record.id());
        if dice.one_in(2) {
            self.objects.pop();
        }
        self.stranger(object("ConfigMap", name));
        self.record(dice, node_port_service(name));
    }

    fn hook(&mut self, object: Object) -> Object {
        self.recorded.push(object.clone().hook());
        self.add(object.hook())
    }

    fn stranger(&mut self, object: Object) -> Object {
        self.strangers.insert(object.id());
        self.add(object)
    }
}
