//! A temporary folder, and an environment sealed off from the developer's own.

use std::ffi::OsString;
use std::fmt::Display;
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use tempfile::TempDir;

use super::Invocation;

const PLUGIN: &str = env!("CARGO_BIN_EXE_kubectl-lifecycle");

/// Commands run in a folder named `app`, which is thus the default name of a plan's release.
pub struct Sandbox {
    root: TempDir,
    /// Applied to every file written and every command line.
    replacements: Vec<(&'static str, String)>,
}

impl Sandbox {
    /// With an empty home, and so with no kubeconfig.
    pub fn new() -> Self {
        Self::replacing(Vec::new())
    }

    pub(super) fn replacing(replacements: Vec<(&'static str, String)>) -> Self {
        let root = tempfile::Builder::new().prefix("lifecycle-test-").tempdir().unwrap();
        for folder in ["app", "home", "tmp"] {
            fs::create_dir(root.path().join(folder)).unwrap();
        }
        Self { root, replacements }
    }

    pub fn path(&self, relative: &str) -> PathBuf {
        self.root.path().join("app").join(relative)
    }

    pub fn home(&self) -> PathBuf {
        self.root.path().join("home")
    }

    pub(super) fn expand(&self, text: &str) -> String {
        self.replacements.iter().fold(text.to_owned(), |text, (from, to)| text.replace(from, to))
    }

    pub fn write(&self, relative: &str, text: impl Display) -> &Self {
        self.write_bytes(relative, self.expand(&text.to_string()).as_bytes())
    }

    pub fn write_bytes(&self, relative: &str, bytes: &[u8]) -> &Self {
        let path = self.path(relative);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, bytes).unwrap();
        self
    }

    pub fn write_executable(&self, relative: &str, text: &str) -> &Self {
        self.write(relative, text);
        fs::set_permissions(self.path(relative), fs::Permissions::from_mode(0o755)).unwrap();
        self
    }

    /// Writes `lifecycle.yaml` with these phases, given as the inside of a flow mapping:
    /// `init: [{action: apply, file: web}], delete: [...]`.
    pub fn plan(&self, phases: &str) -> &Self {
        self.write("lifecycle.yaml", format!("manifest_plan: {{{phases}}}\n"))
    }

    pub fn read(&self, relative: &str) -> String {
        fs::read_to_string(self.path(relative)).unwrap_or_else(|error| panic!("cannot read {relative}: {error}"))
    }

    /// Replaces text that the file must contain.
    #[track_caller]
    pub fn edit(&self, relative: &str, from: &str, to: &str) -> &Self {
        let (text, from) = (self.read(relative), self.expand(from));
        assert!(text.contains(&from), "{relative} does not contain {from:?}:\n{text}");
        self.write(relative, text.replace(&from, to))
    }

    /// Copies in the contents of a folder of the repository, such as `examples/postgresql`.
    pub fn copy(&self, folder: &str) -> &Self {
        self.copy_into(&Path::new(env!("CARGO_MANIFEST_DIR")).join(folder), Path::new(""));
        self
    }

    fn copy_into(&self, from: &Path, to: &Path) {
        for entry in fs::read_dir(from).unwrap().map(Result::unwrap) {
            let target = to.join(entry.file_name());
            if entry.path().is_dir() {
                self.copy_into(&entry.path(), &target);
            } else {
                self.write(target.to_str().unwrap(), fs::read_to_string(entry.path()).unwrap());
            }
        }
    }

    /// The plugin, with arguments split as a shell would.
    pub fn lifecycle(&self, arguments: &str) -> Invocation {
        self.program(PLUGIN, arguments)
    }

    /// Like [`Self::lifecycle`], in a process that dies if it asks for more memory than this.
    pub fn lifecycle_within(&self, mebibytes: usize, arguments: &str) -> Invocation {
        let capped = format!(r#"-c 'ulimit -d {} && exec kubectl-lifecycle "$@"' sh"#, mebibytes << 10);
        self.program("sh", &format!("{capped} {arguments}"))
    }

    /// Any program on `PATH`, where the plugin under test comes first.
    pub fn program(&self, program: &str, arguments: &str) -> Invocation {
        let mut command = Command::new(program);
        command.args(shlex::split(&self.expand(arguments)).expect("the quotes are balanced"));
        command.current_dir(self.path("")).env_clear();
        command.env("HOME", self.home()).env("TMPDIR", self.root.path().join("tmp")).env("PATH", search_path());
        // The tests are short of CPU, and kubectl and Helm otherwise spend a third of theirs collecting garbage.
        command.env("GOGC", "800");
        Invocation::new(command)
    }
}

fn search_path() -> OsString {
    let inherited = std::env::var_os("PATH").unwrap_or_default();
    let plugin_folder = Path::new(PLUGIN).parent().unwrap().to_owned();
    std::env::join_paths([plugin_folder].into_iter().chain(std::env::split_paths(&inherited))).unwrap()
}
