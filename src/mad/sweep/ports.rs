//! Records what ports say of themselves, and decides which to ask next and which to probe.

use super::{Sweep, Task};
use crate::data::fabric::{Manager, NodeId, PortRef, Unreached};
use crate::data::rate::Speed;
use crate::mad::attributes::{ForwardingBlock, MellanoxPortInfo, PortInfo, SmInfo};
use crate::mad::queue::Queue;

impl Sweep {
    pub(super) fn on_port_info(&mut self, at: PortRef, info: &PortInfo, queue: &mut Queue<Task>) {
        let has_address = at.number == 0 || !self.is_switch(at.node);
        if has_address {
            self.record_addressed_port(at, info, queue);
        }
        if at.number == 0 {
            self.fabric.port_mut(at).state = info.state();
            self.open_switch(at.node, queue);
        } else {
            self.record_link(at, info, queue);
            self.follow_link(at, queue);
        }
    }

    /// What only an adapter's port, or a switch's port 0, can say.
    fn record_addressed_port(&mut self, at: PortRef, info: &PortInfo, queue: &mut Queue<Task>) {
        self.visit_mut(at.node).speed_fields = info.speed_fields();
        if info.is_protected() {
            self.key_evidence.count_protected_port();
        }
        info.record_address(self.fabric.port_mut(at));
        if info.has_subnet_manager() && self.manager_at(at).is_none() {
            self.fabric.managers.push(Manager {
                at,
                state: None,
                priority: 0,
            });
            queue.push(at.node, Task::SmInfo(at.number));
        }
    }

    fn record_link(&mut self, at: PortRef, info: &PortInfo, queue: &mut Queue<Task>) {
        let fields = self.visit(at.node).speed_fields;
        let offers_fdr10 = MellanoxPortInfo::is_offered_by(self.fabric.node(at.node).device_id);
        let port = self.fabric.port_mut(at);
        info.record_link(port, fields);
        // PortInfo shows FDR10 as QDR.
        if offers_fdr10 && port.rate.is_some_and(|rate| rate.speed == Speed::Qdr) {
            queue.push(at.node, Task::Fdr10(at.number));
        }
    }

    /// Probes the port if it is up and its cable is not known.
    fn follow_link(&mut self, at: PortRef, queue: &mut Queue<Task>) {
        let may_probe = self.can_leave_by(at) && !self.is_at_hop_limit(at.node);
        let is_switch = self.is_switch(at.node);
        let port = self.fabric.port_mut(at);
        let has_cable = port.peer.is_some();
        if !port.is_up() && has_cable {
            // Something arrived through a port that is down: the link dropped, or that was another
            // node.
            self.identities.suspect(self.fabric.node(at.node).guid);
        } else if port.is_up() && !has_cable {
            if may_probe {
                port.unreached = Some(Unreached::NotTried);
                queue.push_first(at.node, Task::Probe(at.number));
            } else if !is_switch {
                self.fabric.node_mut(at.node).frontier = true;
            }
        }
    }

    /// Asks for what had to wait until the switch's port 0 said how to read its ports.
    pub(super) fn open_switch(&mut self, id: NodeId, queue: &mut Queue<Task>) {
        self.visit_mut(id).is_port0_read = true;
        let arrival_ports = self.fabric.node(id).external_ports();
        let arrival_ports: Vec<u8> = arrival_ports.map(|port| port.number).collect();
        self.ask_for_other_ports(id, queue);
        for number in arrival_ports {
            queue.push(id, Task::PortInfo(number));
        }
        if let Some(lids) = self.toward {
            for lid in lids {
                queue.push(id, Task::Table { lid });
            }
        }
    }

    /// Asks for the ports of a switch at which no probe has arrived, if it is time to.
    pub(super) fn ask_for_other_ports(&mut self, id: NodeId, queue: &mut Queue<Task>) {
        let is_due = self.fabric.node(id).frontier && self.visit(id).is_port0_read;
        if !is_due || self.toward.is_some() || self.is_at_hop_limit(id) {
            return;
        }
        let node = self.fabric.node_mut(id);
        node.frontier = false;
        let count_with_port0 = usize::from(node.port_count) + 1;
        let missing = count_with_port0.saturating_sub(node.ports.len());
        node.ports.reserve_exact(missing);
        let mut numbers: Vec<u8> = (1..=node.port_count)
            .filter(|number| node.port(*number).is_none())
            .collect();
        for number in &numbers {
            // Adding the port marks it as asked for.
            node.port_mut(*number);
        }
        // A different order on each switch keeps their probes from meeting at one neighbour, and
        // finds uplinks early.
        fastrand::Rng::with_seed(node.guid.bits()).shuffle(&mut numbers);
        for number in numbers {
            queue.push(id, Task::PortInfo(number));
        }
    }

    /// A guided sweep asks only for the port that the table names.
    pub(super) fn on_table(
        &mut self,
        id: NodeId,
        lid: u16,
        block: &ForwardingBlock,
        queue: &mut Queue<Task>,
    ) {
        let node = self.fabric.node_mut(id);
        if let Some(exit) = block.exit_for(lid)
            && exit <= node.port_count
            && node.port(exit).is_none()
        {
            node.port_mut(exit);
            queue.push(id, Task::PortInfo(exit));
        }
    }

    pub(super) fn on_fdr10(&mut self, at: PortRef, info: &MellanoxPortInfo) {
        info.record_fdr10(self.fabric.port_mut(at));
    }

    pub(super) fn on_sm_info(&mut self, at: PortRef, info: &SmInfo) {
        if let Some(manager) = self.manager_at(at) {
            manager.state = info.state();
            manager.priority = info.priority();
        }
    }

    fn manager_at(&mut self, at: PortRef) -> Option<&mut Manager> {
        let managers = &mut self.fabric.managers;
        managers.iter_mut().find(|manager| manager.at == at)
    }
}
