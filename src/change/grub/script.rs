//! The assignments in a shell script, found by reading it. It is never run.

use std::collections::BTreeMap;

pub struct Assignment {
    pub name: String,
    /// Without its quotes, and not yet expanded.
    pub value: String,
    /// It stands in an `if`, a `case`, a loop or a function, or after `&&` or `||`.
    pub is_conditional: bool,
}

pub fn assignments(script: &str) -> Vec<Assignment> {
    let mut found = Vec::new();
    let mut open_blocks = 0usize;
    let mut follows_test = false;
    for word in shlex::Shlex::new(script) {
        let word = word.trim_end_matches(';');
        match word {
            "if" | "case" | "do" | "{" => open_blocks += 1,
            "fi" | "esac" | "done" | "}" => open_blocks = open_blocks.saturating_sub(1),
            _ => {}
        }
        if let Some((name, value)) = word.split_once('=') {
            let is_conditional = open_blocks > 0 || follows_test;
            found.push(Assignment {
                name: name.to_owned(),
                value: value.to_owned(),
                is_conditional,
            });
        }
        follows_test = matches!(word, "&&" | "||") || (follows_test && word == "export");
    }
    found
}

/// Any form of `${NAME…}` is taken for the plain value, which is what the usual `:-` and `:+` idioms come to.
pub fn expand(text: &str, values: &BTreeMap<String, String>) -> String {
    let mut expanded = String::new();
    let mut rest = text;
    while let Some((before, reference)) = rest.split_once('$') {
        expanded.push_str(before);
        let inner = reference.trim_start_matches('{');
        let name_length = inner
            .find(|c: char| !c.is_ascii_alphanumeric() && c != '_')
            .unwrap_or(inner.len());
        let (name, after_name) = inner.split_at(name_length);
        expanded.push_str(values.get(name).map_or("", String::as_str));
        rest = after_name;
        if let Some((operator, after)) = after_name
            .split_once('}')
            .filter(|_| reference.starts_with('{'))
        {
            expanded.push_str(if operator.ends_with(' ') { " " } else { "" });
            rest = after;
        }
    }
    expanded + rest
}
