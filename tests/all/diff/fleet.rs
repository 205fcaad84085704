//! `diff` among many hosts.

use super::{between, edited};
use crate::support::{Folder, NONE, source_of};
use rdmascope::data::{Coverage, Gap, Guid, Section};
use rdmascope::formats;
use rdmascope::sim::demo::Scene;
use rdmascope::snapshot::{Part, Snapshot};
use serde_json::json;
use std::sync::Arc;

fn host(number: u64, edit: fn(&mut Scene)) -> Snapshot {
    let parts = [Part::PCI, Part::Host, Part::RDMA, Part::Congestion];
    let mut snapshot = source_of(edited(edit)).collect(&parts).unwrap();
    Arc::make_mut(&mut snapshot.host.data).name = Some(format!("gpu-{number}").into());
    for guid in Arc::make_mut(&mut snapshot.rdma.data)
        .iter_mut()
        .flat_map(|device| &mut device.node_guid)
    {
        *guid = Guid::new(guid.bits() + (number << 32));
    }
    snapshot
}

fn save(folder: &Folder, name: &str, snapshot: &Snapshot) {
    let mut bytes = Vec::new();
    formats::dump::write(snapshot, &mut bytes).unwrap();
    folder.write(name, bytes);
}

fn narrow_nic(scene: &mut Scene) {
    scene.server.train(scene.server.nics[0], 5, 8);
}

#[test]
fn between_hosts_only_settings_count_and_a_fleet_shows_its_odd_ones() {
    assert_eq!(between(host(1, |_| ()), host(2, |_| ())), NONE);
    let folder = Folder::new();
    for number in 1..=5 {
        save(
            &folder,
            &format!("{number}.json"),
            &host(number, if number == 4 { narrow_nic } else { |_| () }),
        );
    }
    folder
        .sh("rdmascope diff 1.json 2.json 3.json")
        .exits(0)
        .says("3 hosts in agreement");
    let changes = folder.sh("rdmascope diff *.json --json").exits(1).json()["changes"].clone();
    assert_eq!(changes.as_array().unwrap().len(), 1);
    assert_eq!(
        [
            &changes[0]["hosts"][0],
            &changes[0]["id"],
            &changes[0]["before"],
            &changes[0]["after"]
        ],
        ["gpu-4", "pcie.width", "x16", "x8"]
    );
}

#[test]
fn a_host_that_could_not_be_read_is_not_in_agreement() {
    let folder = Folder::new();
    let mut blind = host(3, |_| ());
    blind.pci = Section::empty(Coverage::Unavailable(Gap::new(
        "/sys/bus/pci is missing",
        "",
    )));
    for (name, snapshot) in [("1", host(1, |_| ())), ("2", host(2, |_| ())), ("3", blind)] {
        save(&folder, name, &snapshot);
    }
    folder
        .sh("rdmascope diff 1 2 3")
        .exits(3)
        .says("2 hosts in agreement: gpu-1, gpu-2\n1 host read only in part");
    let json = folder
        .sh("rdmascope diff 1 2 3 lost --json")
        .exits(2)
        .json();
    assert_eq!(
        json["groups"],
        json!([{"hosts": ["gpu-1", "gpu-2"], "files": ["1", "2"], "changes": []}])
    );
    let gaps = json["gaps"]
        .as_array()
        .unwrap()
        .iter()
        .map(|gap| [&gap["file"], &gap["section"]]);
    assert_eq!(
        gaps.collect::<Vec<_>>(),
        [["3", "PCI tree"], ["lost", "file"]]
    );
    for files in ["3 1", "1 3"] {
        let ran = folder.sh(&format!("rdmascope diff {files}")).exits(3);
        assert_eq!(ran.says("No differences in what could be read.").out, "");
        assert_eq!(
            folder
                .sh(&format!("rdmascope diff {files} --json"))
                .exits(3)
                .json()["gaps"][0]["file"],
            "3"
        );
    }
}

#[test]
fn dumps_of_one_host_count_as_one_host() {
    let folder = Folder::new();
    for name in ["a1", "a2", "a3"] {
        save(&folder, name, &host(1, narrow_nic));
    }
    save(&folder, "a4", &host(1, |_| ()));
    folder
        .sh("rdmascope diff a1 a2 a3")
        .exits(0)
        .says("1 host (3 dumps) in agreement: gpu-1\n");
    folder
        .sh("rdmascope diff a?")
        .exits(1)
        .says("1 host standing out (usual -> here): gpu-1 (a4)\n");
    for number in [2, 3, 4] {
        let mut other = host(number, |_| ());
        save(&folder, &format!("b{number}"), &other);
        Arc::make_mut(&mut other.host.data).name = Some("localhost".into());
        save(&folder, &format!("c{number}"), &other);
    }
    folder
        .sh("rdmascope diff a1 a2 a3 b2 b3")
        .exits(1)
        .says("1 host (3 dumps) standing out");
    folder
        .sh("rdmascope diff c?")
        .exits(0)
        .says("3 hosts in agreement: c2, c3, c4");
}
