//! What a copy keeps of the files, and what it leaves when it fails.

use super::Storage;
use crate::support::{Fields, eventually};

const AWKWARD: &str = "
    mkdir -p .hidden/empty 'a b'; echo one >'a b/-rf'; ln 'a b/-rf' hard; ln -s ../nowhere soft; mkfifo pipe; : >nothing
    truncate -s 40M sparse; echo end >>sparse
    chown -R 7:8 'a b'; chmod 2750 'a b'; chmod 4711 hard; touch -d '2001-02-03 04:05:06' hard .hidden";
const FACTS: &str = "find . -mindepth 1 ! -type l | sort | while read -r f; do stat -c '%n %F %a %u:%g %h %Y' \"$f\"; done; readlink soft; md5sum hard sparse";

#[test]
fn a_renamed_pvc_has_every_file_as_it_was_and_a_failed_copy_changes_nothing() {
    let app = Storage::new().with_files("standard");
    app.shell(AWKWARD);
    let (facts, pod) = (app.shell(FACTS), app.names("pods"));
    let rename = "run update --set pvc=renamed --migrate-volumes --yes";

    let unpullable = app.lifecycle(&format!("{rename} --copy-image localhost/absent:1 --fail-after 1s")).exits(1);
    unpullable.says("localhost/absent:1").says("--copy-image");
    assert_eq!(app.names("pods"), pod);
    app.assert_volumes(&["data"]);

    let mut run = app.lifecycle(rename).spawn();
    run.expect("stopped").signal("INT").finish().exited(130).says("no workload is left stopped");
    app.kubectl("rollout status deployment/files").succeeds();
    app.assert_volumes(&["data"]);

    app.lifecycle(rename).succeeds();
    assert_eq!(app.shell(FACTS), facts);
    assert!(app.shell("du -k sparse | cut -f 1").parse::<u32>().unwrap() < 8192);
    assert_eq!(app.checkpoints("app"), ["before-3 original"]);
    app.assert_volumes(&["checkpoint-before-3-data", "renamed"]);
}

#[test]
fn a_copy_that_cannot_read_a_file_leaves_the_application_running_on_its_volume() {
    let app = Storage::new().with_files("$NS-plain");
    app.shell("echo mine >closed; chmod 600 closed");
    app.edit(
        "app.yaml.j2",
        "      terminationGrace",
        "      securityContext: {runAsUser: 999}\n      terminationGrace",
    );
    app.lifecycle("run update").succeeds();

    let failed = app.lifecycle("run update --set mark=second --checkpoint --yes").exits(1);
    failed.says("closed").says("Permission denied").says("no workload is left stopped");
    eventually("it runs again", || app.get("deployment/files").int("status.readyReplicas") == Some(1));
    assert_eq!(app.get("deployment/files").label("mark"), Some("first"));
    app.assert_volumes(&["data"]);
    app.lifecycle("checkpoint restore app before-3 --yes").exits(3).says("is not whole");

    // The attempt that failed changed nothing, so the next one's checkpoint is the one for revision 2.
    app.shell("rm -f closed; echo kept >file");
    app.lifecycle("run update --set mark=second --checkpoint --yes").succeeds();
    app.lifecycle("rollback app --with-data --dry-run").succeeds().says("restoring the checkpoint before-4");
}

#[test]
fn a_run_that_takes_a_checkpoint_and_migrates_gives_each_a_name_of_its_own() {
    let app = Storage::new().with_files("standard");
    app.shell("echo kept > note");
    app.lifecycle("run update --set size=32Mi --checkpoint --migrate-volumes --yes").succeeds();
    assert_eq!(app.shell("cat note"), "kept");
    assert_eq!(app.checkpoints("app").len(), 2);
}
