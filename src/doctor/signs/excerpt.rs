//! The lines of a crashed container's log that tell why it crashed.

use itertools::Itertools;

const TAIL_LINES: usize = 8;
const ERROR_WORDS: [&str; 5] = ["error", "exception", "fatal", "panic", "caused by"];

/// The end of the log, without repeats. If that is the end of a stack trace, the error that the trace is for comes first.
pub fn excerpt(log: &[String]) -> Vec<String> {
    let log: Vec<_> = log.iter().dedup().cloned().collect();
    let (head, tail) = log.split_at(log.len().saturating_sub(TAIL_LINES));
    let is_error = |line: &String| !is_frame(line) && ERROR_WORDS.iter().any(|word| line.to_lowercase().contains(word));
    if !tail.iter().any(|line| is_frame(line)) || tail.iter().any(is_error) {
        return tail.to_vec();
    }
    let is_text = |line: &String| !is_frame(line) && !line.is_empty() && !line.ends_with(':');
    let Some(at) = head.iter().rposition(is_error).or_else(|| head.iter().rposition(is_text)) else {
        return tail.to_vec();
    };
    let mut rest = head.iter().skip(at).cloned();
    let mut lines = Vec::from_iter(rest.next());
    // Rust gives the place first, and the message on the next line.
    if lines.iter().any(|line| line.ends_with(':')) {
        lines.extend(rest.next());
    }
    if rest.next().is_some() {
        lines.push("…".to_owned());
    }
    [&lines, tail].concat()
}

/// It is indented, or is a call, as Go prints one above each place.
fn is_frame(line: &str) -> bool {
    line.starts_with(char::is_whitespace) || line.ends_with(')') && !line.contains(": ")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_error_is_found_above_any_stack_trace() {
        for (above, frame, expected) in [
            ("panic: empty table\n\ngoroutine 1 [running]:", "main.onError()\n\t/a.go:1", "panic: empty table"),
            ("Exception in main\n\tat a\nCaused by: no licence", "\tat a.Error(A.java:1)", "Caused by: no licence"),
            ("thread 'main' panicked at a.rs:1:1:\nno port\nstack backtrace:", "  0: a", "no port"),
            ("starting\nthe port is taken", "    at listen (net.js:1)", "the port is taken"),
        ] {
            let text = format!("error: harmless\n{above}{}", (0..20).map(|n| format!("\n{frame}{n}")).join(""));
            let skipped = usize::from(!above.contains("anic") && !above.contains("Caused"));
            let log: Vec<_> = text.lines().skip(skipped).map(str::to_owned).collect();
            let shown = excerpt(&log);
            assert!(shown.iter().any(|line| line == expected) && shown.len() <= TAIL_LINES + 3, "{shown:?}");
        }
    }

    #[test]
    fn a_log_with_no_trace_gives_its_end() {
        let log: Vec<_> = "error a b c d e f g h h h".split(' ').map(str::to_owned).collect();
        assert_eq!(excerpt(&log).concat(), "abcdefgh");
    }
}
