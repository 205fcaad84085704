//! The congestion parameters of each NIC, under one set of names, whichever files hold them.

use super::{most_common, parameters};
use crate::data::congestion::{Interface, Reading};
use crate::data::nvswitch::NvswitchManagers;
use crate::data::rdma::{DeviceKind, RdmaDevice};
use crate::data::{Guid, PciAddress, Text, natural_key};
use crate::snapshot::Snapshot;
use itertools::Itertools;
use std::collections::BTreeMap;

pub struct Value {
    pub path: String,
    pub reading: Reading,
}

#[derive(Default)]
pub struct Tunable {
    /// The kernel's name for the function.
    pub parent: Text,
    /// Its RDMA name if it has one, else a netdev, else `parent`.
    pub label: Text,
    /// A name that outlasts a reboot: its PCI address, and for a sub-function its number too.
    pub place: Text,
    pub guid: Option<Guid>,
    /// Everything that it can be called.
    pub aliases: Vec<Text>,
    /// The RDMA device and port whose counters show its effect.
    pub port: Option<(Text, u8)>,
    /// For the second port of a two-port device, the function that holds the first.
    pub master: Option<Text>,
    /// It is changed only when it is named.
    pub manages_nvswitch: bool,
    /// NICs with the same kind are expected to agree.
    kind: (Option<u16>, Option<Text>, bool),
    pub values: BTreeMap<String, Value>,
}

#[derive(Default)]
pub struct Tunables {
    pub devices: Vec<Tunable>,
    /// The known parameters in their usual order, then the others.
    pub names: Vec<String>,
}

impl Tunable {
    pub fn value(&self, name: &str) -> Option<u32> {
        self.values.get(name)?.reading.value()
    }

    fn new(
        parent: &Text,
        own: Option<&RdmaDevice>,
        snapshot: &Snapshot,
        managers: &NvswitchManagers,
    ) -> Self {
        let address: Option<PciAddress> = parent.parse().ok();
        // Bond members and second ports have no RDMA device, and show through that of their card's first function.
        let is_shared = |device: &&RdmaDevice| {
            let same_card = device.kind == DeviceKind::Pf
                && device.pci.map(PciAddress::card) == address.map(PciAddress::card);
            address.is_some()
                && same_card
                && (device.ports.len() > 1 || device.name.contains("bond"))
        };
        let device = own.or_else(|| snapshot.rdma.iter().find(is_shared));
        let is_second_port = own.is_none() && device.is_some_and(|device| device.ports.len() > 1);
        let function = || {
            snapshot
                .pci
                .functions
                .iter()
                .find(|function| Some(function.address) == address)
        };
        let netdevs = own
            .map(|device| &device.netdevs[..])
            .or_else(|| Some(function()?.names("net")))
            .unwrap_or_default();
        let second_port = device
            .filter(|_| is_second_port)
            .map(|device| Text::from(format!("{}/2", device.name)));
        let names = own
            .map(|device| device.name.clone())
            .into_iter()
            .chain(second_port)
            .chain(netdevs.iter().cloned());
        let place = match own.and_then(|device| device.pci.zip(device.sf_number)) {
            Some((function, number)) => format!("{function}/sf{number}").into(),
            None => parent.clone(),
        };
        let aliases = names
            .chain([parent.clone(), place.clone()])
            .chain(device.map(|device| device.name.clone()))
            .unique()
            .collect_vec();
        let is_ethernet = |device: &RdmaDevice| device.ports.iter().any(|port| port.ethernet);
        Self {
            parent: parent.clone(),
            label: aliases[0].clone(),
            place,
            guid: own.and_then(|device| device.node_guid),
            aliases,
            port: device.map(|device| (device.name.clone(), 1 + u8::from(is_second_port))),
            master: device
                .filter(|_| is_second_port)
                .and_then(|device| device.parent.clone()),
            manages_nvswitch: address.is_some_and(|address| managers.has_function(address)),
            kind: device
                .map(|device| {
                    (
                        device.device_id,
                        device.board_id.clone(),
                        is_ethernet(device),
                    )
                })
                .unwrap_or_default(),
            values: BTreeMap::new(),
        }
    }

    /// Which of its card's two ports it is, as mlxconfig counts them.
    pub fn port_of_card(&self) -> Option<u8> {
        let address: PciAddress = self.parent.parse().ok()?;
        (address.function < 2).then_some(address.function + 1)
    }

    pub fn answers_to(&self, name: &str) -> bool {
        let as_address = name
            .parse::<PciAddress>()
            .map(|address| address.to_string());
        self.aliases
            .iter()
            .any(|alias| alias.eq_ignore_ascii_case(as_address.as_deref().unwrap_or(name)))
    }
}

impl Tunables {
    pub fn new(snapshot: &Snapshot) -> Self {
        // A planarized NIC's SMI device shares its parent, and comes later by name.
        let by_parent: BTreeMap<_, _> = snapshot
            .rdma
            .iter()
            .rev()
            .filter_map(|device| Some((device.parent.as_ref()?, device)))
            .collect();
        let managers = NvswitchManagers::among(&snapshot.pci, &snapshot.rdma);
        let mut devices: BTreeMap<&Text, Tunable> = BTreeMap::new();
        for folder in snapshot.congestion.iter() {
            let own = by_parent.get(&folder.parent).copied();
            let device = devices
                .entry(&folder.parent)
                .or_insert_with(|| Tunable::new(&folder.parent, own, snapshot, &managers));
            if let Some(netdev) = folder
                .netdev
                .as_ref()
                .filter(|netdev| !device.aliases.contains(netdev))
            {
                device.aliases.push(netdev.clone());
            }
            for file in &folder.files {
                let name = match folder.interface {
                    Interface::Debugfs => file.name.to_string(),
                    Interface::Ecn => parameters::name_of_ofed_file(&file.name),
                };
                let value = Value {
                    path: format!("{}/{}", folder.path, file.name),
                    reading: file.reading.clone(),
                };
                device.values.entry(name).or_insert(value);
            }
        }
        let devices = devices
            .into_values()
            .sorted_by_cached_key(|device| natural_key(&device.label))
            .collect_vec();
        let rank = |name: &String| {
            parameters::ALL
                .iter()
                .position(|parameter| parameter.name == name)
                .unwrap_or(usize::MAX)
        };
        let names = devices
            .iter()
            .flat_map(|device| device.values.keys())
            .unique()
            .cloned();
        Self {
            names: names
                .sorted_by_key(|name| (rank(name), name.clone()))
                .collect(),
            devices,
        }
    }

    /// What "all" means.
    pub fn nics(&self) -> impl Iterator<Item = &Tunable> {
        self.devices
            .iter()
            .filter(|device| !device.manages_nvswitch)
    }

    /// The devices whose value differs from that of most NICs of their kind, each with that usual value.
    pub fn odd_ones(&self, name: &str) -> Vec<(usize, u32)> {
        let mut kinds: BTreeMap<_, Vec<(usize, u32)>> = BTreeMap::new();
        for (index, device) in self
            .devices
            .iter()
            .enumerate()
            .filter(|(_, device)| !device.manages_nvswitch)
        {
            kinds
                .entry(&device.kind)
                .or_default()
                .extend(device.value(name).map(|value| (index, value)));
        }
        let odd = kinds.into_values().flat_map(|values| {
            let usual =
                most_common(values.iter().map(|(_, value)| *value)).map_or(0, |(usual, _)| usual);
            values
                .into_iter()
                .filter(move |(_, value)| *value != usual)
                .map(move |(index, _)| (index, usual))
        });
        odd.sorted().collect()
    }
}
