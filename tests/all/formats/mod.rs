//! Readers: files as people mail them, damaged files, and our own dumps.

mod archives;
mod damage;
mod dumps;
mod fabrics;
mod limits;
mod lspci;
mod mailed;
mod several_files;

use crate::support::{analyse, fixture};
use rdmascope::formats::{self, dump};
use rdmascope::snapshot::Snapshot;
use std::collections::BTreeSet;

/// One subnet, as each tool lists it.
const LISTINGS: [&str; 4] = [
    "subnet.ibnetdiscover",
    "subnet.ports",
    "subnet.iblinkinfo",
    "subnet.iblinkinfo-line",
];

/// A sample of each tool's output. Each is mailed and damaged.
fn samples() -> Vec<String> {
    let names = LISTINGS.into_iter().chain(["server.lspci"]);
    names.map(fixture).collect()
}

#[track_caller]
fn read(bytes: impl AsRef<[u8]>) -> Snapshot {
    formats::read(bytes.as_ref()).unwrap()
}

fn dump_of(snapshot: &Snapshot) -> String {
    let mut bytes = Vec::new();
    dump::write(snapshot, &mut bytes).unwrap();
    String::from_utf8(bytes).unwrap()
}

/// Why the PCI tree or the fabric is not whole. Empty if neither falls short.
fn shortfall(snapshot: &Snapshot) -> String {
    let gap = snapshot.pci.coverage.shortfall();
    let gap = gap.or(snapshot.fabric.coverage.shortfall());
    gap.map_or(String::new(), |gap| gap.reason.to_string())
}

fn cables(snapshot: &Snapshot) -> BTreeSet<String> {
    let graph = &analyse(snapshot.clone()).model.graph;
    let mut cables = BTreeSet::new();
    for at in graph.links.iter().map(|link| link.near) {
        let rate = graph.fabric.port(at).unwrap().rate.unwrap();
        let lid = graph.fabric.node(at.node).lid(at.number);
        cables.insert(format!("{} {rate} LID {lid}", graph.describe_link(at)));
    }
    cables
}
