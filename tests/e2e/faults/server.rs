//! An API server that is overloaded, forgetful or slow to let us in.

use std::collections::HashSet;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, mpsc};

use http::{Method, header};
use serde_json::json;

use super::dice::Dice;
use super::proxy::{Fate, Proxy, Request, status};
use super::stateful::{Phase, Source, Stateful, assert_each_hook_ran_once};
use super::{gated, statuses};
use crate::support::manifests::{config_map, object, pvc};
use crate::support::{Cluster, Fields, eventually};

const PROXIED: &str = "--kubeconfig proxy.config";

/// Gives each request that `fault` picks its fate once, and lets the repeat through. Returns the count of those.
fn fault_once_each(
    proxy: &Proxy,
    fault: impl Fn(&Request) -> Option<Fate> + Send + Sync + 'static,
) -> Arc<AtomicUsize> {
    let (faults, hit) = (Arc::new(AtomicUsize::new(0)), Mutex::new(HashSet::new()));
    let count = faults.clone();
    proxy.rule(move |request| {
        let fate = fault(request).filter(|_| hit.lock().unwrap().insert(request.identity()));
        count.fetch_add(fate.iter().count(), Ordering::SeqCst);
        fate.unwrap_or(Fate::Pass)
    });
    faults
}

/// A release is installed, updated and purged as if there were no faults.
fn lives_through(source: Source, fault: impl Fn(&Request) -> Option<Fate> + Send + Sync + 'static) {
    let mut release = Stateful::new(source);
    let proxy = Proxy::start(&release.app);
    let faults = fault_once_each(&proxy, fault);
    for phase in [Phase::Init, Phase::Update, Phase::Purge] {
        release.app.lifecycle(&format!("{} {PROXIED}", phase.command())).succeeds();
        assert!(faults.swap(0, Ordering::SeqCst) > 0, "{phase:?} met no fault");
        assert_each_hook_ran_once(&proxy.take_writes());
        release.assert_done(phase);
    }
}

#[test]
fn replies_of_429_and_5xx_are_tried_again() {
    let dice = Mutex::new(Dice::new(0));
    lives_through(Source::Chart, move |_| {
        let mut dice = dice.lock().unwrap();
        (dice.below(5) == 0).then(|| Fate::refuse(dice.pick(&[429, 500, 502, 503, 504]), "try again later"))
    });
}

#[test]
fn no_write_whose_reply_is_lost_fails_or_happens_twice() {
    lives_through(Source::Plan, |request| request.is_write().then_some(Fate::LoseReply));
}

#[test]
fn a_key_added_to_a_secret_survives_a_lost_reply() {
    let app = Cluster::new();
    app.plan("init: [{action: create-credentials, params: {secret: login, keys: [user, password]}}]");
    app.apply(object("v1", "Secret", "login").set("stringData.user", "admin"));
    let proxy = Proxy::start(&app);
    let faults = fault_once_each(&proxy, |request| request.is(Method::PATCH, "/login").then_some(Fate::LoseReply));
    app.lifecycle(&format!("run init {PROXIED}")).succeeds();
    assert_eq!(faults.load(Ordering::SeqCst), 1);
    assert_eq!((app.secret("login", "user").as_str(), app.secret("login", "password").len()), ("admin", 32));
}

#[test]
fn a_429_is_not_answered_sooner_than_it_asks() {
    let app = Cluster::new();
    app.write("settings.yaml", config_map("settings"));
    let (proxy, (asked, moments)) = (Proxy::start(&app), mpsc::channel());
    fault_once_each(&proxy, move |request| {
        let is_apply = request.is_write() && request.name() == "settings";
        is_apply.then(|| asked.send(std::time::Instant::now())).map(|_| Fate::refuse(429, "too many requests"))
    });
    app.lifecycle(&format!("run init -f settings.yaml --release app {PROXIED}")).succeeds();
    let moments: Vec<_> = moments.try_iter().collect();
    assert!(matches!(moments[..], [first, second] if (second - first).as_secs() >= 1), "{moments:?}");
}

#[test]
fn an_expired_watch_is_followed_by_a_fresh_list() {
    let expired = status(410, "too old resource version");
    for (code, body) in [(200, json!({"type": "ERROR", "object": expired})), (410, expired)] {
        let app = gated::app();
        let (proxy, watches) = (Proxy::start(&app), Arc::new(AtomicUsize::new(0)));
        let count = watches.clone();
        proxy.rule(move |request| match request.is_watch() {
            true => (count.fetch_add(1, Ordering::SeqCst), Fate::Answer(code, body.clone())).1,
            false => Fate::Pass,
        });
        let mut run = gated::run_to_gate(&app, PROXIED);
        eventually("a watch has expired", || watches.load(Ordering::SeqCst) > 0);
        gated::open(&app);
        run.finish().exited(0);
        gated::assert_finished(&app);
    }
}

#[test]
fn a_webhook_that_is_not_yet_serving_is_waited_for() {
    let app = gated::app();
    let mut run = gated::run_to_gate(&app, "");
    app.on_cleanup("delete validatingwebhookconfiguration $NS --ignore-not-found");
    app.apply(object("admissionregistration.k8s.io/v1", "ValidatingWebhookConfiguration", "$NS").set(
        "webhooks",
        "[{name: $NS.example.com, admissionReviewVersions: [v1], sideEffects: None, failurePolicy: Fail,
           clientConfig: {service: {namespace: $NS, name: webhook}},
           namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: $NS}},
           objectSelector: {matchLabels: {app: after}},
           rules: [{apiGroups: [''], apiVersions: [v1], resources: [configmaps], operations: [CREATE]}]}]",
    ));
    eventually("the webhook is called", || {
        app.kubectl("create --dry-run=server -f after.yaml").run().contains("failed calling webhook")
    });
    gated::open(&app);
    assert!(run.expect("failed calling webhook").is_running(), "{}", run.so_far());
    app.kubectl("delete validatingwebhookconfiguration $NS").succeeds();
    run.finish().exited(0);
    gated::assert_finished(&app);
}

#[test]
fn a_webhooks_denial_is_not_tried_again() {
    let app = Cluster::new();
    app.write("settings.yaml", config_map("settings"));
    let proxy = Proxy::start(&app);
    fault_once_each(&proxy, |request| {
        let denial = r#"admission webhook "policy.example.com" denied the request: no settings here"#;
        (request.is_write() && request.name() == "settings").then(|| Fate::refuse(400, denial))
    });
    app.lifecycle(&format!("run init -f settings.yaml --release app {PROXIED}")).exits(1).says("no settings here");
    assert!(!app.exists("configmap/settings"));
}

/// From now on, only this token is let in.
fn issue(app: &Cluster, proxy: &Proxy, token: &'static str) {
    app.write("token", token);
    proxy.rule(move |request| match request.header(header::AUTHORIZATION).strip_prefix("Bearer ") {
        Some(given) if given == token => Fate::Pass,
        _ => Fate::refuse(401, "Unauthorized"),
    });
}

#[test]
fn a_token_that_expires_mid_run_is_renewed() {
    let script = r#"printf '{"status": {"token": "%s"}}' "$(cat token)""#;
    let helper = json!({"apiVersion": "client.authentication.k8s.io/v1", "command": "sh", "args": ["-c", script]});
    for user in [json!({"exec": helper}), json!({"tokenFile": "token"})] {
        let app = gated::app();
        let proxy = Proxy::start(&app);
        proxy.log_in_as(&app, &user);
        issue(&app, &proxy, "first-token");
        let mut run = gated::run_to_gate(&app, PROXIED);
        issue(&app, &proxy, "second-token");
        gated::open(&app);
        run.finish().exited(0).never_says("-token");
        gated::assert_finished(&app);
    }
}

#[test]
fn a_token_that_cannot_be_renewed_stops_the_run_and_says_so() {
    let app = gated::app();
    let proxy = Proxy::start(&app);
    proxy.log_in_as(&app, &json!({"token": "first-token"}));
    issue(&app, &proxy, "first-token");
    let mut run = gated::run_to_gate(&app, PROXIED);
    issue(&app, &proxy, "second-token");
    run.finish().exited(1).says("log in again").never_says("taken or deleted").never_says("-token");

    gated::open(&app);
    app.lifecycle("run init --resume").succeeds();
    gated::assert_finished(&app);
}

#[test]
fn an_object_replaced_between_the_preview_and_its_deletion_is_spared() {
    for (manifest, name, flags) in [(config_map("it"), "configmap/it", ""), (pvc("it"), "pvc/it", "--purge")] {
        let app = Cluster::new();
        app.write("it.yaml", &manifest).lifecycle("run init -f it.yaml --release app").succeeds();
        let (proxy, (paused, has_paused)) = (Proxy::start(&app), mpsc::channel());
        // Taking the lock is the first thing that follows a preview.
        proxy.rule(move |request| {
            let (resume, is_resumed) = mpsc::channel::<()>();
            if request.is(Method::POST, "/leases") && request.is_write() && paused.send(resume).is_ok() {
                _ = is_resumed.recv();
            }
            Fate::Pass
        });
        let mut run = app.lifecycle(&format!("run delete --release app --yes {flags} {PROXIED}")).spawn();
        let mut pause = None;
        eventually("the preview is over", || {
            pause = has_paused.try_recv().ok();
            pause.is_some() || !run.is_running()
        });
        app.kubectl(&format!("delete {name}")).succeeds();
        app.apply(&manifest);
        let replacement = app.get(name);
        drop(pause);

        run.finish().exited(1).says("replaced since the preview");
        let live = app.get(name);
        assert!(live.uid() == replacement.uid() && !live.is_terminating());
        assert_eq!(live.at("metadata.annotations"), replacement.at("metadata.annotations"));
        assert_ne!(statuses(&app), ["uninstalled"]);
    }
}

#[test]
fn a_list_whose_continue_token_has_expired_starts_again() {
    let app = Cluster::new();
    app.chart(config_map("main")).lifecycle("run init").succeeds();
    let (proxy, has_paged) = (Proxy::start(&app), AtomicUsize::new(0));
    proxy.rule(move |request| match request.is(Method::GET, "/secrets?") && request.path.contains("helm") {
        true if request.path.contains("continue=old") => Fate::refuse(410, "the continue token is too old"),
        true if has_paged.fetch_add(1, Ordering::SeqCst) == 0 => {
            Fate::Answer(200, json!({"metadata": {"continue": "old"}, "items": []}))
        }
        _ => Fate::Pass,
    });
    app.lifecycle(&format!("history app {PROXIED}")).succeeds().says("deployed");
}
