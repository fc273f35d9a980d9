//! The faults that a running container keeps logging.

use itertools::Itertools;
use jiff::{SignedDuration, Timestamp};

use crate::cluster::AccessQuestion;

/// In this many different seconds, since one error often takes several lines.
const FEWEST_MOMENTS: usize = 3;
/// The tail of a busy log may span no more than a second.
const FEWEST_IN_A_BURST: usize = 20;
const MOST_LINES: usize = 5;
/// For a log that shows no recovery. It also covers a clock that differs from the node's.
const SILENCE: SignedDuration = SignedDuration::from_secs(30);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Fault {
    FullDisk,
    Denied,
    RefusedLogin,
    Unreachable,
}

/// The words of the operating system, and of the common runtimes and databases, in lower case.
const PHRASES: [(Fault, &[&str]); 4] = [
    (Fault::FullDisk, &["no space left on device", "disk quota exceeded", "enospc", "disk is full", "disk full"]),
    (Fault::Denied, &["forbidden: user"]),
    (
        Fault::RefusedLogin,
        &["authentication failed", "access denied for user", "login failed", "wrongpass", "noauth ", "access_refused"],
    ),
    (
        Fault::Unreachable,
        &[
            "bad address",
            "connection refused",
            "connection timed out",
            "could not resolve",
            "could not translate host name",
            "eai_again",
            "econnrefused",
            "enotfound ",
            "etimedout",
            "failure in name resolution",
            "host not found",
            "i/o timeout",
            "name does not resolve",
            "name or service not known",
            "no route to host",
            "no such host",
            "nxdomain",
            "unknownhostexception",
        ],
    ),
];

#[derive(Clone, Debug)]
pub struct Complaint {
    pub fault: Fault,
    pub times: usize,
    pub last: Timestamp,
    /// A few that differ, the latest first.
    pub lines: Vec<String>,
}

impl Fault {
    pub fn of(line: &str) -> Option<Self> {
        let line = line.to_ascii_lowercase();
        PHRASES.iter().find(|(_, phrases)| phrases.iter().any(|phrase| line.contains(phrase))).map(|(fault, _)| *fault)
    }
}

/// Those that were still going on when the log was read, at `now`.
pub fn complaints_in(log: &[(Timestamp, String)], now: Timestamp) -> Vec<Complaint> {
    let faults: Vec<_> = log.iter().map(|(_, line)| Fault::of(line)).collect();
    let mut found = Vec::new();
    for (fault, _) in PHRASES {
        let hits: Vec<_> = log.iter().enumerate().filter(|(at, _)| faults.get(*at) == Some(&Some(fault))).collect();
        let moments = hits.iter().map(|(_, (time, _))| time.as_second()).dedup().count();
        let Some(&(last_at, &(last, _))) = hits.last() else { continue };
        let (mut longest_pause, mut most_between) = (SignedDuration::ZERO, 0);
        for ((from, (earlier, _)), (to, (later, _))) in hits.iter().tuple_windows() {
            longest_pause = longest_pause.max(later.duration_since(*earlier));
            most_between = most_between.max(to - from);
        }
        let has_moved_on = log.len() - last_at > most_between;
        let patience =
            if has_moved_on { longest_pause * 2 + SignedDuration::from_secs(1) } else { longest_pause * 3 + SILENCE };
        if (moments >= FEWEST_MOMENTS || hits.len() >= FEWEST_IN_A_BURST) && now.duration_since(last) <= patience {
            let lines = hits.iter().rev().map(|(_, (_, line))| line).unique().take(MOST_LINES).cloned().collect();
            found.push(Complaint { fault, times: hits.len(), last, lines });
        }
    }
    found
}

/// From the API server's `User "u" cannot list resource "pods" in API group "" in the namespace "n"`.
pub fn denied_access(line: &str) -> Option<AccessQuestion> {
    // A structured log escapes the quotes.
    let line = line.replace('\\', "");
    let (user, rest) = line.split_once("User \"")?.1.split_once("\" cannot ")?;
    let (verb, rest) = rest.split_once(" resource \"")?;
    let (resource, rest) = rest.split_once("\" in API group \"")?;
    let (group, rest) = rest.split_once('"')?;
    let namespace = rest.strip_prefix(" in the namespace \"").and_then(|rest| rest.split('"').next());
    let (home, service_account) = user.strip_prefix("system:serviceaccount:")?.split_once(':')?;
    Some(AccessQuestion {
        service_account: crate::manifest::Kind::ServiceAccount.named(home, service_account),
        verb: verb.to_owned(),
        group: group.to_owned(),
        resource: resource.to_owned(),
        namespace: namespace.map(str::to_owned),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A line a second: `x` is a refused connection, and anything else is routine.
    fn goes_on(pattern: &str, silence: i64) -> bool {
        let at = |second: i64| Timestamp::from_second(second).unwrap();
        let line = |(mark, second)| (at(second), if mark == 'x' { "db: Connection refused" } else { "ok" }.to_owned());
        let log: Vec<_> = pattern.chars().zip(1..).map(line).collect();
        !complaints_in(&log, at(pattern.len() as i64 + silence)).is_empty()
    }

    #[test]
    fn only_what_is_repeated_and_not_over_is_a_complaint() {
        for (pattern, silence, expected) in [
            ("xxx", 1, true),
            ("x..x..x.", 20, true),
            ("xx", 0, false),
            ("xxxxx.", 3, false),
            ("x.x.x.........", 0, false),
            ("xxxxx", 60, false),
        ] {
            assert_eq!(goes_on(pattern, silence), expected, "{pattern}");
        }
    }

    #[test]
    fn a_line_that_only_resembles_a_fault_is_none() {
        for line in ["81% of space left", "GET /admin 403 Forbidden", "FileNotFoundError: a.txt", "0 errors"] {
            assert_eq!(Fault::of(line), None, "{line}");
        }
    }

    #[test]
    fn a_denial_is_read_from_a_structured_log() {
        let line = r#"{"err":"jobs.batch is forbidden: User \"system:serviceaccount:ns:sync\" cannot watch resource \"jobs\" in API group \"batch\" at the cluster scope"}"#;
        assert_eq!(Fault::of(line), Some(Fault::Denied));
        let asked = denied_access(line).unwrap();
        assert_eq!((asked.service_account.name.as_str(), asked.to_string()), ("sync", "watch jobs.batch".into()));
    }
}
