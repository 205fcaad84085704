//! Keeps the docs true. After changing a key or a rule, run with `UPDATE_DOCS=1`.

use crate::support::{Folder, fixture, project};
use rdmascope::checks::rules;
use rdmascope::diff::ChangeId;
use rdmascope::sim::demo;
use rdmascope::tui::keys::BINDINGS;
use std::collections::BTreeMap;
use std::fs;

/// Compares the rows under `heading` in a page with `rows`.
fn assert_table(page: &str, heading: &str, rows: impl Iterator<Item = String>) {
    let text = fs::read_to_string(project(page)).unwrap();
    let (before, rest) = text.split_once(heading).unwrap();
    let after = rest.find("\n\n").map_or("\n", |end| &rest[end..]);
    let expected = format!(
        "{before}{heading}{}{after}",
        rows.map(|row| format!("\n{row}")).collect::<String>()
    );
    if std::env::var_os("UPDATE_DOCS").is_some() {
        return fs::write(project(page), expected).unwrap();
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
fn the_table_of_change_ids_is_true() {
    let mut families: BTreeMap<&str, Vec<String>> = BTreeMap::new();
    for id in ChangeId::ALL {
        let (family, name) = id.name().split_once('.').unwrap();
        families
            .entry(family)
            .or_default()
            .push(format!("`{name}`"));
    }
    let rows = families
        .iter()
        .map(|(family, names)| format!("| `{family}.` | {} |", names.join(", ")));
    assert_table("docs/formats.md", "| Family | Names |\n|---|---|", rows);
}

#[test]
fn every_command_and_option_is_documented() {
    let page = fs::read_to_string(project("docs/commands.md")).unwrap();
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

/// What one line of the guide must do.
struct Example {
    /// All that follows `rdmascope`, up to a comment.
    arguments: &'static str,
    status: i32,
    prints: &'static str,
}

const fn example(arguments: &'static str, status: i32, prints: &'static str) -> Example {
    Example {
        arguments,
        status,
        prints,
    }
}

/// In the guide's order, since a line may use what an earlier one left.
const EXAMPLES: &[Example] = &[
    example("check", 100, "FAIL\tACS on"),
    example("paths", 0, "NCCL_IB_HCA"),
    example("paths --matrix", 0, "PIX"),
    example("check --hops all --interval 10", 100, "symbol_error"),
    example("counters --interval 10 --problems", 3, "symbol_error="),
    example("trace 'gpu-017 mlx5_0' 'gpu-042 mlx5_3'", 0, "leaf-12"),
    example("setpci-acs -n", 0, "ECAP_ACS+0x6.w=0011"),
    example("setpci-acs", 0, "0x001d -> 0x0011"),
    example("write-grub-acs", 0, "config_acs"),
    example("setpci-acs --undo", 0, "Undone."),
    example("write-grub-acs --remove", 0, "remove"),
    example("discover > known-good.topo", 3, "leaf-04"),
    example("diff known-good.topo", 3, "No differences"),
    example("check --hops all", 100, "leaf-04 port 19"),
    example("dump --hops 1 -o good.json.gz", 0, ""),
    example(
        "check --baseline good.json.gz --fail-on warn",
        100,
        "than in the baseline (1 file)",
    ),
    example("dump -o yesterday.json.gz", 0, "no umad device"),
    example("diff yesterday.json.gz", 3, "No differences"),
    example("--baseline yesterday.json.gz", 3, "H100"),
    example("diff dumps/*", 0, "1 host (3 dumps) in agreement"),
    example("cc", 0, "mlx5_7"),
    example("cc explain rp_time_reset", 0, "rp_time_reset"),
    example("cc save before.conf", 0, "Saved the values of 10 devices"),
    example(
        "cc set rp_time_reset=600 rp_ai_rate=10 --all",
        0,
        "Written and read back",
    ),
    example("cc undo", 0, "Undone."),
    example("cc apply before.conf", 0, "Nothing to change"),
    example("ticket/lspci.txt ticket/ibnetdiscover.txt", 0, "3 switches"),
    example("-F ticket/lspci.txt check", 100, "FAIL\tACS on"),
    example(
        "-F ticket/lspci.txt setpci-acs -n",
        0,
        "setpci -r -s 0000:02:01.0",
    ),
];

/// Picks a stand-in for the node: a tree for changes, else the demo. The demo's errors rise with
/// the clock, so the dump that is compared later comes from the tree too.
const SUDO: &str = r#"sudo() {
    case "$*" in
        *' -n' | *'cc save'* | *'dump -o'* | *'diff yesterday'*) "$@" --root node;;
        *-acs* | *'cc '*) "$@" --root node --yes;;
        *) "$@" --demo;;
    esac
}"#;

/// The lines of a page's `sh` blocks, without their comments.
fn shell_lines(page: &str) -> Vec<&str> {
    let mut lines = Vec::new();
    for rest in page.split("```sh\n").skip(1) {
        let (block, _) = rest.split_once("```").unwrap();
        for line in block.lines() {
            lines.push(line.split(" #").next().unwrap().trim_end());
        }
    }
    lines
}

fn folder_for_the_guide() -> Folder {
    let folder = Folder::with_node(&demo::with_faults().server.files);
    folder.write("ticket/lspci.txt", fixture("server.lspci"));
    folder.write("ticket/ibnetdiscover.txt", fixture("subnet.ibnetdiscover"));
    folder.sh("mkdir dumps").exits(0);
    for number in 1..=3 {
        let dump = format!("rdmascope --demo dump --hops 1 -o dumps/gpu{number}.json.gz");
        folder.sh(&dump).exits(0);
    }
    folder
}

#[test]
fn each_example_of_the_guide_does_what_is_expected_of_it() {
    let guide = fs::read_to_string(project("docs/guide.md")).unwrap();
    let lines = shell_lines(&guide);
    let in_guide: Vec<_> = lines
        .iter()
        .map(|line| {
            line.trim_start_matches("sudo ")
                .trim_start_matches("rdmascope ")
        })
        .collect();
    let expected: Vec<_> = EXAMPLES.iter().map(|each| each.arguments).collect();
    assert_eq!(in_guide, expected, "each line needs its row in EXAMPLES");

    let folder = folder_for_the_guide();
    let mut wrong = Vec::new();
    for (line, example) in lines.iter().zip(EXAMPLES) {
        let quick = line.replace("--interval 10", "--interval 0.1");
        let ran = folder.sh(&format!("{SUDO}\n{quick}"));
        let printed = ran.out + &ran.err;
        if ran.code != example.status || !printed.contains(example.prints) {
            wrong.push(format!("`{line}` exited {}:\n{printed}", ran.code));
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}
