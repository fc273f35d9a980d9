//! What the words that operators use say about readiness.

/// Ordered from the best to the worst.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Meaning {
    Good,
    Unfinished,
    /// Something is wrong, of a sort that operators also report while they start.
    Impaired,
    Failed,
}

const FAILED: &str = "aborted crashed error errored errors fail failed failing failure failures fatal invalid \
    irrecoverable stalled terminal unrecoverable";
const IMPAIRED: &str = "backoff blocked broken canceled cancelled conflict conflicted conflicts corrupted critical \
    degraded denied disconnected err exceeded exception expired fallback faulted forbidden inconclusive insufficient \
    lost misconfigured mismatch missing noncompliant offline orphan orphaned recoverable red rejected stuck timeout \
    unable unauthorized unavailable unhealthy unreachable unschedulable unsuccessful unsupported";
const UNFINISHED: &str = "applying bootstrapping building configuring creating deleting deploying finalizing \
    initializing inprogress installing issuing migrating pending preparing progress progressing provisioning queued \
    reconciling recovering resizing restarting restoring retrying rolling scaling starting submitted terminating \
    unready updating upgrading waiting";
/// Less than healthy, and perhaps on its way.
const PARTIAL: &str = "incomplete partial partially unsynced warn warning yellow";
const GOOD: &str = "active available bound complete completed compliant connected deployed done established exists \
    finished green healthy installed ok online operational provisioned ready reconciled running serving stable \
    succeeded success successful successfully synced valid";
/// A step on the way. That it was taken proves nothing, and that it was not proves that there is more to do.
const STEPS: &str = "accepted admitted applied configured created found initialized scheduled started sync";
const ENDED: &str = "complete completed done finished succeeded successful";
const AT_REST: &str = "hibernated paused stopped suspended";
/// Words in -ing that name a lasting state, or no state at all.
const LASTING: &str = "accepting enforcing existing following forwarding leading listening logging monitoring nothing \
    operating passing polling processing replicating routing running serving sleeping streaming watching working";

pub fn is_among(word: &str, list: &str) -> bool {
    list.split(' ').any(|listed| listed == word)
}

/// A name or a phrase, as its words in lower case: `EKSControlPlaneReady`, `HEALTH_OK`, `Setting up primary`.
pub struct Words(Vec<String>);

impl Words {
    pub fn of(text: &str) -> Self {
        /// What follows is a message, which may quote anything.
        const LONGEST: usize = 80;
        let letters: Vec<_> = text.chars().take(LONGEST).collect();
        let (mut words, mut word) = (Vec::new(), String::new());
        for (index, letter) in letters.iter().enumerate() {
            let is_lower = |at: Option<usize>| at.and_then(|at| letters.get(at)).is_some_and(char::is_ascii_lowercase);
            let starts_word =
                letter.is_ascii_uppercase() && (is_lower(index.checked_sub(1)) || is_lower(Some(index + 1)));
            if (starts_word || !letter.is_ascii_alphabetic()) && !word.is_empty() {
                words.push(std::mem::take(&mut word));
            }
            word.extend(letter.is_ascii_alphabetic().then(|| letter.to_ascii_lowercase()));
        }
        words.extend((!word.is_empty()).then_some(word));
        Self(words)
    }

    pub fn has(&self, list: &str) -> bool {
        self.0.iter().any(|word| is_among(word, list))
    }

    pub fn starts_with(&self, list: &str) -> bool {
        self.0.first().is_some_and(|word| is_among(word, list))
    }

    pub fn ends_with(&self, list: &str) -> bool {
        self.0.last().is_some_and(|word| is_among(word, list))
    }

    /// Whether the words, run together, are in the list.
    pub fn is(&self, list: &str) -> bool {
        is_among(&self.0.concat(), list)
    }

    pub fn has_ended(&self) -> bool {
        self.has(ENDED) && self.meaning() == Some(Meaning::Good)
    }

    pub fn is_at_rest(&self) -> bool {
        self.ends_with(AT_REST)
    }

    /// Whether it says that a feature is not asked for, as `Disabled` and `NotRequired` do.
    pub fn is_turned_off(&self) -> bool {
        let is_unwanted =
            |(word, is_negated)| is_negated && is_among(word, "applicable enabled needed requested required");
        self.has("disabled") || self.with_negation().any(is_unwanted)
    }

    pub fn is_partial(&self) -> bool {
        self.has(PARTIAL)
    }

    /// Whether it names work that goes on, as `RollingOut` does and `ScalingLimited` does not.
    pub fn ends_in_work(&self) -> bool {
        let last = self.0.iter().rfind(|word| !is_among(word, "up down out back"));
        last.is_some_and(|word| is_among(word, UNFINISHED))
    }

    /// Whether it denies something good, as `NotReady` and `OutOfSync` do.
    pub fn denies_good(&self) -> bool {
        self.with_negation().any(|(word, is_negated)| is_negated && (is_among(word, GOOD) || is_among(word, STEPS)))
    }

    /// The worst that any of the words says.
    pub fn meaning(&self) -> Option<Meaning> {
        let of = |(word, is_negated): (&str, bool)| match word {
            _ if is_negated => None,
            _ if is_among(word, FAILED) => Some(Meaning::Failed),
            _ if is_among(word, IMPAIRED) => Some(Meaning::Impaired),
            _ if is_among(word, UNFINISHED) || is_among(word, PARTIAL) => Some(Meaning::Unfinished),
            _ => is_among(word, GOOD).then_some(Meaning::Good),
        };
        self.with_negation().filter_map(of).chain(self.denies_good().then_some(Meaning::Unfinished)).max()
    }

    /// Like [`Self::meaning`], and takes any other verb in -ing for work that goes on.
    pub fn meaning_as_phase(&self) -> Option<Meaning> {
        let is_work = |word: &String| word.len() > 5 && word.ends_with("ing") && !is_among(word, LASTING);
        let is_open = self.0.first().is_some_and(is_work) || self.0.last().is_some_and(is_work) || self.is("unknown");
        self.meaning().max(is_open.then_some(Meaning::Unfinished))
    }

    fn with_negation(&self) -> impl Iterator<Item = (&str, bool)> {
        let before = std::iter::once("").chain(self.0.iter().map(String::as_str));
        let negates =
            |before: &str, word: &str| is_among(before, "no non not without") || (before, word) == ("of", "sync");
        self.0.iter().zip(before).map(move |(word, before)| (word.as_str(), negates(before, word)))
    }
}

#[cfg(test)]
mod tests {
    use super::Meaning::*;
    use super::*;

    #[test]
    fn a_phase_means_the_worst_of_its_words() {
        for (phase, expected) in [
            ("Cluster in healthy state", Some(Good)),
            ("HEALTH_OK", Some(Good)),
            ("RunningWithNoErrors", Some(Good)),
            ("DBNotReady", Some(Unfinished)),
            ("OutOfSync", Some(Unfinished)),
            ("Rebalancing", Some(Unfinished)),
            ("ReadyButDegraded", Some(Impaired)),
            ("UpdateFailed", Some(Failed)),
            ("Streaming", None),
            ("Überall", None),
            ("", None),
        ] {
            assert_eq!(Words::of(phase).meaning_as_phase(), expected, "{phase}");
        }
    }
}
