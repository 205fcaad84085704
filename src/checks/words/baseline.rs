//! How things differ from a baseline.

use super::Words;
use crate::checks::causes::Cause;
use crate::checks::judge::baseline::{BaselineFault, Departure, Difference};
use crate::checks::observation::{Target, subjects_of};
use crate::data::{Subject, counted, hostlist};
use crate::diff::Obstacle;
use crate::model::Model;
use itertools::Itertools;

pub(super) fn baseline(fault: &BaselineFault, cause: &Cause, model: &Model) -> Words {
    let file = &fault.baseline;
    let words = match &fault.departure {
        Departure::Properties(differences) => properties(differences, cause, model),
        Departure::Other(difference) => other(difference, cause, model),
        Departure::Notable(differences) => {
            let count = counted(differences.len(), "other difference");
            return Words::new(format!("{count} from {file}"))
                .listing(differences.iter().map(line));
        }
        Departure::Incomplete(reason) => {
            return Words::new(format!("The baseline {file} is not whole: {reason}"));
        }
        Departure::Unusable(obstacle) => {
            return Words::new(match obstacle {
                Obstacle::NothingInCommon => format!("{file} holds nothing that this source has"),
                Obstacle::OtherSubnet => format!("No node of the subnet in {file} is here"),
                Obstacle::Misfit(cause) => format!("{file} does not fit this node: {cause}"),
            });
        }
    };
    words.because(source(file)).brief("not as in the baseline")
}

pub(super) fn source(file: &str) -> String {
    format!("Baseline: {file}")
}

fn line(difference: &Difference) -> String {
    let what = &difference.what;
    match (&difference.found, &difference.expected) {
        (Some(found), Some(expected)) => format!("{what}: {found}, and {expected} in the baseline"),
        (None, _) => format!("{what}: in the baseline, and not here"),
        (_, None) => format!("{what}: not in the baseline"),
    }
}

fn properties(differences: &[Difference], cause: &Cause, model: &Model) -> Words {
    let names = cause
        .blamed()
        .map(|target| name(target, model))
        .collect_vec();
    let are_devices = names.iter().all(|name| !name.contains(' '));
    let things = match &names[..] {
        [] => "This host".to_owned(),
        [only] => only.clone(),
        _ if are_devices => hostlist::fold(names.iter().map(String::as_str)),
        _ if cause.ports().is_empty() => counted(names.len(), "function"),
        _ => counted(names.len(), "link"),
    };
    let mut words = match differences {
        [only] => Words::new(format!("{things}, {}", line(only))),
        _ => Words::new(format!(
            "{things}: {} values differ from the baseline",
            differences.len()
        ))
        .listing(differences.iter().map(line)),
    };
    if names.len() > 1 && !are_devices {
        words = words.listing(names.into_iter());
    }
    words
}

fn other(difference: &Difference, cause: &Cause, model: &Model) -> Words {
    if difference.found.is_some() {
        return Words::new(line(difference));
    }
    let mut message = format!("Missing: {}", difference.what);
    if let [Subject::Pci(address)] = subjects_of(cause.blamed(), model)[..]
        && let Some(port) = model.tree.find(address)
        && model.tree[port].role().is_bridge()
    {
        message += &format!(". Its place is {}", model.tree.describe(port));
        if let Some(slot) = model.tree.slot_number(port) {
            message += &format!(", slot {slot}");
        }
    }
    Words::new(message)
}

fn name(target: &Target, model: &Model) -> String {
    match target {
        Target::Link(at) => model.graph.describe_link(*at),
        Target::Named(Subject::Pci(address)) => match model.tree.find(*address) {
            Some(id) => model.tree.describe(id),
            None => address.to_string(),
        },
        _ => subjects_of([target], model).iter().join(", "),
    }
}
