//! Links that run slower than they could, or than their like.

use crate::checks::Status;
use crate::checks::causes::CROWD;
use crate::checks::observation::{Observations, Target};
use crate::checks::rules::{BELOW_PEERS, DEGRADED};
use crate::data::fabric::{Fabric, Link, NodeKind, PortRef};
use crate::data::rate::{Rate, Speed};
use crate::model::graph::Graph;
use std::collections::BTreeMap;

/// Up to this many odd links are listed one by one.
const FEW: usize = 4;
/// Fewer links than this show no pattern.
const FEWEST_TO_COMPARE: usize = 3;

#[derive(Debug, PartialEq, Eq, Hash)]
pub(in crate::checks) enum RateFault {
    Degraded(Training),
    /// So is every link of its kind, as with HDR100 or EDR cables.
    ClassDegraded(Training),
    BelowPeers {
        between: LinkKind,
        rate: Rate,
        usual: Rate,
        links_at_usual: usize,
    },
    /// At a speed to which links fall back, between models that are far faster.
    FarBelowModels {
        rate: Rate,
        top: Speed,
    },
}

/// A link's rate, and the best that both its ends have enabled.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(in crate::checks) struct Training {
    pub rate: Rate,
    pub best: Rate,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
struct NodeModel {
    kind: NodeKind,
    device_id: u16,
}

/// The models at a link's two ends, in order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(in crate::checks) struct LinkKind([NodeModel; 2]);

impl LinkKind {
    fn of(fabric: &Fabric, link: Link) -> Self {
        let mut models = link.ends().map(|end| {
            let node = fabric.node(end.node);
            NodeModel {
                kind: node.kind,
                device_id: node.device_id,
            }
        });
        models.sort();
        Self(models)
    }
}

/// None if the source does not show it.
fn best_rate(fabric: &Fabric, link: Link) -> Option<Rate> {
    let near = fabric.port(link.near)?;
    let far = fabric.port(link.far)?;
    let allowed = match (near.enabled, far.enabled) {
        (Some(near), Some(far)) => near.shared_with(far),
        // iblinkinfo gives only what the two support.
        (None, None) => near.supported.or(far.supported)?,
        _ => return None,
    };
    allowed.best()
}

/// The slower of its two models' top speeds, as far as those are known.
fn top_speed(fabric: &Fabric, at: PortRef) -> Option<Speed> {
    fabric
        .ends(at)
        .filter_map(|end| fabric.node(end.node).top_speed())
        .min()
}

/// The links of one kind.
#[derive(Default)]
struct Class {
    degraded: BTreeMap<Training, Vec<PortRef>>,
    /// The rest, on subnets that were seen whole.
    by_rate: BTreeMap<Rate, Vec<PortRef>>,
    /// The Gb/s of its fastest link.
    fastest: f32,
    /// Whether the source shows what the ports have enabled.
    shows_best: bool,
}

pub(super) fn judge(graph: &Graph, found: &mut Observations) {
    let fabric = &graph.fabric;
    let mut classes: BTreeMap<LinkKind, Class> = BTreeMap::new();
    for &link in &graph.links {
        let Some(rate) = link.ends().iter().find_map(|end| fabric.port(*end)?.rate) else {
            continue;
        };
        let class = classes.entry(LinkKind::of(fabric, link)).or_default();
        let is_cable = !graph.is_later_plane(link.near);
        let best = best_rate(fabric, link);
        class.fastest = class.fastest.max(rate.gbps());
        class.shows_best |= best.is_some();
        found.judged_many(&DEGRADED, usize::from(best.is_some() && is_cable));
        if let Some(best) = best.filter(|best| rate.falls_short_of(*best)) {
            class
                .degraded
                .entry(Training { rate, best })
                .or_default()
                .push(link.near);
        } else if is_cable && !graph.subnet(link.near).is_limited {
            class.by_rate.entry(rate).or_default().push(link.near);
        }
    }
    for (kind, class) in &classes {
        judge_degraded(class, found);
        judge_like_links(fabric, *kind, class, found);
    }
}

/// Nobody buys cables for one lane, or for the speeds to which a link falls back.
fn may_be_by_design(rate: Rate) -> bool {
    rate.lanes > 1 && rate.speed > Speed::Ddr
}

fn judge_degraded(class: &Class, found: &mut Observations) {
    for (&training, ports) in &class.degraded {
        // It has its own finding, and it does stand out.
        found.withhold_pass(&BELOW_PEERS);
        let links = ports.iter().copied().map(Target::Link);
        let is_whole_class = ports.len() > 1 && training.rate.gbps() >= class.fastest;
        if is_whole_class && may_be_by_design(training.rate) {
            let fault = RateFault::ClassDegraded(training);
            found
                .add(&DEGRADED, Status::Warn, fault)
                .blame_each(links)
                .joined();
        } else if ports.len() > CROWD {
            // A crowd may be every link of a large subnet, so it is joined before it is held.
            let fault = RateFault::Degraded(training);
            found.add(&DEGRADED, Status::Fail, fault).blame_each(links);
        } else {
            for link in links {
                found
                    .add(&DEGRADED, Status::Fail, RateFault::Degraded(training))
                    .blame(link);
            }
        }
    }
}

fn judge_like_links(fabric: &Fabric, between: LinkKind, class: &Class, found: &mut Observations) {
    let total: usize = class.by_rate.values().map(Vec::len).sum();
    let Some((&usual, at_usual)) = class.by_rate.iter().max_by_key(|(_, links)| links.len()) else {
        return;
    };
    if total >= FEWEST_TO_COMPARE {
        found.judged_many(&BELOW_PEERS, total);
    }
    for (&rate, links) in &class.by_rate {
        let is_odd = total >= FEWEST_TO_COMPARE
            && rate.gbps() < usual.gbps()
            && links.len() < at_usual.len();
        // More than a handful, and more than one in twenty, are likely a class of their own.
        let is_a_class = links.len() > 2 * FEW && links.len() * 20 > total;
        let status = if is_a_class {
            Status::Note
        } else {
            Status::Warn
        };
        if is_odd {
            let is_at_its_top = |at: &&PortRef| {
                rate.lanes >= usual.lanes
                    && top_speed(fabric, **at).is_some_and(|top| top <= rate.speed)
            };
            for &at in links.iter().filter(|at| !is_at_its_top(at)) {
                let fault = RateFault::BelowPeers {
                    between,
                    rate,
                    usual,
                    links_at_usual: at_usual.len(),
                };
                found
                    .add(&BELOW_PEERS, status, fault)
                    .blame(Target::Link(at))
                    .joined_above(FEW);
            }
        } else if !class.shows_best && rate.speed == Speed::Sdr {
            judge_by_models(fabric, rate, links, found);
        }
    }
}

fn judge_by_models(fabric: &Fabric, rate: Rate, links: &[PortRef], found: &mut Observations) {
    for &at in links {
        let are_both_known = fabric
            .ends(at)
            .all(|end| fabric.node(end.node).top_speed().is_some());
        if let Some(top) = top_speed(fabric, at).filter(|top| are_both_known && *top > Speed::Ddr) {
            let fault = RateFault::FarBelowModels { rate, top };
            found
                .add(&BELOW_PEERS, Status::Warn, fault)
                .blame(Target::Link(at))
                .joined_above(FEW);
        }
    }
}
