//! A file that is cut off proves nothing absent, and clears nothing that it lacks.

use crate::support::{Folder, analyse, findings, fixture, problems};
use rdmascope::checks::Status;
use rdmascope::data::Coverage;
use rdmascope::report::Analysis;
use rdmascope::{diff, formats};
use std::sync::Arc;

fn analyse_text(text: &str) -> Arc<Analysis> {
    analyse(formats::parse(text).unwrap())
}

/// Whether the cut leaves only whole records, or what a paste leaves of them. No reader can see
/// such a cut.
fn is_between_records(text: &str, length: usize) -> bool {
    let (kept, lost) = text.split_at(length);
    kept.trim_end_matches(['\t', ' ']).ends_with("\n\n") || lost.starts_with("\n\n")
}

/// A length that keeps the first line. Half of them end with a whole line.
fn random_cut(text: &str, rng: &mut fastrand::Rng) -> usize {
    let length = rng.usize(text.find('\n').unwrap() + 2..text.len());
    if rng.bool() {
        return text[..length].rfind('\n').unwrap() + 1;
    }
    length
}

/// Cuts the text in `count` places. No cut may invent a fault or a difference, or pass for whole.
pub fn assert_lspci_cuts_prove_nothing(text: &str, count: usize) {
    let whole = analyse_text(text);
    let true_faults = findings(&whole, Status::Warn);
    let mut rng = fastrand::Rng::with_seed(7);
    for _ in 0..count {
        let length = random_cut(text, &mut rng);
        let place = &text[length.saturating_sub(300)..length];
        let cut = analyse_text(&text[..length]);
        if cut.model.snapshot.pci.coverage == Coverage::Complete {
            let is_bare_heading = text[..length].lines().count() == 1;
            assert!(
                is_between_records(text, length) || is_bare_heading,
                "taken for whole:\n{place}"
            );
            continue;
        }
        for fault in findings(&cut, Status::Warn) {
            assert!(true_faults.contains(&fault), "{fault} after:\n{place}");
        }
        assert!(cut.verdict.count(Status::Unknown) > 0, "{place}");
        assert_eq!(diff::on_node(&whole.model, &cut.model), [], "{place}");
    }
}

#[test]
fn a_cut_lspci_listing_gives_no_fault_and_no_all_clear() {
    assert_lspci_cuts_prove_nothing(&fixture("server.lspci"), 200);
}

#[test]
fn a_bug_report_that_is_cut_in_its_second_listing_invents_no_fault() {
    let verbose = fixture("server.lspci");
    let brief: String = verbose
        .split_inclusive('\n')
        .filter(|line| line.starts_with('0'))
        .collect();
    for length in (200..verbose.len()).step_by(211) {
        let report = format!("{brief}____________\n{}", &verbose[..length]);
        for fault in findings(&analyse_text(&report), Status::Warn) {
            assert_eq!(fault, "FAIL acs.redirect 0000:02:01.0", "{length}");
        }
    }
}

#[test]
fn a_last_record_is_whole_with_a_blank_line_a_prompt_or_a_fence_after_it() {
    let unclosed = fixture("server.lspci").trim_end().to_owned() + "\n";
    let pci = formats::parse(&unclosed).unwrap().pci;
    let reason = &pci.coverage.shortfall().unwrap().reason;
    assert!(reason.contains("none follows 0000:07:00.0"), "{reason}");
    for after in [
        "\n",
        "[root@gpu01 ~]# ",
        "```\n",
        "\nCA 'mlx5_0'\n\tCA type: MT4129\n",
    ] {
        let pci = formats::parse(&format!("{unclosed}{after}")).unwrap().pci;
        assert_eq!(pci.coverage, Coverage::Complete, "{after}");
    }
}

#[test]
fn a_device_that_really_has_no_driver_still_fails() {
    let text = fixture("server.lspci").replacen("\tKernel driver in use: nvidia\n", "", 1);
    let found = problems(&analyse_text(&text));
    assert!(
        found.contains(&"FAIL gpudirect.no-driver 0000:03:00.0".into()),
        "{found:?}"
    );
}

#[test]
fn a_dump_that_holds_nothing_is_no_all_clear() {
    let folder = Folder::new();
    for snapshot in ["{}", r#"{"pci":{"coverage":"complete","data":{}}}"#] {
        folder.write(
            "empty",
            format!(r#"{{"format":"rdmascope","version":1,"snapshot":{snapshot}}}"#),
        );
        folder
            .sh("rdmascope -F empty check")
            .exits(3)
            .says("Nothing was checked");
    }
}
