//! Finds the random parts of a text from two renderings of it, and what stands in their place in an earlier one.

use std::ops::Range;

use similar::{Algorithm, DiffTag, capture_diff_slices};

/// Two random texts may agree on a shorter stretch by chance.
const SHORTEST_FIXED: usize = 4;
/// How many words and signs beside a random part are looked for in the earlier text.
const CONTEXT: usize = 16;

/// Where `first` differs from `second`. It is all of `first` if they have next to nothing in common.
pub fn random_parts(first: &str, second: &str) -> Vec<Range<usize>> {
    let (ours, theirs) = (tokens(first), tokens(second));
    let offset = |index: usize| ours.iter().take(index).map(|token| token.len()).sum::<usize>();
    let mut parts: Vec<Range<usize>> = Vec::new();
    for change in capture_diff_slices(Algorithm::Myers, &ours, &theirs) {
        let (tag, old, new) = change.as_tag_tuple();
        if tag == DiffTag::Equal {
            continue;
        }
        let mut part = offset(old.start)..offset(old.end);
        // A word may have a fixed start, as in `token` followed by digits.
        let (word, other) = (&first[part.clone()], theirs[new].concat());
        let shared: usize =
            word.chars().zip(other.chars()).take_while(|(a, b)| a == b).map(|(a, _)| a.len_utf8()).sum();
        part.start += if shared >= SHORTEST_FIXED { shared } else { 0 };
        match parts.last_mut() {
            Some(last) if part.start - last.end < SHORTEST_FIXED => last.end = part.end,
            _ => parts.push(part),
        }
    }
    let random: usize = parts.iter().map(Range::len).sum();
    if !parts.is_empty() && first.len() - random < SHORTEST_FIXED {
        return vec![Range { start: 0, end: first.len() }];
    }
    parts
}

/// What `earlier` has in the place of each of the `parts` of `text`. `None` if a place cannot be told for certain.
pub fn counterparts<'a>(text: &str, parts: &[Range<usize>], earlier: &'a str) -> Option<Vec<&'a str>> {
    let (mut found, mut rest, mut fixed_from) = (Vec::new(), earlier, 0);
    for (index, part) in parts.iter().enumerate() {
        let fixed_until = parts.get(index + 1).map_or(text.len(), |next| next.start);
        rest = after(&text[fixed_from..part.start], rest)?;
        let length = length_before(&text[part.end..fixed_until], rest, part.len())?;
        found.push(&rest[..length]);
        (rest, fixed_from) = (&rest[length..], part.end);
    }
    Some(found)
}

/// What follows the longest end of `fixed` that `text` has. That end must hold a whole word, and be there once.
fn after<'a>(fixed: &str, text: &'a str) -> Option<&'a str> {
    if let Some(rest) = text.strip_prefix(fixed) {
        return Some(rest);
    }
    let tokens = tokens(fixed);
    let last_word = tokens.iter().rposition(|token| token.starts_with(char::is_alphanumeric))?;
    let ends = (last_word.saturating_sub(CONTEXT)..=last_word).map(|from| tokens[from..].concat());
    // A shorter end may be the start of the random part, on which two draws agreed by chance.
    for end in ends.filter(|end| end.len() >= SHORTEST_FIXED) {
        let splits_a_word =
            |at: usize| end.starts_with(char::is_alphanumeric) && text[..at].ends_with(char::is_alphanumeric);
        let mut places = text.match_indices(&end).map(|(at, _)| at).filter(|at| !splits_a_word(*at));
        if let Some(at) = places.next() {
            return places.next().is_none().then(|| &text[at + end.len()..]);
        }
    }
    None
}

/// How much of `text` comes before `fixed`, of which only the start may be there.
fn length_before(fixed: &str, text: &str, usual: usize) -> Option<usize> {
    let tokens = tokens(fixed);
    let Some(first) = tokens.first() else { return Some(text.len()) };
    if let Some(whole) = text.strip_suffix(fixed).filter(|part| !part.contains('\n')) {
        return Some(whole.len());
    }
    if text.get(usual..).is_some_and(|rest| rest.starts_with(first)) && !text[..usual].contains('\n') {
        return Some(usual);
    }
    // One sign alone could be inside a password.
    let fewest = if *first == "\n" { 1 } else { tokens.len().min(2) };
    let mut starts = (fewest..=tokens.len().min(CONTEXT)).rev().map(|count| tokens[..count].concat());
    starts.find_map(|start| text.find(&start).filter(|at| !text[..*at].contains('\n')))
}

/// Words, and each other character by itself.
fn tokens(text: &str) -> Vec<&str> {
    let (mut tokens, mut rest) = (Vec::new(), text);
    while let Some(first) = rest.chars().next() {
        let word = rest.find(|c: char| !c.is_alphanumeric()).unwrap_or(rest.len());
        let (token, after) = rest.split_at(word.max(first.len_utf8()));
        tokens.push(token);
        rest = after;
    }
    tokens
}

#[cfg(test)]
mod tests {
    use rand::prelude::*;

    use super::*;

    fn found<'a>(template: &str, earlier: &'a str) -> Option<Vec<&'a str>> {
        let [first, second] = ["Qm7xT2pL", "zK4wN9vB"].map(|random| template.replace('*', random));
        counterparts(&first, &random_parts(&first, &second), earlier)
    }

    #[test]
    fn the_earlier_part_is_found_by_what_stands_around_it() {
        for (template, earlier, expected) in [
            ("*", "any old text", Some(vec!["any old text"])),
            ("postgres://app:*@db/two", "postgres://app:oldoldol@db/one", Some(vec!["oldoldol"])),
            ("postgres://app:*@db/one", "postgres://app:p@ss@db/one", Some(vec!["p@ss"])),
            ("postgresql://app:*@other/two", "postgres://app:oldoldol@db/one", Some(vec!["oldoldol"])),
            ("token*", "tokenOLD", Some(vec!["OLD"])),
            ("port=2\nkey=*\nsalt=*\n", "port=1\nkey=a\nextra=1\nsalt=b\n", Some(vec!["a", "b"])),
            ("port=1\nkey=*\n", "port=1\nmonkey=oldoldol\n", None),
            ("postgres://app:*@db", "unrelated", None),
        ] {
            assert_eq!(found(template, earlier), expected, "{template}");
        }
    }

    #[test]
    fn a_random_password_is_found_whole_or_not_at_all() {
        let mut random = StdRng::seed_from_u64(7);
        let mut password = || (0..20).map(|_| char::from(random.random_range(b'!'..=b'~'))).collect::<String>();
        for template in ["*", "amqp://user:*@broker:5672/", "é: \"*\"\nother: 1\n"] {
            for _ in 0..500 {
                let [first, second, earlier] = [(); 3].map(|()| template.replace('*', &password()));
                let parts = random_parts(&first, &second);
                let mut kept = first.clone();
                let Some(old) = counterparts(&first, &parts, &earlier) else { continue };
                parts.into_iter().zip(old).rev().for_each(|(part, old)| kept.replace_range(part, old));
                assert_eq!(kept, earlier, "from {first} and {second}");
            }
        }
    }
}
