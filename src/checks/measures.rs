//! A finding's numbers, by name.

use super::causes::Cause;
use super::judge::Fault;
use super::judge::acs::AcsFault;
use super::judge::local_ports::LocalPortFault;
use super::judge::missing::MissingFault;
use super::judge::pcie::PcieFault;
use super::judge::rates::RateFault;
use crate::data::rate::Rate;
use crate::model::cabling::Defect;
use std::collections::BTreeMap;

/// Where a finding is about several things, each number is the highest among them.
pub type Measures = BTreeMap<&'static str, f64>;

pub(super) fn of(cause: &Cause) -> Measures {
    let mut measures: Measures = of_fault(&cause.first().fault).into_iter().collect();
    let mut raise = |name, value: f64| {
        let highest = measures.entry(name).or_insert(value);
        *highest = highest.max(value);
    };
    for measure in cause.measures() {
        raise(measure.name, measure.value as f64);
        if let Some(seconds) = measure.seconds {
            raise("seconds", seconds);
        }
    }
    measures
}

fn rates(rate: Rate, expected: Rate) -> Vec<(&'static str, f64)> {
    vec![
        ("gbps", rate.gbps().into()),
        ("expected_gbps", expected.gbps().into()),
        ("lanes", rate.lanes.into()),
        ("expected_lanes", expected.lanes.into()),
    ]
}

fn of_fault(fault: &Fault) -> Vec<(&'static str, f64)> {
    match fault {
        Fault::Rate(RateFault::Degraded(link) | RateFault::ClassDegraded(link)) => {
            rates(link.rate, link.best)
        }
        Fault::Rate(RateFault::BelowPeers { rate, usual, .. }) => rates(*rate, *usual),
        Fault::Rate(RateFault::FarBelowModels { rate, top }) => rates(
            *rate,
            Rate {
                speed: *top,
                ..*rate
            },
        ),
        Fault::Acs(AcsFault::WrongBits(bits)) => {
            vec![
                ("control", bits.before.into()),
                ("expected_control", bits.after.into()),
            ]
        }
        Fault::Pcie(fault) => of_pcie(fault),
        Fault::Missing(MissingFault::Empty(empty)) => {
            vec![
                ("gpus", empty.lost.gpus as f64),
                ("nics", empty.lost.nics as f64),
            ]
        }
        Fault::Missing(MissingFault::ShortBaseboard { lacking }) => vec![("gpus", *lacking as f64)],
        Fault::Settings(odd) => vec![
            ("payload", odd.own.payload.into()),
            ("expected_payload", odd.usual.payload.into()),
            ("read_request", odd.own.read_request.into()),
            ("expected_read_request", odd.usual.read_request.into()),
        ],
        Fault::LocalPort(LocalPortFault::SlowerThanMost { mbps, best_mbps }) => vec![
            ("gbps", f64::from(*mbps) / 1000.0),
            ("expected_gbps", f64::from(*best_mbps) / 1000.0),
        ],
        Fault::Cabling(fault) => of_defect(&fault.defect),
        _ => Vec::new(),
    }
}

fn of_pcie(fault: &PcieFault) -> Vec<(&'static str, f64)> {
    let (current, expected) = match *fault {
        PcieFault::Link(link, _) => (link.current, link.expected),
        PcieFault::NarrowEnd { current, best } => (current, best),
        PcieFault::ErrorsRising(counts) | PcieFault::OldErrors(counts) => {
            return vec![
                ("correctable", counts.correctable as f64),
                ("uncorrectable", counts.uncorrectable() as f64),
            ];
        }
        _ => return Vec::new(),
    };
    vec![
        ("lanes", current.width.into()),
        ("expected_lanes", expected.width.into()),
        ("generation", current.generation.into()),
        ("expected_generation", expected.generation.into()),
    ]
}

fn of_defect(defect: &Defect) -> Vec<(&'static str, f64)> {
    match defect {
        Defect::SwitchGone(switch) => vec![
            ("tier", switch.tier.into()),
            ("cables", switch.ports.len() as f64),
            ("adapters", switch.adapters.len() as f64),
        ],
        Defect::AdaptersGone(lost) | Defect::HostGone(lost) => {
            vec![("adapters", lost.len() as f64)]
        }
        Defect::CablesGone(cables) => vec![("cables", cables.len() as f64)],
        Defect::PlanesDown { planes_down, .. } => vec![("planes", *planes_down as f64)],
        _ => Vec::new(),
    }
}
