//! A file that is cut off proves nothing absent, and clears nothing that it lacks.

use crate::support::{Folder, analyse, findings, fixture, problems};
use rdmascope::checks::Status;
use rdmascope::data::Coverage;
use rdmascope::{diff, formats};

/// Whether the cut leaves only whole records, or what a paste leaves of them. No reader can see such a cut.
fn is_between_records(text: &str, length: usize) -> bool {
    let (kept, lost) = text.split_at(length);
    kept.trim_end_matches(['\t', ' ']).ends_with("\n\n") || lost.starts_with("\n\n")
}

pub fn assert_lspci_cuts_prove_nothing(text: &str, count: usize) {
    let whole = analyse(formats::parse(text).unwrap());
    let true_faults = findings(&whole, Status::Warn);
    let mut rng = fastrand::Rng::with_seed(7);
    for _ in 0..count {
        let mut length = rng.usize(text.find('\n').unwrap() + 2..text.len());
        if rng.bool() {
            length = text[..length].rfind('\n').unwrap() + 1;
        }
        let place = &text[length.saturating_sub(300)..length];
        let cut = analyse(formats::parse(&text[..length]).unwrap());
        if cut.model.snapshot.pci.coverage == Coverage::Complete {
            let is_bare_heading = text[..length].lines().count() == 1;
            assert!(
                is_between_records(text, length) || is_bare_heading,
                "taken for whole:\n{place}"
            );
            continue;
        }
        let invented: Vec<_> = findings(&cut, Status::Warn)
            .into_iter()
            .filter(|each| !true_faults.contains(each))
            .collect();
        assert!(invented.is_empty(), "{invented:?} after:\n{place}");
        assert!(cut.verdict.count(Status::Unknown) > 0, "{place}");
        assert_eq!(diff::on_node(&whole.model, &cut.model), [], "{place}");
    }
}

#[test]
fn a_cut_lspci_listing_gives_no_fault_and_no_all_clear() {
    let text = fixture("server.lspci");
    assert_lspci_cuts_prove_nothing(&text, 200);
    let brief: String = text
        .split_inclusive('\n')
        .filter(|line| line.starts_with('0'))
        .collect();
    let report = format!("{brief}____________\n{text}");
    for length in (report.len() - text.len() + 200..report.len()).step_by(211) {
        let found = findings(
            &analyse(formats::parse(&report[..length]).unwrap()),
            Status::Warn,
        );
        assert!(
            found
                .iter()
                .all(|each| each == "FAIL acs.redirect 0000:02:01.0"),
            "{length}: {found:?}"
        );
    }
}

#[test]
fn a_last_record_is_whole_with_a_blank_line_a_prompt_or_a_fence_after_it() {
    let open = fixture("server.lspci").trim_end().to_owned() + "\n";
    let gap = |after: &str| {
        formats::parse(&(open.clone() + after))
            .unwrap()
            .pci
            .coverage
            .shortfall()
            .cloned()
    };
    assert!(
        gap("")
            .unwrap()
            .reason
            .contains("none follows 0000:07:00.0")
    );
    for after in [
        "\n",
        "[root@gpu01 ~]# ",
        "```\n",
        "\nCA 'mlx5_0'\n\tCA type: MT4129\n",
    ] {
        assert_eq!(gap(after), None, "{after}");
    }
}

#[test]
fn a_device_that_really_has_no_driver_still_fails() {
    let text = fixture("server.lspci").replacen("\tKernel driver in use: nvidia\n", "", 1);
    let found = problems(&analyse(formats::parse(&text).unwrap()));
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
