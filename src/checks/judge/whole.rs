//! Tells when what is seen on many links has one cause: the switch or the host that they share.

use crate::data::Text;
use crate::data::fabric::{NodeId, PortRef};
use crate::model::graph::Graph;

/// What has the same fault on all its links.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(in crate::checks) enum Whole {
    Switch(NodeId),
    Host(Text),
}

impl Whole {
    /// That at either end of the cable in `at`, if it has several links and each has the fault.
    pub fn around(graph: &Graph, at: PortRef, has_fault: impl Fn(PortRef) -> bool) -> Option<Self> {
        let fabric = &graph.fabric;
        let have_all = |nodes: &[NodeId]| {
            let cables = || {
                let links = nodes.iter().flat_map(|id| fabric.links_of(*id));
                links.filter(|link| !graph.is_internal(link.near))
            };
            cables().all(|link| has_fault(link.near)) && cables().nth(1).is_some()
        };
        let ends = fabric.ends(at).map(|end| end.node);
        let mut switches = ends.clone().filter(|id| fabric.node(*id).is_switch());
        if let Some(switch) = switches.find(|id| have_all(&[*id])) {
            return Some(Self::Switch(switch));
        }
        let mut hosts = ends.filter_map(|id| graph.host_of(id));
        let host = hosts.find(|host| host.is_named && have_all(&host.adapters))?;
        Some(Self::Host(host.name.clone()))
    }

    pub fn name(&self, graph: &Graph) -> String {
        match self {
            Self::Switch(id) => graph.label(*id).into_owned(),
            Self::Host(name) => name.to_string(),
        }
    }
}
