//! The assignments in a shell script, found by reading it. It is never run.

use std::collections::BTreeMap;

pub(super) struct Assignment {
    pub name: String,
    /// Without its quotes, and not yet expanded.
    pub value: String,
    /// It stands in an `if`, a `case`, a loop or a function, or after `&&` or `||`.
    pub is_conditional: bool,
}

pub(super) fn assignments(script: &str) -> Vec<Assignment> {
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

/// Any form of `${NAME…}` is taken for the plain value, which is what the usual `:-` and `:+`
/// idioms come to.
pub(super) fn expand(text: &str, values: &BTreeMap<String, String>) -> String {
    let mut expanded = String::new();
    let mut rest = text;
    while let Some((before, reference)) = rest.split_once('$') {
        expanded.push_str(before);
        let inner = reference.trim_start_matches('{');
        let name_length = inner.find(|c| !is_part_of_name(c)).unwrap_or(inner.len());
        let (name, after_name) = inner.split_at(name_length);
        expanded.push_str(values.get(name).map_or("", String::as_str));
        rest = after_name;
        if reference.starts_with('{')
            && let Some((operator, after_brace)) = after_name.split_once('}')
        {
            // As in `${X:+$X }quiet`.
            if operator.ends_with(' ') {
                expanded.push(' ');
            }
            rest = after_brace;
        }
    }
    expanded + rest
}

fn is_part_of_name(character: char) -> bool {
    character.is_ascii_alphanumeric() || character == '_'
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_assignment_is_conditional_in_a_block_or_after_a_test() {
        let script = "A=1; if true; then B=2; fi; C=3\ntrue && export D=4\nE=5";
        let mut found = assignments(script);
        assert_eq!(found.len(), 5);
        found.retain(|assignment| assignment.is_conditional);
        let names: Vec<&str> = found.iter().map(|each| each.name.as_str()).collect();
        assert_eq!(names, ["B", "D"]);
    }

    #[test]
    fn each_form_of_a_reference_gives_the_plain_value() {
        let values = BTreeMap::from([("X".to_owned(), "ro".to_owned())]);
        assert_eq!(expand("$X,${X},${X:-rw},$Y", &values), "ro,ro,ro,");
        assert_eq!(expand("${X:+$X }quiet", &values), "ro quiet");
    }
}
