//! The scheduler and its jobs, on the simulated subnet in virtual time.

mod counters;
mod discovery;
mod duplicates;
mod keys;
mod logging;
mod pacing;
mod stopping;

use crate::support::{analyse, problems};
use rdmascope::data::fabric::{Fabric, PortRef};
use rdmascope::data::{Coverage, PortKey, Section};
use rdmascope::mad::{Progress, Session, Settings, Transport, sweep};
use rdmascope::sim::subnet::Subnet;
use rdmascope::sim::wire::{Faults, Tally, Wire};
use rdmascope::snapshot::Snapshot;
use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

/// The first adapter of a rail tree.
const HOME: PortRef = PortRef::new(0, 1);

/// How a sweep is run. Each starts from node 0.
#[derive(Default)]
struct Trial {
    faults: Faults,
    settings: Settings,
    hops: Option<u8>,
}

struct Swept {
    found: Fabric,
    tally: Tally,
    took: Duration,
}

impl Trial {
    fn with(faults: Faults) -> Self {
        Self {
            faults,
            ..Self::default()
        }
    }

    fn sweep(self, subnet: &Subnet) -> Swept {
        let mut wire = wire_into(subnet, self.faults);
        let progress = Progress::default();
        let mut session = Session::new(&mut wire, self.settings, &progress);
        let found = sweep::sweep(&mut session, self.hops).unwrap();
        assert!(found.is_consistent());
        Swept {
            found,
            tally: wire.tally,
            took: wire.now(),
        }
    }
}

fn origin_of(fabric: &Fabric) -> PortRef {
    if fabric.node(0).is_switch() {
        PortRef::new(0, 0)
    } else {
        HOME
    }
}

fn wire_into(subnet: &Subnet, faults: Faults) -> Wire {
    Wire::new(Arc::new(subnet.clone()), origin_of(&subnet.fabric), faults)
}

/// What a sweep finds when nothing goes wrong.
fn sweep_of(fabric: &Fabric) -> Fabric {
    sweep_of_subnet(&Subnet::new(fabric.clone()))
}

/// Over a wire that loses nothing.
pub fn sweep_of_subnet(subnet: &Subnet) -> Fabric {
    Trial::default().sweep(subnet).found
}

/// A cable seen from one end, by names that mean the same in any fabric.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Cable {
    near: PortKey,
    far: PortKey,
}

fn cable_at(fabric: &Fabric, at: PortRef) -> Option<Cable> {
    Some(Cable {
        near: fabric.key(at),
        far: fabric.key(fabric.peer(at)?),
    })
}

/// Each from both ends.
fn cables(fabric: &Fabric) -> BTreeSet<Cable> {
    let ports = fabric.external_ports();
    ports.filter_map(|(at, _)| cable_at(fabric, at)).collect()
}

fn is_read_whole(found: &Fabric) -> bool {
    let mut nodes = found.nodes.iter();
    nodes.all(|node| !node.lost && node.description.is_some())
}

/// The problems that the checks find in a fabric.
pub fn judged(fabric: Fabric) -> Vec<String> {
    problems(&analyse(Snapshot {
        fabric: Section::undated(Coverage::Complete, fabric),
        ..Snapshot::default()
    }))
}
