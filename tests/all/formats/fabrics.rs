//! The listings of `ibnetdiscover` and `iblinkinfo`.

use super::{LISTINGS, cables, read, shortfall};
use crate::support::fixture;
use rdmascope::data::Coverage;
use rdmascope::formats;

#[test]
fn each_listing_of_one_subnet_gives_the_same_cables() {
    let expected = cables(&read(fixture("subnet.ibnetdiscover")));
    assert_eq!(expected.len(), 7, "{expected:?}");
    assert!(expected.contains("leaf0001 port 2 to gpu0000 mlx5_3 4xHDR LID 6"));
    for name in LISTINGS {
        let snapshot = read(fixture(name));
        assert_eq!(cables(&snapshot), expected, "{name}");
        assert_eq!(snapshot.fabric.coverage, Coverage::Complete, "{name}");
    }
}

#[test]
fn the_odd_forms_of_a_topology_file_are_read() {
    let text = "Chassis 1 (guid 0x10)\n# Spine Nodes\nswitchguid=0x20(20)\t# ISR9288 Spine 1\n\
        Switch\t4 \"S-0000000000000020\"\t\t# \"a \"#\" [1] lid 9\" base port 0 lid 2 lmc 0\n\
        [1](1/1/1)\t\"H-0000000000000030\"[1](31) \t\t# \"\" lid 3 4xFDR10 s=4 w=2 v=4\n\
        [2][ext 7]\t\"S-0000000000000020\"[3](1/3/1)\t\t# \"a\" lid 2 12xXDR\n\
        [3]\t\"S-0000000000000020\"[2][ext 7]\t\t# \"a\" lid 2 12xXDR\n\
        Non-Chassis Nodes\nCa\t2 \"H-0000000000000030\"\t\t# \"\"\n\
        [1](31) \t\"S-0000000000000020\"[1](1/1/1)\t\t# lid 3 lmc 1 \"a\" lid 2 4xFDR10\n";
    let snapshot = read(text);
    let name = "a \"#\" [1] lid 9";
    let expected = [
        format!("{name} port 1 to 0x0000000000000030 port 1 4xFDR10 LID 2"),
        format!("{name} port 2 to {name} port 3 12xXDR LID 2"),
    ];
    assert_eq!(cables(&snapshot), expected.into());
    assert_eq!(snapshot.fabric.coverage, Coverage::Complete);
}

#[test]
fn a_cut_off_listing_is_whole_in_its_cables_or_called_incomplete() {
    for name in LISTINGS {
        let text = fixture(name);
        let whole = cables(&read(&text));
        let mut incomplete_count = 0;
        for length in (0..text.len()).step_by(7) {
            let Ok(snapshot) = formats::parse(&text[..length]) else {
                continue;
            };
            if snapshot.fabric.coverage != Coverage::Complete {
                incomplete_count += 1;
                continue;
            }
            // A cut between lines that leaves one switch and its own hosts is a whole fabric, as
            // far as anyone can tell.
            let switches = snapshot.fabric.nodes.iter().filter(|node| node.is_switch());
            let is_island = switches.count() == 1 && name.contains("iblinkinfo");
            if !is_island {
                assert_eq!(cables(&snapshot), whole, "{name} cut at {length}");
            }
        }
        assert!(incomplete_count > 100, "{name}: {incomplete_count}");
    }
}

#[test]
fn a_second_sweep_is_reported_only_if_it_differs() {
    let subnet = fixture("subnet.ibnetdiscover");
    assert_eq!(read(subnet.repeat(2)).fabric.coverage, Coverage::Complete);
    let recabled = read(subnet.clone() + &subnet.replace("\"[2]", "\"[7]"));
    assert!(shortfall(&recabled).contains("second sweep"));
    assert_eq!(cables(&recabled), cables(&read(subnet)));
}
