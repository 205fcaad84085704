//! Subnets that need an M_Key, and keeping that key secret.

use super::{Trial, cables, judged};
use rdmascope::mad::Settings;
use rdmascope::mad::keys::Keys;
use rdmascope::mad::wire::{Mad, Request};
use rdmascope::sim::subnet::Subnet;
use rdmascope::sim::topology::rail_tree;
use std::fmt::Debug;

const KEY: u64 = 0x1234_5678_9abc_def1;

pub fn protected_subnet() -> Subnet {
    Subnet {
        m_key: Some(KEY),
        ..Subnet::new(rail_tree(4, 2))
    }
}

pub fn with_the_key() -> Trial {
    let mut trial = Trial::default();
    trial.settings.m_key = Some(KEY);
    trial
}

pub fn holds_the_key(text: &str) -> bool {
    let forms = [format!("{KEY}"), format!("{KEY:x}"), format!("{KEY:X}")];
    forms.iter().any(|form| text.contains(form))
}

#[test]
fn a_protected_subnet_stops_the_sweep_early() {
    let subnet = protected_subnet();
    let swept = Trial::default().sweep(&subnet);
    assert!(swept.tally.sent < 12, "{:?}", swept.tally);
    let own_guid = subnet.fabric.node(0).guid;
    assert_eq!(
        judged(swept.found),
        [format!("UNKNOWN fabric.key-protected {own_guid}/1")]
    );
}

#[test]
fn a_protected_subnet_opens_to_its_key_which_is_not_stored() {
    let subnet = protected_subnet();
    let found = with_the_key().sweep(&subnet).found;
    assert_eq!(cables(&found), cables(&subnet.fabric));
    assert!(!holds_the_key(&serde_json::to_string(&found).unwrap()));
}

/// `Probe::<T>::has_debug()` is the inherent function if `T` has `Debug`, and else the trait's.
struct Probe<T>(std::marker::PhantomData<T>);

impl<T: Debug> Probe<T> {
    fn has_debug() -> bool {
        true
    }
}

trait WithoutDebug {
    fn has_debug() -> bool {
        false
    }
}

impl<T> WithoutDebug for Probe<T> {}

#[test]
fn no_type_that_holds_a_key_can_be_printed() {
    assert!(Probe::<u64>::has_debug());
    assert!(!Probe::<Settings>::has_debug());
    assert!(!Probe::<Keys>::has_debug());
    assert!(!Probe::<Mad>::has_debug());
    assert!(!Probe::<Request>::has_debug());
    assert!(!Probe::<Subnet>::has_debug());
}
