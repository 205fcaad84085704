//! Lines that come along when text is pasted from a terminal or a ticket.

/// What was typed at a shell's prompt, if the line is one.
pub(super) fn typed_at_prompt(line: &str) -> Option<&str> {
    let (before, after) = line.split_once(['$', '#', '%', '>'])?;
    let is_bare = before.is_empty() && !line.starts_with('#');
    let is_prompt = is_bare || before.contains(['@', '~']) || before.starts_with("PS ");
    let is_followed_by_space = after.is_empty() || after.starts_with(' ');
    (is_prompt && is_followed_by_space && !before.contains('=')).then(|| after.trim())
}

/// Whether the line opens or closes a Markdown code block, and holds nothing else but a
/// language's name.
pub(super) fn is_fence(line: &str) -> bool {
    let is_language = |rest: &str| rest.trim().bytes().all(|byte| byte.is_ascii_alphabetic());
    line.starts_with("```") && is_language(line.trim_start_matches('`'))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn prompts_and_fences_are_told_from_data() {
        assert_eq!(
            typed_at_prompt("[root@gpu01 ~]# cat profile"),
            Some("cat profile")
        );
        assert_eq!(typed_at_prompt("$"), Some(""));
        assert_eq!(typed_at_prompt("# a comment"), None);
        assert_eq!(typed_at_prompt("rp_gd = 10 # ask sam@site"), None);
        assert!(is_fence("```") && is_fence("```ini"));
        assert!(!is_fence("```[mlx5_3]") && !is_fence("```rp_gd 10"));
    }
}
