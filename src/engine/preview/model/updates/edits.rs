//! Generates an application, and the edits that lead to its next version. The oracle says whether one does harm.

use super::app::{App, Component, Delivery, Store, Volume};
use crate::engine::preview::model::world::Dice;

/// The edit applies to the component at this index, if it is about one.
pub type Edit = (&'static str, fn(&mut App, usize, &mut Dice));

const DELIVERIES: [Delivery; 4] = [Delivery::Literal, Delivery::KeyRef, Delivery::EnvFrom, Delivery::File];

pub fn generate(dice: &mut Dice) -> App {
    App {
        components: (0..=dice.below(3)).map(|index| component(&format!("c{index}"), dice)).collect(),
        archive_policy: "Retain",
        fields: vec!["size", "color"],
        has_anchor: true,
        has_operator: dice.one_in(2),
    }
}

fn component(name: &str, dice: &mut Dice) -> Component {
    let store = dice.pick(&[Store::Template, Store::Template, Store::Pvc(name.into()), Store::Pvc(name.into())]);
    let store = if dice.one_in(6) { Store::EmptyDir } else { store };
    let (is_set, is_home_set) = (store == Store::Template || dice.one_in(4), dice.one_in(3));
    let mut volume = Volume::new("data", store, "/srv/data");
    volume.sub_path = dice.pick(&["", "data"]).into();
    volume.owner = dice.one_in(4).then_some("anchor");
    Component {
        program: name.into(),
        name: name.into(),
        container: name.into(),
        is_set,
        tag: 1,
        cpus: 1,
        first: if is_set { dice.pick(&[0, 0, 1]) } else { 0 },
        replicas: dice.pick(&[1, 2, 3]),
        home: if is_home_set { "/srv/data/pg" } else { "/srv/data" }.into(),
        is_home_set,
        volumes: vec![volume],
        when_deleted: dice.pick(&["Retain", "Retain", "Delete"]),
        when_scaled: "Retain",
        password: "old",
        encryption_key: "old",
        token: "old",
        delivery: dice.pick(&DELIVERIES),
        secret: name.into(),
    }
}

fn add_volume(one: &mut Component, path: &str, dice: &mut Dice) {
    let name = format!("extra{}", one.volumes.len());
    let store = dice.pick(&[Store::EmptyDir, Store::Pvc(format!("{}-{name}", one.program))]);
    if one.volumes.iter().all(|volume| volume.path != path) {
        one.volumes.push(Volume::new(&name, store, path));
    }
}

/// None of these may ever need a flag or an answer, alone or together.
pub const HARMLESS: &[Edit] = &[
    ("image", |app, at, _| app.components[at].tag += 1),
    ("resources", |app, at, _| app.components[at].cpus += 1),
    ("replicas", |app, at, dice| app.components[at].replicas = dice.pick(&[0, 1, 2, 4])),
    ("new volume", |app, at, dice| add_volume(&mut app.components[at], "/cache", dice)),
    ("new component", |app, _, dice| {
        let name = format!("new{}", dice.below(1 << 30));
        app.components.push(component(&name, dice));
    }),
    ("removed component", |app, at, _| _ = app.components.remove(at)),
    ("removed operator", |app, _, _| app.has_operator = false),
    ("token", |app, at, _| app.components[at].token = "new"),
    ("renamed Secret", |app, at, _| app.components[at].secret += "-keys"),
    ("renamed container", |app, at, _| app.components[at].container += "-main"),
    ("keys delivered otherwise", |app, at, dice| app.components[at].delivery = dice.pick(&DELIVERIES)),
    ("new CRD field", |app, _, _| app.fields.push("shape")),
    ("unused CRD field", |app, _, _| app.fields.retain(|field| *field != "color")),
];

/// Each of these loses or exposes data in some applications.
pub const RISKY: &[Edit] = &[
    ("renamed workload", |app, at, _| app.components[at].name += "-main"),
    ("renamed volume or template", |app, at, _| app.components[at].volumes[0].name += "-main"),
    ("another PVC", |app, at, _| {
        let one = &mut app.components[at];
        one.volumes[0].store = Store::Pvc(format!("{}-other", one.program));
    }),
    ("template for a PVC", |app, at, _| {
        let one = &mut app.components[at];
        (one.is_set, one.volumes[0].store) = (true, Store::Template);
    }),
    ("emptyDir", |app, at, _| app.components[at].volumes[0].store = Store::EmptyDir),
    ("first ordinal", |app, at, dice| {
        let one = &mut app.components[at];
        (one.first, one.replicas) = (u32::from(one.is_set && one.first == 0), one.replicas + dice.pick(&[0, 1]));
    }),
    ("mount path", |app, at, dice| app.components[at].volumes[0].path = dice.pick(&["/srv", "/mnt"]).into()),
    ("subPath", |app, at, dice| app.components[at].volumes[0].sub_path = dice.pick(&["", "data", "v2"]).into()),
    ("parent mounted", |app, at, _| {
        let volume = &mut app.components[at].volumes[0];
        (volume.path, volume.sub_path) = ("/srv".into(), String::new());
    }),
    ("PGDATA", |app, at, dice| {
        let one = &mut app.components[at];
        if one.is_home_set {
            one.home = dice.pick(&["/mnt/pg", "/srv/data/18"]).into();
            one.volumes[0].path = dice.pick(&["/mnt", "/srv/data"]).into();
        }
    }),
    ("volume over the log", |app, at, dice| {
        let one = &mut app.components[at];
        add_volume(one, &format!("{}/log", one.home), dice);
    }),
    ("password", |app, at, _| app.components[at].password = "new"),
    ("encryption key", |app, at, _| app.components[at].encryption_key = "new"),
    ("bound PV's policy", |app, at, _| app.components[at].volumes[0].policy = "Delete"),
    ("Released PV's policy", |app, _, _| app.archive_policy = "Delete"),
    ("owner", |app, at, dice| app.components[at].volumes[0].owner = Some(dice.pick(&["anchor", "missing"]))),
    ("removed owner", |app, _, _| app.has_anchor = false),
    ("whenDeleted", |app, at, _| app.components[at].when_deleted = "Delete"),
    ("whenScaled", |app, at, dice| {
        let one = &mut app.components[at];
        (one.when_scaled, one.replicas) = ("Delete", dice.pick(&[1, one.replicas]));
    }),
    ("used CRD field", |app, _, _| app.fields.retain(|field| *field != "size")),
];
