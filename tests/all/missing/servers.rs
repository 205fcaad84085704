//! Faults planted in random servers.

use crate::support::{analyse, problems};
use fastrand::Rng;
use rdmascope::checks::Status;
use rdmascope::data::pci::{Acs, Fact, Function, Link, Pci, PortType, Recorded, Registers, Slot};
use rdmascope::data::{Coverage, PciAddress, Section};
use rdmascope::snapshot::Snapshot;

const ROOT_PORT: [u16; 2] = [0x8086, 0x352a];
const SWITCH: [u16; 2] = [0x10b5, 0x8796];
const PCIE_GPU: [u16; 2] = [0x10de, 0x2331];
const BASEBOARD_GPU: [u16; 2] = [0x10de, 0x2330];
const NIC: [u16; 2] = [0x15b3, 0x1021];
const REDIRECTING: u16 = 0x1d;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Loss {
    Gpu,
    Nic,
    Switch,
}

/// Switches with GPUs, NICs and a spare port, and a spare root port.
#[derive(Debug, Default)]
struct Server {
    functions: Vec<Function>,
    /// Whether the switches' ports have slots, which sense a card.
    has_slots: bool,
    has_baseboard: bool,
    /// The port above each.
    gpus: Vec<PciAddress>,
    nics: Vec<PciAddress>,
    switches: Vec<PciAddress>,
}

fn address(domain: u32, bus: u8, device: u8) -> PciAddress {
    PciAddress {
        domain,
        bus,
        device,
        function: 0,
    }
}

impl Server {
    fn random(rng: &mut Rng) -> Self {
        let (switches, gpus_on_each) = rng.choice([(4, 1), (4, 2), (8, 1), (8, 2)]).unwrap();
        let mut server = Self {
            has_slots: rng.bool(),
            has_baseboard: switches * gpus_on_each == 8 && rng.bool(),
            ..Self::default()
        };
        let nics_on_each = rng.u8(1..=gpus_on_each);
        for domain in 0..switches {
            server.add_switch(domain.into(), gpus_on_each, nics_on_each);
        }
        server.add_bridge(
            address(switches.into(), 0, 0),
            None,
            PortType::RootPort,
            None,
        );
        server
    }

    fn add_switch(&mut self, domain: u32, gpus: u8, nics: u8) {
        let root = address(domain, 0, 0);
        let upstream = address(domain, 1, 0);
        self.add_bridge(root, None, PortType::RootPort, None);
        self.add_bridge(upstream, Some(root), PortType::Upstream, None);
        self.switches.push(root);
        for number in 0..=gpus + nics {
            let port = address(domain, 2, number);
            let has_card = number < gpus + nics;
            let slot = Slot {
                number: self.functions.len() as u16,
                has_card,
                is_link_up: has_card,
            };
            self.add_bridge(port, Some(upstream), PortType::Downstream, Some(slot));
            let below = address(domain, 3 + number, 0);
            if number < gpus {
                let ids = if self.has_baseboard {
                    BASEBOARD_GPU
                } else {
                    PCIE_GPU
                };
                self.add(below, Some(port), ids, 0x030200, PortType::Endpoint);
                self.gpus.push(port);
            } else if has_card {
                self.add(below, Some(port), NIC, 0x020700, PortType::Endpoint);
                self.nics.push(port);
            }
        }
    }

    fn add_bridge(
        &mut self,
        at: PciAddress,
        parent: Option<PciAddress>,
        kind: PortType,
        slot: Option<Slot>,
    ) {
        let slot = slot.filter(|_| self.has_slots);
        let ids = if parent.is_some() { SWITCH } else { ROOT_PORT };
        let registers = self.add(at, parent, ids, 0x060400, kind);
        registers.slot = slot.map_or(Fact::Absent, Fact::Present);
        if kind == PortType::Downstream {
            registers.acs = Fact::Present(Acs {
                capability: 0x5f,
                ..Acs::default()
            });
        }
    }

    fn add(
        &mut self,
        address: PciAddress,
        parent: Option<PciAddress>,
        [vendor, device]: [u16; 2],
        class: u32,
        kind: PortType,
    ) -> &mut Registers {
        let link = Link {
            speed: Some(5),
            width: Some(16),
            max_speed: Some(5),
            max_width: Some(16),
        };
        let function = self.functions.push_mut(Function {
            address,
            parent,
            vendor_id: Some(vendor),
            device_id: Some(device),
            class: Some(class),
            ..Function::default()
        });
        function.decoded.insert(Registers {
            port_type: Some(kind),
            link,
            acs: Fact::Absent,
            ats: Fact::Absent,
            ..Registers::default()
        })
    }

    /// From the `nth` switch. Gives the finding that should follow.
    fn lose(&mut self, loss: Loss, nth: u32, rng: &mut Rng) -> String {
        let ports = match loss {
            Loss::Gpu => &self.gpus,
            Loss::Nic => &self.nics,
            Loss::Switch => &self.switches,
        };
        let on_switch: Vec<_> = ports.iter().filter(|port| port.domain == nth).collect();
        let port = *rng.choice(on_switch).unwrap();
        self.functions.retain(|function| match loss {
            Loss::Switch => function.address.domain != nth || function.address == port,
            _ => function.parent != Some(port),
        });
        let is_attested =
            (self.has_slots && loss != Loss::Switch) || (self.has_baseboard && loss != Loss::Nic);
        format!(
            "{} pcie.missing {port}",
            if is_attested { "FAIL" } else { "WARN" }
        )
    }

    fn snapshot(&self) -> Snapshot {
        let recorded = Recorded {
            every_function: true,
            parents: true,
            ..Recorded::default()
        };
        let pci = Pci {
            functions: self.functions.clone(),
            recorded,
        };
        Snapshot {
            pci: Section::undated(Coverage::Complete, pci),
            ..Snapshot::default()
        }
    }
}

fn assert_found(losses: impl Fn(&mut Rng) -> Vec<Loss>) {
    for seed in 0..200 {
        let mut rng = Rng::with_seed(seed);
        let mut server = Server::random(&mut rng);
        let mut switches: Vec<u32> = (0..server.switches.len() as u32).collect();
        rng.shuffle(&mut switches);
        let losses = losses(&mut rng);
        let planted = losses
            .iter()
            .zip(switches)
            .map(|(loss, nth)| server.lose(*loss, nth, &mut rng));
        let mut expected: Vec<String> = planted.collect();
        let mut found = problems(&analyse(server.snapshot()));
        expected.sort();
        found.sort();
        assert_eq!(found, expected, "seed {seed}, {losses:?}");
    }
}

#[test]
fn a_server_with_spare_ports_has_no_finding() {
    assert_found(|_| Vec::new());
}

#[test]
fn a_lost_gpu_nic_or_switch_is_one_finding_at_its_port() {
    assert_found(|rng| vec![rng.choice([Loss::Gpu, Loss::Nic, Loss::Switch]).unwrap()]);
}

#[test]
fn two_unrelated_losses_are_two_findings() {
    assert_found(|rng| vec![rng.choice([Loss::Gpu, Loss::Switch]).unwrap(), Loss::Nic]);
}

#[test]
fn a_baseboard_is_short_even_where_firmware_hides_the_empty_port() {
    let mut rng = Rng::with_seed(1);
    let mut servers = std::iter::repeat_with(|| Server::random(&mut rng));
    let mut server = servers.find(|server| server.has_baseboard).unwrap();
    let port = server.gpus[0];
    server
        .functions
        .retain(|function| function.address != port && function.parent != Some(port));
    assert_eq!(
        problems(&analyse(server.snapshot())),
        ["FAIL pcie.missing 0000:00:00.0"]
    );
}

#[test]
fn acs_on_every_port_is_one_heading_over_a_finding_for_each() {
    for seed in 0..20 {
        let mut server = Server::random(&mut Rng::with_seed(seed));
        for function in &mut server.functions {
            if let Some(Registers {
                acs: Fact::Present(acs),
                ..
            }) = &mut function.decoded
            {
                acs.control = REDIRECTING;
            }
        }
        let analysis = analyse(server.snapshot());
        assert_eq!(problems(&analysis).len(), 1);
        let heading = analysis.verdict.get(0);
        assert_eq!(
            (heading.rule.id, heading.status),
            ("acs.redirect", Status::Fail)
        );
        assert_eq!(heading.parts().len(), server.gpus.len() + server.nics.len());
        assert_eq!(heading.commands.len(), 2);
    }
}
