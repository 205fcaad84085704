//! `-F`, given more than once.

use crate::support::{Folder, NONE, fixture};

#[test]
fn files_of_different_parts_combine() {
    let folder = Folder::new();
    for name in ["server.lspci", "subnet.ports", "subnet.iblinkinfo"] {
        folder.write(name, fixture(name));
    }
    let both = folder
        .sh("rdmascope -F server.lspci check -F subnet.ports --json")
        .exits(100);
    assert_eq!(both.blamed("fail", "acs."), ["0000:02:01.0"]);
    assert_eq!(both.blamed("ok", "fabric.duplicate-lid").len(), 1);
    assert_eq!(both.blamed("unknown", ""), NONE);
    folder
        .sh("rdmascope -F subnet.ports -F subnet.iblinkinfo check")
        .exits(2)
        .says("rdmascope diff");
}

fn blamed_by_status(folder: &Folder, first: &str, second: &str) -> [Vec<String>; 5] {
    let script = format!("rdmascope -F {first} -F {second} check --json");
    let ran = folder.sh(&script).exits(100);
    assert_eq!(ran.blamed("fail", "fabric.no-sm"), NONE, "{script}");
    ["fail", "warn", "unknown", "note", "ok"].map(|status| ran.blamed(status, ""))
}

#[test]
fn the_order_of_files_makes_no_difference() {
    let folder = Folder::new();
    let other_subnet = fixture("subnet.ibnetdiscover")
        .replace("c42a1", "d42a1")
        .replace("b8cef6", "c8cef6");
    folder.write("other.topo", other_subnet);
    folder.sh("rdmascope --demo dump -o whole").exits(0);
    folder.sh("rdmascope --demo dump --hops 1 -o near").exits(0);
    // One of the demo's nodes does not answer.
    folder.sh("rdmascope --demo discover >own.topo").exits(3);
    for (first, second) in [
        ("whole", "other.topo"),
        ("near", "other.topo"),
        ("near", "own.topo"),
    ] {
        let forward = blamed_by_status(&folder, first, second);
        let backward = blamed_by_status(&folder, second, first);
        assert_eq!(forward, backward, "{first} {second}");
    }
}
