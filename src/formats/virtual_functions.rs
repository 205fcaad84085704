//! Finds each virtual function's physical function, for formats that lack sysfs's `physfn`.

use crate::data::config;
use crate::data::pci::{Function, has_vf_ids};
use std::collections::BTreeMap;

/// A VF follows its PF under the same bridge. Sorts the functions by address, too.
pub(super) fn link_virtual_functions(functions: &mut [Function]) {
    functions.sort_by_key(|function| function.address);
    let mut latest_physical_under = BTreeMap::new();
    for function in functions {
        let Some(bridge) = function.parent else {
            continue;
        };
        if is_virtual(function) {
            function.physical_function = latest_physical_under.get(&bridge).copied();
        } else {
            latest_physical_under.insert(bridge, function.address);
        }
    }
}

/// A VF shows by its ids or its name.
fn is_virtual(function: &Function) -> bool {
    let name = function.name.as_deref().unwrap_or_default();
    function.config.as_deref().is_some_and(hides_its_ids)
        || name.to_lowercase().contains("virtual function")
        || has_vf_ids(function.vendor_id, function.device_id)
}

/// A VF's vendor and device ids read all ones, while the rest of its header does not.
fn hides_its_ids(config_space: &[u8]) -> bool {
    config::dword(config_space, 0) == Some(u32::MAX) && !config::decode(config_space).unresponsive
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_vf_belongs_to_the_pf_before_it_under_its_own_bridge() {
        let function = |address: &str, bridge: &str, name: &str| Function {
            address: address.parse().unwrap(),
            parent: bridge.parse().ok(),
            name: Some(name.into()),
            ..Function::default()
        };
        let mut functions = [
            function("01:00.2", "00:01.0", "Virtual Function"),
            function("01:00.0", "00:01.0", "ConnectX-7"),
            function("02:00.2", "00:02.0", "Virtual Function"),
        ];
        link_virtual_functions(&mut functions);
        let physical = functions.map(|function| function.physical_function);
        assert_eq!(physical, [None, Some("01:00.0".parse().unwrap()), None]);
    }
}
