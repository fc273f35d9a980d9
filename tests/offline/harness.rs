//! What every other test takes for granted.

use crate::support::Sandbox;

#[test]
fn commands_see_nothing_of_the_developers_environment() {
    let variables = Sandbox::new().program("env", "").succeeds().stdout;
    let names: Vec<_> = variables.lines().filter_map(|line| Some(line.split_once('=')?.0)).collect();
    assert_eq!(names, ["GOGC", "HOME", "PATH", "TMPDIR"]);
}

#[test]
fn a_terminal_that_is_left_without_echo_is_noticed() {
    for (script, is_restored) in [("true", true), ("stty -echo", false)] {
        let sandbox = Sandbox::new();
        let mut terminal = sandbox.program("sh", "-c").arg(format!("echo name?; read -r _; {script}")).in_terminal();
        terminal.expect("name?").press("\r").finish().exited(0);
        assert_eq!(terminal.is_restored(), is_restored, "{script}");
    }
}
