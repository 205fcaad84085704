//! Edits to congestion parameters: those that are staged, and the changes made in this run.

use crate::change::Plan;
use crate::change::congestion::WantedValues;
use crate::data::{Millis, Text};
use crate::model::tunables::{Tunable, Tunables};

/// What a view may ask the app to do about parameters.
pub(super) enum EditRequest {
    /// Ask for a new value of the selected setting, if there is one.
    Start(Option<Setting>),
    Apply,
    Discard,
    Undo,
}

/// One parameter of one NIC.
pub(super) struct Setting {
    pub(super) parameter: String,
    /// The kernel's name for the NIC.
    pub(super) device: Text,
    pub(super) device_label: Text,
    /// The staged value, or else the present one.
    pub(super) value: Option<u32>,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Scope {
    OneNic,
    /// All that offer the parameter.
    AllNics,
}

impl Scope {
    pub(super) fn other(self) -> Self {
        match self {
            Self::OneNic => Self::AllNics,
            Self::AllNics => Self::OneNic,
        }
    }
}

struct MadeChange {
    plan: Plan,
    time: Millis,
}

#[derive(Default)]
pub(super) struct Edits {
    staged: WantedValues,
    /// What was staged before the edit that the user is being asked about.
    before_question: Option<WantedValues>,
    /// Oldest first. An undo counts as one.
    made: Vec<MadeChange>,
}

impl Edits {
    pub(super) fn staged(&self) -> &WantedValues {
        &self.staged
    }

    pub(super) fn staged_count(&self) -> usize {
        self.staged.values().map(|values| values.len()).sum()
    }

    pub(super) fn staged_value(&self, device: &Tunable, parameter: &str) -> Option<u32> {
        self.staged.get(&device.parent)?.get(parameter).copied()
    }

    /// What would be staged after one more edit. Setting a NIC's present value unstages its edit.
    pub(super) fn staged_with(
        &self,
        tunables: &Tunables,
        setting: &Setting,
        scope: Scope,
        value: u32,
    ) -> WantedValues {
        let parameter = &setting.parameter;
        let mut wanted = self.staged.clone();
        for device in devices_in_scope(tunables, setting, scope) {
            let values = wanted.entry(device.parent.clone()).or_default();
            if device.value(parameter) == Some(value) {
                values.remove(parameter);
            } else {
                values.insert(parameter.clone(), value);
            }
        }
        wanted.retain(|_, values| !values.is_empty());
        wanted
    }

    /// Until it is kept, the edit can be withdrawn.
    pub(super) fn stage(&mut self, wanted: WantedValues) {
        self.before_question = Some(std::mem::replace(&mut self.staged, wanted));
    }

    pub(super) fn keep_last(&mut self) {
        self.before_question = None;
    }

    /// Takes back the last edit unless it was kept, and leaves earlier ones staged.
    pub(super) fn withdraw_last(&mut self) {
        if let Some(before) = self.before_question.take() {
            self.staged = before;
        }
    }

    pub(super) fn discard(&mut self) {
        self.staged.clear();
    }

    /// Unstages each edit that has come true, or whose NIC has gone.
    pub(super) fn drop_needless(&mut self, tunables: &Tunables) {
        self.staged.retain(|parent, values| {
            let mut devices = tunables.devices.iter();
            let Some(device) = devices.find(|device| device.parent == *parent) else {
                return false;
            };
            values.retain(|parameter, value| device.value(parameter) != Some(*value));
            !values.is_empty()
        });
    }

    pub(super) fn record(&mut self, plan: Plan, time: Millis) {
        self.made.push(MadeChange { plan, time });
    }

    pub(super) fn last_change(&self) -> Option<&Plan> {
        self.made.last().map(|change| &change.plan)
    }

    /// When `device` was changed, oldest first.
    pub(super) fn times_changed(&self, device: &Tunable) -> Vec<Millis> {
        let touches_it = |change: &&MadeChange| {
            let mut changes = change.plan.changes();
            changes.any(|changed| changed.device == device.label.as_str())
        };
        let changes = self.made.iter().filter(touches_it);
        changes.map(|change| change.time).collect()
    }
}

fn devices_in_scope<'a>(
    tunables: &'a Tunables,
    setting: &Setting,
    scope: Scope,
) -> Vec<&'a Tunable> {
    match scope {
        Scope::OneNic => tunables
            .devices
            .iter()
            .filter(|device| device.parent == setting.device)
            .collect(),
        Scope::AllNics => tunables
            .nics()
            .filter(|device| device.values.contains_key(&setting.parameter))
            .collect(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn wanting(parameters: &[&str]) -> WantedValues {
        let values = parameters.iter().map(|name| (name.to_string(), 1));
        WantedValues::from([("0000:19:00.0".into(), values.collect())])
    }

    #[test]
    fn only_the_edit_in_question_is_withdrawn() {
        let mut edits = Edits::default();
        edits.stage(wanting(&["rp_gd"]));
        edits.keep_last();
        edits.stage(wanting(&["rp_gd", "rp_ai_rate"]));
        assert_eq!(edits.staged_count(), 2);
        edits.withdraw_last();
        edits.withdraw_last();
        assert_eq!(edits.staged(), &wanting(&["rp_gd"]));
    }

    #[test]
    fn an_edit_goes_with_its_nic() {
        let mut edits = Edits::default();
        edits.stage(wanting(&["rp_gd"]));
        edits.drop_needless(&Tunables::new(&Default::default()));
        assert_eq!(edits.staged_count(), 0);
    }
}
