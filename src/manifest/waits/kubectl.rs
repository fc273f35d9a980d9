//! A kubectl command line, taken apart.

use super::detect::is_in;
use super::shell::{ShellCommand, is_known};

/// Flags whose value may be the next word.
const VALUED: &str = "-n --namespace -l --selector -o --output -f --filename -k --kustomize -p --patch -c --container \
    -s --server -v -L --for --timeout --type --context --kubeconfig --as --token --field-selector --template --sort-by \
    --grace-period --request-timeout --replicas --from-literal --from-file --from-env-file --cert --key --patch-file \
    --subresource --field-manager --image --from --raw --revision --chunk-size --cache-dir --certificate-authority";
/// Verbs that are followed by another.
const GROUPS: [&str; 2] = ["rollout", "set"];

#[derive(Debug)]
pub struct Kubectl<'a> {
    /// `delete`, or `rollout status`.
    pub verb: String,
    pub operands: Vec<&'a str>,
    flags: Vec<(&'a str, &'a str)>,
}

/// A kind as it was typed, and the name if one was given. Either may be partly unknown.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Operand<'a> {
    pub kind: &'a str,
    pub name: Option<&'a str>,
}

impl<'a> Kubectl<'a> {
    /// `None` for another program, and for a call that may be meant for another cluster or user.
    pub fn parse(command: &'a ShellCommand) -> Option<Self> {
        if !matches!(command.program.as_str(), "kubectl" | "oc") {
            return None;
        }
        let (mut operands, mut flags) = (Vec::new(), Vec::new());
        let mut words = command.words().take_while(|word| *word != "--");
        while let Some(word) = words.next() {
            if !word.starts_with('-') {
                operands.push(word);
            } else if is_in(VALUED, word) {
                flags.push((word, words.next().unwrap_or_default()));
            } else if let Some((flag, value)) = word.split_at_checked(2).filter(|(flag, _)| is_in(VALUED, flag)) {
                flags.push((flag, value.trim_start_matches('=')));
            } else {
                flags.push(word.split_once('=').unwrap_or((word, "true")));
            }
        }
        let length = if GROUPS.contains(operands.first()?) { 2 } else { 1 };
        let verb = operands.drain(..length.min(operands.len())).collect::<Vec<_>>().join(" ");
        let call = Self { verb, operands, flags };
        call.flag(&["--context", "--kubeconfig", "--server", "-s", "--as", "--token"]).is_none().then_some(call)
    }

    /// The last value given under any of a flag's names. A switch reads as `true`.
    pub fn flag(&self, names: &[&str]) -> Option<&'a str> {
        self.flags.iter().rev().find(|(name, _)| names.contains(name)).map(|(_, value)| *value)
    }

    /// `None` if it cannot be known.
    pub fn namespace(&self, default: &'a str) -> Option<&'a str> {
        Some(self.flag(&["-n", "--namespace"]).unwrap_or(default)).filter(|namespace| is_known(namespace))
    }

    pub fn spans_namespaces(&self) -> bool {
        self.flag(&["-A", "--all-namespaces"]) == Some("true")
    }

    pub fn selector(&self) -> Option<&'a str> {
        self.flag(&["-l", "--selector"])
    }

    /// What it acts on: `kind/a kind/b`, `kind a b`, `kind,kind`, or what `create` makes.
    pub fn targets(&self) -> Vec<Operand<'a>> {
        let is_edit = |word: &&str| word.contains('=') || word.ends_with('-');
        let operands: Vec<_> = self.operands.iter().copied().filter(|word| !is_edit(word)).collect();
        let slashed = |word: &&'a str| word.split_once('/').map(|(kind, name)| Operand { kind, name: Some(name) });
        match operands.as_slice() {
            [] => Vec::new(),
            [kind, .., name] if self.verb == "create" => vec![Operand { kind, name: Some(name) }],
            [first, ..] if first.contains('/') => operands.iter().filter_map(slashed).collect(),
            [kinds] => kinds.split(',').map(|kind| Operand { kind, name: None }).collect(),
            [kinds, names @ ..] => {
                let of_kind = |kind| names.iter().map(move |name| Operand { kind, name: Some(name) });
                kinds.split(',').flat_map(of_kind).collect()
            }
        }
    }
}
