use proptest::prelude::*;

use super::*;

struct FakeContainer;

impl ScriptContext for FakeContainer {
    fn variable(&self, name: &str) -> Option<&str> {
        (name == "HOST").then_some("db")
    }

    fn file(&self, path: &str) -> Option<&str> {
        [("/s/wait.sh", "#!/bin/sh\nuntil probe $1; do :; done"), ("/s/self.sh", "/s/self.sh; /s/self.sh")]
            .into_iter()
            .find_map(|(known, text)| (known == path).then_some(text))
    }
}

/// Each call of `probe`, as its arguments, its repetition, and `!` if it is essential.
fn probes(script: &str) -> String {
    let commands = ScriptReader::default().commands(&["sh", "-c", script].map(String::from), &FakeContainer);
    let describe = |command: &ShellCommand| {
        format!("{} {:?}{}", command.arguments.join(" "), command.repeat, if command.is_essential { "!" } else { "" })
    };
    commands.iter().filter(|command| command.program == "probe").map(describe).collect::<Vec<_>>().join(", ")
}

fn check(cases: &[(&str, &str)]) {
    for (script, expected) in cases {
        assert_eq!(probes(script), *expected, "{script}");
    }
}

#[test]
fn a_loop_waits_for_presence_or_for_absence() {
    check(&[
        ("until probe a; do sleep 1; done; echo up", "a UntilFound!"),
        ("while ! probe a >/dev/null 2>&1\ndo\n sleep 1\ndone", "a UntilFound!"),
        ("while probe a; do sleep 1; done", "a UntilGone!"),
        ("while [ $(probe a) != \"200\" ]; do sleep 1; done", "a UntilFound!"),
        ("while [ -n \"$(probe a)\" ]; do sleep 1; done", "a UntilGone!"),
        ("until [[ -z `probe a` ]]; do sleep 1; done", "a UntilGone!"),
        ("while [ \"$(probe a)\" -ne 0 ]; do sleep 1; done", "a UntilGone!"),
        ("until probe a | grep -q ip && probe b; do sleep 1; done", "a UntilFound!, b UntilFound!"),
        ("while true; do probe a && break; sleep 1; done", "a InLoop"),
        ("for i in $(seq 30); do if probe a; then exit 0; fi; sleep 1; done; exit 1", "a InLoop"),
    ]);
}

#[test]
fn a_command_with_a_way_round_it_is_not_essential() {
    check(&[
        ("probe a; probe b", "a Once, b Once!"),
        ("set -eu; probe a; probe b || true; probe c || exit 1; echo", "a Once!, b Once, c Once!"),
        ("if [ $N != 0 ]; then until probe a; do sleep 1; done; fi", "a UntilFound"),
        ("[ $N = 0 ] && exit 0; until probe a; do sleep 1; done", "a UntilFound"),
        ("until probe a || [ $i -gt 9 ]; do sleep 1; done", "a UntilFound"),
        ("until probe a; do [ $((i+=1)) -gt 9 ] && break; done", "a UntilFound"),
        ("(until probe a; do sleep 1; done) & serve", "a UntilFound"),
        ("case $X in a|b) probe a;; *) probe b;; esac; probe c", "a Once, b Once, c Once!"),
    ]);
}

#[test]
fn variables_functions_and_mounted_scripts_are_followed() {
    check(&[
        ("P=5432; probe \"$HOST:${P}\" ${U:-x} $OTHER", "db:5432 x $ Once!"),
        ("for j in a b; do until probe job/$j; do sleep 1; done; done", "job/a UntilFound!, job/b UntilFound!"),
        ("up() { probe \"$1\"; }\nunused() { probe no; }\nuntil up a; do sleep 1; done", "a UntilFound!"),
        ("/s/wait.sh a; bash -e /s/wait.sh b", "a UntilFound!, b UntilFound!"),
        ("exec timeout 5 /usr/bin/probe a", "a Once!"),
        ("/s/self.sh", ""),
    ]);
}

#[test]
fn comments_strings_and_here_documents_run_nothing() {
    check(&[("# probe a\necho 'probe b; probe c' \"; probe d\"\ncat <<-'EOF'\nprobe e\n EOF\nprobe f", "f Once!")]);
}

#[test]
fn deep_nesting_does_not_overflow_the_stack() {
    for opening in ["$(", "( ", "if ", "{ ", "\"$(", "exec ", "eval ", "sh ", "f() { f; f; }; f;", "<("] {
        assert_eq!(probes(&opening.repeat(20_000)), "");
    }
}

proptest! {
    #[test]
    fn any_text_is_walked_to_its_end(
        text in r#"(until |while |for |case |if |then |do |done|esac|function |in |<<|\$\(|\$\{|[ \n;&|()<>{}!'"`$\\#=]|\PC){0,40}"#
    ) {
        let found = probes(&format!("probe a\n{text}"));
        prop_assert!(found.starts_with("a Once"));
    }
}
