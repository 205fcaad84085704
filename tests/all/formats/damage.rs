//! Damaged input is reported by its line, and never causes a panic.

use super::{dump_of, read, samples, shortfall};
use crate::support::{analyse, fixture, seeded};
use fastrand::Rng;
use proptest::prelude::*;
use rdmascope::formats::{self, profile};
use rdmascope::report::{Table, fabric::PortTable, paths::PathTable, pci::PciTable};

#[test]
fn an_unreadable_line_is_reported_by_its_number() {
    for (name, good, bad) in [
        ("subnet.ibnetdiscover", "lid 4 4xHDR", "lid 4 4xH"),
        ("subnet.ports", "4x HDR -", "4x HDR +"),
        ("subnet.iblinkinfo", ")==>", ")"),
        ("server.lspci", "Width x16", "Wid"),
    ] {
        let text = fixture(name);
        let number = text.lines().position(|line| line.contains(good)).unwrap() + 1;
        let reason = shortfall(&read(text.replacen(good, bad, 1)));
        let expected = format!("line {number} looks like data");
        assert!(reason.contains(&expected), "{name}: {reason}");
    }
}

#[test]
fn an_ambiguous_profile_names_its_line() {
    for (text, start) in [
        ("rp_gd = 1,0", "line 1: rp_gd needs a whole number"),
        ("\nrp_gd = -1", "line 2: rp_gd needs a whole number"),
        (
            "rp_gd=10\nRPG_GD=11",
            "line 2: RPG_GD is 11 here, but 10 on line 1",
        ),
        ("rp_gd", "line 1: expected name = value"),
        ("rp_time_reset = 3 ms", "line 1: rp_time_reset needs"),
    ] {
        let error = profile::read(text).unwrap_err().to_string();
        assert!(error.starts_with(start), "{text}: {error}");
    }
}

fn sample_of_any_format(rng: &mut Rng) -> Vec<u8> {
    let mut samples = samples();
    let both = read(fixture("subnet.ibnetdiscover") + &fixture("server.lspci"));
    samples.push(dump_of(&both));
    samples.push(fixture("profile.conf"));
    samples.push(fixture("../tests/rig/rdma_topo/grace-dma/dump.json"));
    samples.swap_remove(rng.usize(..samples.len())).into_bytes()
}

/// Changes a byte, repeats or drops a span, cuts off the end, or changes a span's digits. Some
/// bytes are always left.
fn damage(bytes: &mut Vec<u8>, rng: &mut Rng) {
    let start = rng.usize(..bytes.len());
    let span = start..bytes.len().min(start + rng.usize(1..200));
    match rng.u8(..5) {
        0 => bytes[start] = rng.u8(..),
        1 => *bytes = [&bytes[..span.end], &bytes[span.start..]].concat(),
        2 if span.len() < bytes.len() => {
            bytes.drain(span);
        }
        3 => bytes.truncate(start.max(bytes.len() * 9 / 10) + 1),
        _ => {
            for byte in bytes[span].iter_mut().filter(|byte| byte.is_ascii_digit()) {
                *byte = rng.digit(10) as u8;
            }
        }
    }
}

fn format_every_cell<T: Table>(table: T) {
    for row in 0..table.count() {
        table.details(row);
        for column in table.columns() {
            column.cell(&table, row);
        }
    }
}

proptest! {
    #![proptest_config(seeded(300))]

    #[test]
    fn damaged_input_never_panics(seed: u64) {
        let mut rng = Rng::with_seed(seed);
        let mut bytes = sample_of_any_format(&mut rng);
        for _ in 0..rng.usize(1..20) {
            damage(&mut bytes, &mut rng);
        }
        let _ = profile::read(&String::from_utf8_lossy(&bytes));
        if let Ok(snapshot) = formats::read(&bytes[..]) {
            prop_assert!(snapshot.fabric.is_consistent());
            let analysis = analyse(snapshot);
            format_every_cell(PortTable::of_fabric(analysis.clone()));
            format_every_cell(PathTable::new(analysis.clone()));
            format_every_cell(PciTable::unfolded(analysis.clone()));
            prop_assert_eq!(rdmascope::diff::on_node(&analysis.model, &analysis.model), []);
        }
    }
}
