//! `kill -9` during a chart's rotation, and during an update that a test gates.

use super::crashes::{Moment, at_write, signalled};
use super::dice::{Dice, setting};
use super::proxy::Proxy;
use crate::chart_phases::{migrate_badly, restore_as_told, shop, sql};

/// Evenly spread among the `writes` of a run, from a seeded start. `LIFECYCLE_FAULT_POINTS=1000` takes each.
fn points(writes: usize) -> impl Iterator<Item = usize> {
    let stride = (writes * 5 / setting("LIFECYCLE_FAULT_POINTS", 10) as usize).max(1);
    (1 + Dice::new(0).below(stride)..=writes).step_by(stride)
}

#[test]
fn a_killed_rotation_is_finished_by_the_next() {
    let app = shop();
    // The proxy carries no exec, so these points are times, dense at the start.
    for point in points(20) {
        let old = app.secret("db", "password");
        let mut run = app.lifecycle("run rotate --release db").spawn();
        run.expect("[1] rotate");
        std::thread::sleep(std::time::Duration::from_millis(point as u64 * point as u64 * 5));
        run.signal("KILL").finish();
        app.lifecycle("run rotate --release db").succeeds();
        let rotated = app.secret("db", "password");
        app.lifecycle("run update --yes").succeeds();
        assert!(rotated != old && app.secret("db", "password") == rotated, "point {point}");
        assert_eq!(sql(&app, "TABLE people"), "a|a@x", "point {point}");
    }
}

#[test]
fn a_killed_update_still_leads_back_to_the_data() {
    let app = shop();
    let (proxy, update) = (Proxy::start(&app), "run update --rollback-on-failure --yes");
    migrate_badly(&app);
    for write in points(48) {
        signalled((&app, &proxy), update, ("KILL", Moment::After), at_write(write));
        let again = app.lifecycle(&format!("{update} --kubeconfig proxy.config")).exits(1);
        eprintln!("write {write}");
        restore_as_told(&app, &format!("{}{}", again.stdout, again.stderr));
    }
}
