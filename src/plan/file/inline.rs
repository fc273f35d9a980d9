//! The `{{ }}` in a step's `params`, `name` and `confirm`, or in a stack file. Only ours are rendered, so that a Go template stays as it is.

use std::ops::Range;

use serde_json::Value;

use crate::report::Result;

/// What an expression has to start with to be ours. A name counts only as a whole word.
#[derive(Clone, Copy)]
pub struct Starts(pub &'static [&'static str]);

pub const OF_PLAN: Starts = Starts(&["values", "args", "release", "run"]);

/// Renders one `{{ }}`.
pub type Render<'a> = &'a dyn Fn(&str) -> Result<String>;

impl Starts {
    fn begins(self, expression: &str) -> bool {
        let is_of_name = |c: char| c.is_alphanumeric() || c == '_';
        self.0.iter().any(|start| {
            expression
                .strip_prefix(start)
                .is_some_and(|rest| !(start.ends_with(is_of_name) && rest.starts_with(is_of_name)))
        })
    }

    /// As in `{{ not variables.debug }}`. No Go template has such a word.
    fn has_a_variable(self, inside: &str) -> bool {
        let expression = inside.split(['{', '}']).next().unwrap_or_default();
        expression.split([' ', '(', '[']).any(|word| word.starts_with("variables.") && self.begins(word))
    }

    /// Where our expressions are.
    pub fn expressions(self, text: &str) -> impl Iterator<Item = Range<usize>> {
        let mut from = 0;
        std::iter::from_fn(move || {
            loop {
                let start = from + text.get(from..)?.find("{{")?;
                let inside = text.get(start + 2..)?;
                if self.begins(inside.trim_start_matches(['-', '+']).trim_start()) || self.has_a_variable(inside) {
                    from = start + 2 + inside.find("}}")? + 2;
                    return Some(start..from);
                }
                from = start + 1;
            }
        })
    }

    pub fn is_one_expression(self, value: &Value) -> bool {
        value.as_str().is_some_and(|text| self.expressions(text).next() == Some(0..text.len()))
    }

    pub fn has_expressions(self, value: &Value) -> bool {
        match value {
            Value::String(text) => self.expressions(text).next().is_some(),
            Value::Array(items) => items.iter().any(|item| self.has_expressions(item)),
            Value::Object(fields) => fields.values().any(|field| self.has_expressions(field)),
            _ => false,
        }
    }

    pub fn text(self, text: &str, render: Render<'_>) -> Result<String> {
        let (mut rendered, mut from) = (String::new(), 0);
        for range in self.expressions(text) {
            rendered.push_str(text.get(from..range.start).unwrap_or_default());
            from = range.end;
            rendered.push_str(&render(text.get(range).unwrap_or_default())?);
        }
        Ok(rendered + text.get(from..).unwrap_or_default())
    }
}

pub fn value(written: &Value, render: Render<'_>) -> Result<Value> {
    Ok(match written {
        Value::String(one) => OF_PLAN.text(one, render)?.into(),
        Value::Array(items) => items.iter().map(|item| value(item, render)).collect::<Result<_>>()?,
        Value::Object(fields) => {
            fields.iter().map(|(key, field)| Ok((key.clone(), value(field, render)?))).collect::<Result<_>>()?
        }
        other => other.clone(),
    })
}

/// Splits a command into words with each expression kept whole, so that no value can add a word or close a quote.
/// `None` for an unclosed quote.
pub fn words(line: &str) -> Option<Vec<String>> {
    // No command can hold a NUL, so it is free to stand for an expression.
    let mut kept = OF_PLAN.expressions(line).filter_map(|range| line.get(range));
    let words = shlex::split(&OF_PLAN.text(line, &|_| Ok("\0".into())).ok()?)?;
    let restore = |word: &String| {
        word.split('\0')
            .enumerate()
            .map(|(index, part)| [if index == 0 { "" } else { kept.next().unwrap_or_default() }, part].concat())
            .collect()
    };
    Some(words.iter().map(restore).collect())
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn only_expressions_that_start_from_our_names_are_rendered() {
        let rendered = OF_PLAN
            .text("{{.Name}} {{ values.a }} {{range .x}} {{- args['b'] }} {{ runner }} {{{ run.id }} {{ run", &|_| {
                Ok("X".into())
            });
        assert_eq!(rendered.unwrap(), "{{.Name}} X {{range .x}} X {{ runner }} {X {{ run");
    }

    #[test]
    fn a_variable_makes_an_expression_a_stacks_wherever_it_stands() {
        let text = "{{ not variables.a }} {{ .Values.variables.a }} {{ 1 + (variables.b) }}";
        let rendered = |starts: Starts| starts.text(text, &|_| Ok("X".into())).unwrap();
        assert_eq!([rendered(Starts(&["variables."])), rendered(OF_PLAN)], ["X {{ .Values.variables.a }} X", text]);
    }

    #[test]
    fn a_command_is_split_around_its_expressions() {
        let words = words(r#"cp {{ args.a | default("x y") }} 'to {{ run.id }}'/{{ values.b }}"#).unwrap();
        assert_eq!(words, ["cp", r#"{{ args.a | default("x y") }}"#, "to {{ run.id }}/{{ values.b }}"]);
    }

    proptest! {
        #[test]
        fn an_argument_is_one_word_whatever_it_contains(argument in r#"[ a'"\\$;{}\n]{0,12}"#) {
            let rendered: Vec<_> = words("echo {{ args.a }} end").unwrap().iter().map(|word| OF_PLAN.text(word, &|_| Ok(argument.clone())).unwrap()).collect();
            prop_assert_eq!(rendered, ["echo", argument.as_str(), "end"]);
        }
    }
}
