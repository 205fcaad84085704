//! Editing congestion parameters: validate, confirm, apply and undo.

use super::App;
use crate::backend::worker::Command;
use crate::change::Plan;
use crate::change::congestion::{self, WantedValues};
use crate::change::transaction::{Dispute, Undo};
use crate::data::{Millis, Text, counted};
use crate::formats::profile::parse_value;
use crate::report::congestion::plan_lines;
use crate::report::{Details, Tone};
use crate::tui::dialog::{Answer, Button, Page, Prompt, Purpose};
use crate::tui::keys::Action;

fn describe(plan: &Plan, warnings: &[String]) -> Details {
    let mut body = Details::default();
    plan_lines(plan)
        .into_iter()
        .for_each(|line| body.text(line, Tone::Accent));
    warnings
        .iter()
        .for_each(|warning| body.text(format!("! {warning}."), Tone::Warn));
    plan.notes
        .iter()
        .for_each(|note| body.text(note, Tone::Warn));
    body
}

impl App {
    /// Says why not, if nothing can be changed here.
    fn may_change(&mut self) -> bool {
        self.read_only
            .inspect(|reason| self.say(format!("Cannot edit: {reason}"), Tone::Warn))
            .is_none()
    }

    pub(super) fn start_edit(&mut self) {
        if !self.may_change() {
            return;
        }
        let staged = self.congestion.staged.clone();
        if let Some((name, device)) = self.congestion.selected() {
            let value = staged
                .get(&device.parent)
                .and_then(|values| values.get(name).copied())
                .or(device.value(name));
            let purpose = Purpose::Edit {
                name: name.clone(),
                device: (device.parent.clone(), device.label.clone()),
                on_all: false,
            };
            self.prompt = Some(Prompt::new(
                purpose,
                &value.map_or(String::new(), |value| value.to_string()),
            ));
        }
    }

    /// Adds an edit, on one NIC or on all that offer the parameter, and asks whether to apply what is staged.
    pub(super) fn stage(
        &mut self,
        name: &str,
        only: Option<&Text>,
        typed: &str,
    ) -> Result<(), String> {
        let (value, mut wanted) = (parse_value(name, typed)?, self.congestion.staged.clone());
        let tunables = &self.analysis.model.tunables;
        let devices: Vec<_> = match only {
            Some(parent) => tunables
                .devices
                .iter()
                .filter(|device| device.parent == *parent)
                .collect(),
            None => tunables
                .nics()
                .filter(|device| device.values.contains_key(name))
                .collect(),
        };
        for device in devices {
            let values = wanted.entry(device.parent.clone()).or_default();
            if device.value(name) == Some(value) {
                values.remove(name)
            } else {
                values.insert(name.to_owned(), value)
            };
        }
        wanted.retain(|_, values| !values.is_empty());
        self.ask_to_apply(&wanted)?;
        let before = std::mem::replace(&mut self.congestion.staged, wanted);
        self.last_edit = Some(before).filter(|_| !self.pages.is_empty());
        Ok(())
    }

    /// Cancel takes back the edit that led to the question, and leaves earlier ones staged.
    pub(super) fn withdraw_edit(&mut self) {
        if let Some(before) = self.last_edit.take() {
            self.congestion.staged = before;
        }
    }

    fn ask_to_apply(&mut self, wanted: &WantedValues) -> Result<(), String> {
        let (plan, objections) = congestion::plan(&self.analysis.model.tunables, wanted)
            .map_err(|refusal| refusal.to_string())?;
        if plan.is_empty() {
            self.say("Nothing to change", Tone::Plain);
            return Ok(());
        }
        let title = format!("Write {}?", counted(plan.changes().count(), "value"));
        let mut body = describe(&plan, &objections);
        for change in &self.analysis.model.snapshot.host.interrupted_changes {
            body.text(format!("{change}."), Tone::Warn);
        }
        let (label, key) = if objections.is_empty() {
            ("Apply", 'y')
        } else {
            ("Override, and apply", 'o')
        };
        let choices = [
            Button::new("Stage, and edit more", 's', Answer::Later),
            Button::new(label, key, Answer::Send(Command::Apply(plan))),
        ];
        self.pages.push(Page::question(&title, body, choices));
        Ok(())
    }

    pub(super) fn tune(&mut self, action: Action) {
        match action {
            _ if !self.may_change() => {}
            Action::Undo => self.send(Command::PrepareUndo),
            _ if self.congestion.staged.is_empty() => {
                self.say("Nothing is staged. Press e to edit", Tone::Plain)
            }
            Action::Discard => self.congestion.staged.clear(),
            _ => self
                .ask_to_apply(&self.congestion.staged.clone())
                .unwrap_or_else(|reason| {
                    self.pages.push(Page::saying("Not done", reason, Tone::Bad))
                }),
        }
    }

    pub(super) fn ask_to_undo(&mut self, undo: Box<Undo>) {
        let mut body = describe(&undo.plan, &undo.conflicts);
        if undo.plan.is_empty() && undo.conflicts.is_empty() {
            body.text(
                "No value needs to be written; the change is only taken off the journal.",
                Tone::Plain,
            );
        }
        let button = |label, key, dispute| {
            Button::new(
                label,
                key,
                Answer::Send(Command::Undo(undo.clone(), dispute)),
            )
        };
        let choices = match undo.conflicts.is_empty() {
            true => vec![button("Undo", 'y', Dispute::Refuse)],
            false => vec![
                button("Undo the rest", 'r', Dispute::Keep),
                button("Overwrite those too", 'o', Dispute::Overwrite),
            ],
        };
        self.pages
            .push(Page::question("Undo the last change?", body, choices));
    }

    pub(super) fn on_changed(&mut self, plan: Plan, time: Millis, outcome: &str) {
        self.say(
            format!("✓ {} {outcome}", counted(plan.changes().count(), "value")),
            Tone::Good,
        );
        self.congestion.record(plan, time);
    }
}
