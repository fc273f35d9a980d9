//! A sandbox whose kubeconfig points at a fresh namespace of the test cluster.

use std::cell::RefCell;
use std::fmt::Display;
use std::ops::Deref;
use std::process::Command;
use std::sync::LazyLock;

use serde_json::Value;

use super::turns::Turn;
use super::{Background, Fields, Invocation, Object, Sandbox, manifests};

/// The one context that the tests were given. The developer's own is never read.
static KUBECONFIG: LazyLock<Result<Value, String>> = LazyLock::new(|| {
    let path = std::env::var_os("LIFECYCLE_TEST_KUBECONFIG").filter(|path| !path.is_empty());
    let path = path.ok_or("LIFECYCLE_TEST_KUBECONFIG is not set: run tests/run, which starts a throwaway cluster")?;
    let view = ["config", "view", "--minify", "--flatten", "--output=json", "--kubeconfig"];
    let output = Command::new("kubectl").args(view).arg(path).output().map_err(|error| format!("kubectl: {error}"))?;
    serde_json::from_slice(&output.stdout).map_err(|_| String::from_utf8_lossy(&output.stderr).into_owned())
});

/// In files and command lines, `$NS` stands for the namespace. It also makes the names of further
/// namespaces and cluster-scoped objects unique: `$NS-other`, `widgets.$NS.example.com`.
pub struct Cluster {
    sandbox: Sandbox,
    pub namespace: String,
    cleanup: RefCell<Vec<String>>,
    _turn: Turn,
}

impl Cluster {
    pub fn new() -> Self {
        Self::without_namespace().with_namespace()
    }

    /// For a test that no other may run beside.
    pub fn exclusive() -> Self {
        Self::during(Turn::take(true)).with_namespace()
    }

    fn with_namespace(self) -> Self {
        // Pods are refused until the default ServiceAccount exists, and this is quicker than waiting for it.
        self.apply(
            "{apiVersion: v1, kind: Namespace, metadata: {name: $NS}}\n---\n\
             {apiVersion: v1, kind: ServiceAccount, metadata: {name: default}}",
        );
        self
    }

    /// For a test in which the plugin creates `$NS`.
    pub fn without_namespace() -> Self {
        Self::during(Turn::take(false))
    }

    fn during(turn: Turn) -> Self {
        let namespace = format!("test-{:08x}", rand::random::<u32>());
        let image = std::env::var("LIFECYCLE_TEST_IMAGE").unwrap_or_else(|_| manifests::IMAGE.to_owned());
        let sandbox = Sandbox::replacing(vec![("$NS", namespace.clone()), (manifests::IMAGE, image)]);
        let cluster = Self { sandbox, namespace, cleanup: RefCell::default(), _turn: turn };
        std::fs::create_dir(cluster.home().join(".kube")).unwrap();
        std::fs::write(cluster.home().join(".kube/config"), cluster.kubeconfig().to_string()).unwrap();
        cluster
    }

    /// A copy of the kubeconfig in use, to make variants of. Its one context is named `test`.
    pub fn kubeconfig(&self) -> Value {
        let mut config = KUBECONFIG.clone().unwrap_or_else(|reason| panic!("no test cluster: {reason}"));
        config["current-context"] = "test".into();
        config["contexts"][0]["name"] = "test".into();
        config["contexts"][0]["context"]["namespace"] = self.namespace.as_str().into();
        config
    }

    pub fn server(&self) -> String {
        self.kubeconfig()["clusters"][0].text("cluster.server").to_owned()
    }

    pub fn kubectl(&self, arguments: &str) -> Invocation {
        self.program("kubectl", arguments)
    }

    /// Helm 4.
    pub fn helm(&self, arguments: &str) -> Invocation {
        self.program("helm", arguments)
    }

    pub fn helm3(&self, arguments: &str) -> Invocation {
        self.program("helm3", arguments)
    }

    /// Applies manifests as someone other than the plugin.
    #[track_caller]
    pub fn apply(&self, manifests: impl Display) {
        // Server-side apply refuses unknown fields itself, so kubectl need not download the schemas.
        let apply = self.kubectl("apply --server-side --validate=false -f -");
        apply.stdin(&self.expand(&format!("---\n{manifests}"))).succeeds();
    }

    /// `what` is `kind/name`, and may go on with flags.
    #[track_caller]
    pub fn find(&self, what: &str) -> Option<Object> {
        let found = self.kubectl(&format!("get {what} --ignore-not-found --show-managed-fields -o json")).succeeds();
        (!found.stdout.trim().is_empty()).then(|| found.json().into())
    }

    #[track_caller]
    pub fn get(&self, what: &str) -> Object {
        let Some(object) = self.find(what) else { panic!("{what} does not exist") };
        object
    }

    #[track_caller]
    pub fn exists(&self, what: &str) -> bool {
        self.find(what).is_some()
    }

    /// `what` is a comma list of kinds, and may go on with flags.
    #[track_caller]
    pub fn list(&self, what: &str) -> Vec<Object> {
        let list = self.kubectl(&format!("get {what} -o json")).succeeds().json();
        list.items("items").iter().cloned().map(Object::from).collect()
    }

    /// The sorted names of [`Self::list`].
    #[track_caller]
    pub fn names(&self, what: &str) -> Vec<String> {
        let mut names: Vec<_> = self.list(what).iter().map(|object| object.name().to_owned()).collect();
        names.sort();
        names
    }

    #[track_caller]
    pub fn secret(&self, name: &str, key: &str) -> String {
        let value = self.get(&format!("secret/{name}")).secret_value(key);
        String::from_utf8(value.unwrap_or_else(|| panic!("secret/{name} has no key {key}"))).unwrap()
    }

    /// Gives a user of this name, for `--as`, a built-in role such as `edit` in the namespace.
    pub fn grant(&self, user: &str, role: &str) {
        self.kubectl(&format!("create rolebinding {user}-{role} --clusterrole {role} --user {user}")).succeeds();
        super::eventually("the role applies", || {
            self.kubectl(&format!("auth can-i get pods --as {user}")).run().code == Some(0)
        });
    }

    /// Starts `tests/cluster/relay` with these options, and returns it with its URL for `--server`.
    pub fn relay(&self, options: &str) -> (Background, String) {
        let server = self.server();
        let port = server.strip_prefix("https://127.0.0.1:").expect("the relay needs a cluster on 127.0.0.1");
        let script = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/cluster/relay");
        let mut relay = self.program(script, &format!("--to {port} {options}")).spawn();
        let url = format!("https://127.0.0.1:{}", relay.expect("\n").so_far().stdout.trim());
        (relay, url)
    }

    /// Runs kubectl with these arguments when the test ends, however it ends, and before the
    /// namespace is deleted. For cluster-scoped objects and finalizers.
    pub fn on_cleanup(&self, arguments: &str) {
        self.cleanup.borrow_mut().push(arguments.to_owned());
    }

    /// A retained volume would outlive the namespace.
    fn release_volumes(&self) {
        let volumes = self.kubectl("get persistentvolumes -o json").run().stdout;
        for volume in serde_json::from_str::<Value>(&volumes).unwrap_or_default().items("items") {
            if volume.text("spec.claimRef.namespace").starts_with(&self.namespace) {
                let patch = r#"{"spec": {"persistentVolumeReclaimPolicy": "Delete"}}"#;
                self.kubectl("patch persistentvolume").arg(volume.text("metadata.name")).arg("-p").arg(patch).run();
            }
        }
    }
}

impl Deref for Cluster {
    type Target = Sandbox;

    fn deref(&self) -> &Sandbox {
        &self.sandbox
    }
}

impl Drop for Cluster {
    fn drop(&mut self) {
        if !self.home().join(".kube/config").exists() {
            return;
        }
        if std::thread::panicking() {
            eprintln!("{}", self.kubectl("get pods,events").run());
        }
        for arguments in self.cleanup.take() {
            self.kubectl(&arguments).run();
        }
        self.release_volumes();
        self.kubectl("delete namespace $NS --wait=false --ignore-not-found").run();
    }
}
