//! Keeps the docs true. After changing a key or a rule, run with `UPDATE_DOCS=1`.

use crate::support::{Folder, fixture, project};
use rdmascope::checks::rules;
use rdmascope::sim::demo;
use rdmascope::tui::keys::BINDINGS;

/// Compares the rows under `heading` in a page with `rows`.
fn assert_table(page: &str, heading: &str, rows: impl Iterator<Item = String>) {
    let text = std::fs::read_to_string(project(page)).unwrap();
    let (before, rest) = text.split_once(heading).unwrap();
    let after = rest.find("\n\n").map_or("\n", |end| &rest[end..]);
    let expected = format!(
        "{before}{heading}{}{after}",
        rows.map(|row| format!("\n{row}")).collect::<String>()
    );
    if std::env::var_os("UPDATE_DOCS").is_some() {
        return std::fs::write(project(page), expected).unwrap();
    }
    assert!(
        text == expected,
        "{page} is out of date; run the tests with UPDATE_DOCS=1"
    );
}

#[test]
fn the_key_table_is_true() {
    let keys = |label: &str| {
        label
            .split(' ')
            .map(|key| format!("`{key}`"))
            .collect::<Vec<_>>()
            .join(" ")
    };
    assert_table(
        "docs/explorer.md",
        "| Keys | Action |\n|---|---|",
        BINDINGS
            .iter()
            .map(|binding| format!("| {} | {} |", keys(binding.label), binding.meaning)),
    );
}

#[test]
fn the_finding_table_is_true() {
    let row = |rule: &rules::Rule| {
        format!(
            "| `{}` | {} | {} | {} |",
            rule.id, rule.cause, rule.consequence, rule.fix
        )
    };
    assert_table(
        "docs/findings.md",
        "| Id | Cause | Effect | Fix |\n|---|---|---|---|",
        rules::all().map(row),
    );
}

#[test]
fn every_command_and_option_is_documented() {
    let page = std::fs::read_to_string(project("docs/commands.md")).unwrap();
    let mut ahead = vec![rdmascope::cli::command()];
    while let Some(command) = ahead.pop() {
        assert!(page.contains(command.get_name()), "{}", command.get_name());
        for argument in command
            .get_arguments()
            .filter(|argument| !argument.is_positional())
        {
            let spellings = [
                argument.get_long().map(|long| format!("--{long}")),
                argument.get_short().map(|short| format!("`-{short}")),
            ];
            assert!(
                spellings
                    .iter()
                    .flatten()
                    .any(|spelling| page.contains(spelling)),
                "{spellings:?}"
            );
        }
        ahead.extend(command.get_subcommands().cloned());
    }
}

/// Each `sh` block of the guide runs. `sudo` picks a stand-in for the node: a tree for changes, else the demo.
#[test]
fn the_guides_examples_run() {
    let folder = Folder::with_node(&demo::with_faults().server.files);
    folder.write("ticket/lspci.txt", fixture("server.lspci"));
    folder.write("ticket/ibnetdiscover.txt", fixture("subnet.ibnetdiscover"));
    folder.sh("mkdir dumps; for n in 1 2 3; do rdmascope --demo dump --hops 1 -o dumps/gpu$n.json.gz; done").exits(0);
    let sudo = r#"sudo() { case "$*" in *' -n'|*'cc save'*) "$@" --root node;; *-acs*|*'cc '*) "$@" --root node --yes;; *) "$@" --demo;; esac; }"#;
    let guide = std::fs::read_to_string(project("docs/guide.md")).unwrap();
    let blocks = guide
        .split("```sh\n")
        .skip(1)
        .map(|rest| rest.split("```").next().unwrap());
    let lines: Vec<_> = blocks.flat_map(str::lines).collect();
    assert!(lines.len() > 15);
    for line in lines {
        let ran = folder.sh(&format!(
            "{sudo}\n{}",
            line.replace("--interval 10", "--interval 0.1")
        ));
        assert!([0, 1, 3, 100].contains(&ran.code), "{line}: {ran:?}");
    }
}
