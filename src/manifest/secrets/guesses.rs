//! What looks like a secret, wherever it came from.

use std::ops::Range;
use std::sync::LazyLock;

use regex::Regex;

use super::HIDDEN;

const PASSWORDS: [&str; 3] = ["password", "passwd", "passphrase"];
const ENDINGS: [&str; 4] = ["secret", "token", "key", "passcode"];
/// Short enough to end other words, such as `bypass`.
const LAST_WORDS: [&str; 7] = ["pass", "pwd", "pw", "pin", "credential", "credentials", "salt"];
/// They end the name of a setting about a password, or of a key that opens nothing.
const DESCRIPTIONS: [&str; 14] = [
    "enabled",
    "encryption",
    "file",
    "length",
    "name",
    "path",
    "policy",
    "ref",
    "url",
    "labelkey",
    "partitionkey",
    "passwordkey",
    "publickey",
    "topologykey",
];

static LOGIN: LazyLock<Option<Regex>> = LazyLock::new(|| Regex::new(r"://[^\s/:@]*:([^\s/]+|[^\s@0-9][^\s@]*)@").ok());
/// Go's MySQL driver has no scheme: `user:password@tcp(host)/db`.
static DSN: LazyLock<Option<Regex>> = LazyLock::new(|| Regex::new(r"[\w.-]+:(\S+)@tcp\(").ok());
/// Redis, OpenLDAP and others put a space between a setting and its value.
static DIRECTIVE: LazyLock<Option<Regex>> = LazyLock::new(|| {
    Regex::new(r"(?:^\s*|--)(?:requirepass|masterauth|bindpw|rootpw|password)[ \t]+([^\s=:-]\S*)\s*$").ok()
});
static SETTING: LazyLock<Option<Regex>> = LazyLock::new(|| {
    let name = "([A-Za-z][A-Za-z0-9_.-]*)";
    Regex::new(&format!(r#"{name}["']?[ \t]*[:=][ \t]*|--{name}[ \t]+|<{name}>"#)).ok()
});

/// Whether a Secret's key may be that of a password. The guards use it, so it errs towards yes.
pub fn is_password_key(key: &str) -> bool {
    key.to_lowercase().contains("pass")
}

/// Whether the value of a key or a variable is itself a secret, unlike that of `passwordLength` or `existingSecret`.
pub fn is_secret_key(key: &str) -> bool {
    let joined: String = key.chars().filter(char::is_ascii_alphanumeric).map(|c| c.to_ascii_lowercase()).collect();
    let ends_with = |endings: &[&str]| endings.iter().any(|ending| joined.ends_with(ending));
    let is_last_word = |word: &&str| {
        let (start, last) = key.split_at_checked(key.len().saturating_sub(word.len())).unwrap_or_default();
        let is_camel = last.starts_with(char::is_uppercase) && start.ends_with(char::is_lowercase);
        last.eq_ignore_ascii_case(word) && (is_camel || !start.ends_with(char::is_alphabetic))
    };
    let is_named = PASSWORDS.iter().any(|word| joined.contains(word))
        || ends_with(&ENDINGS)
        || LAST_WORDS.iter().any(is_last_word);
    is_named && !ends_with(&DESCRIPTIONS) && !joined.starts_with("existing") && joined != "key"
}

/// Not a switch, nor a variable that stands for the secret.
pub fn may_be_secret(value: &str) -> bool {
    !["", "true", "false", "null", "|", "|-", ">", ">-", "{", "["].contains(&value)
        && !value.starts_with("$(")
        && !value.starts_with("${")
}

pub fn passwords_in_urls(text: &str) -> Vec<Range<usize>> {
    // Most commands never have to compile these.
    let patterns = [("://", &LOGIN), ("@tcp(", &DSN)].into_iter().filter(|(mark, _)| text.contains(mark));
    patterns.flat_map(|(_, pattern)| first_groups(pattern, text)).collect()
}

fn first_groups(pattern: &Option<Regex>, text: &str) -> Vec<Range<usize>> {
    let passwords = pattern.iter().flat_map(|pattern| pattern.captures_iter(text)).filter_map(|found| found.get(1));
    passwords.filter(|password| may_be_secret(password.as_str())).map(|password| password.range()).collect()
}

/// The values of settings such as `password = x`, `--password x` and `<password>x`, in a line of a configuration file, a command or a query.
pub fn settings_in(line: &str) -> Vec<Range<usize>> {
    let mut found = if line.contains([' ', '\t']) { first_groups(&DIRECTIVE, line) } else { Vec::new() };
    for setting in SETTING.iter().filter(|_| line.contains([':', '=', '-', '<'])).flat_map(|it| it.captures_iter(line))
    {
        let Some((whole, name)) = setting.get(0).zip(setting.iter().skip(1).flatten().next()) else { continue };
        // In `registry/secret:1.2` it is part of an image's name.
        if !is_secret_key(name.as_str()) || line[..whole.start()].ends_with('/') {
            continue;
        }
        let (start, rest) = (whole.end(), &line[whole.end()..]);
        let value = match rest.chars().next() {
            Some('-') if whole.as_str().starts_with('-') => continue,
            _ if whole.as_str().starts_with('<') => start..start + rest.find('<').unwrap_or(rest.len()),
            Some(quote @ ('"' | '\'')) => start + 1..start + closing(rest, quote),
            _ if line[..whole.start()].trim().is_empty() => start..line.trim_end().len().max(start),
            _ => start..start + rest.find([' ', '\t', '&', ';', '"']).unwrap_or(rest.len()),
        };
        if may_be_secret(&line[value.clone()]) {
            found.push(value);
        }
    }
    found
}

/// The lines of each YAML block under a key that is named like a secret, as after `password: |`.
pub fn blocks_in(text: &str) -> Vec<Range<usize>> {
    let (mut found, mut end, mut key_indent) = (Vec::new(), 0, None);
    for line in text.split_inclusive('\n') {
        let (start, indent) = (end, line.len() - line.trim_start_matches([' ', '-']).len());
        end += line.len();
        let margin = line.len() - line.trim_start().len();
        match key_indent {
            _ if line.trim().is_empty() => {}
            Some(outer) if margin > outer => found.push(start + margin..start + line.trim_end().len()),
            _ => {
                let opens = |(key, rest): (&str, &str)| is_secret_key(key) && rest.trim().starts_with(['|', '>']);
                key_indent = line.split_once(':').is_some_and(opens).then_some(indent);
            }
        }
    }
    found
}

fn closing(quoted: &str, quote: char) -> usize {
    let mut quotes = quoted.match_indices(quote).map(|(at, _)| at).skip(1);
    quotes.find(|at| !quoted[..*at].ends_with('\\')).unwrap_or(quoted.len())
}

/// The server's message, less the JSON objects that it quotes.
pub fn without_objects(message: &str) -> String {
    let Some(start) = ["{\"", "{\\\"", "{\\\\"].iter().filter_map(|opening| message.find(opening)).min() else {
        return message.to_owned();
    };
    let (before, quoted) = message.split_at(start);
    format!("{before}{{{HIDDEN}}}{}", quoted.rsplit_once('}').map_or("", |(_, after)| after))
}
