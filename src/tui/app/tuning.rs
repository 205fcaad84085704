//! Editing congestion parameters: validate, confirm, apply and undo.

use super::App;
use crate::backend::worker::Command;
use crate::change::congestion::{self, Proposal, WantedValues};
use crate::change::transaction::{Dispute, Undo};
use crate::change::{Plan, Refusal};
use crate::data::{Millis, counted};
use crate::formats::profile::parse_value;
use crate::model::Model;
use crate::report::congestion::plan_lines;
use crate::report::{Details, Tone};
use crate::tui::edits::{EditRequest, Scope, Setting};
use crate::tui::page::{Answer, Button, Page};
use crate::tui::prompt::{Prompt, Purpose};

impl App {
    pub(super) fn on_edit_request(&mut self, request: EditRequest) {
        if let Some(reason) = self.read_only {
            return self.say(format!("Cannot edit: {reason}"), Tone::Warn);
        }
        let has_staged = self.context.edits.staged_count() > 0;
        match request {
            EditRequest::Start(Some(setting)) => self.ask_for_value(setting),
            EditRequest::Start(None) => {}
            EditRequest::Undo => self.send(Command::PrepareUndo),
            EditRequest::Apply | EditRequest::Discard if !has_staged => {
                self.say("Nothing is staged. Press e to edit", Tone::Plain);
            }
            EditRequest::Apply => self.ask_to_apply_staged(),
            EditRequest::Discard => self.context.edits.discard(),
        }
    }

    fn ask_for_value(&mut self, setting: Setting) {
        let suggestion = setting.value.map(|value| value.to_string());
        let scope = Scope::OneNic;
        let purpose = Purpose::Edit { setting, scope };
        self.prompt = Some(Prompt::new(purpose, &suggestion.unwrap_or_default()));
    }

    /// Adds an edit, and asks whether to apply all that is staged.
    pub(super) fn stage(
        &mut self,
        setting: &Setting,
        scope: Scope,
        typed: &str,
    ) -> Result<(), String> {
        let value = parse_value(&setting.parameter, typed)?;
        let model = self.context.model();
        let edits = &self.context.edits;
        let wanted = edits.staged_with(&model.tunables, setting, scope, value);
        let question = question_to_apply(model, &wanted).map_err(|refusal| refusal.to_string())?;
        self.context.edits.stage(wanted);
        if question.is_none() {
            self.context.edits.keep_last();
        }
        self.ask_to_apply(question);
        Ok(())
    }

    fn ask_to_apply_staged(&mut self) {
        match question_to_apply(self.context.model(), self.context.edits.staged()) {
            Ok(question) => self.ask_to_apply(question),
            Err(refusal) => self.pages.push(Page::failure(refusal.to_string())),
        }
    }

    fn ask_to_apply(&mut self, question: Option<Page>) {
        match question {
            Some(question) => self.pages.push(question),
            None => self.say("Nothing to change", Tone::Plain),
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
        let answer = |dispute| Answer::Send(Command::Undo(undo.clone(), dispute));
        let choices = if undo.conflicts.is_empty() {
            vec![Button::new("Undo", 'y', answer(Dispute::Refuse))]
        } else {
            vec![
                Button::new("Undo the rest", 'r', answer(Dispute::Keep)),
                Button::new("Overwrite those too", 'o', answer(Dispute::Overwrite)),
            ]
        };
        let question = Page::question("Undo the last change?", body, choices);
        self.pages.push(question);
    }

    pub(super) fn on_changed(&mut self, plan: Plan, time: Millis, outcome: &str) {
        let values = counted(plan.changes().count(), "value");
        self.say(format!("✓ {values} {outcome}"), Tone::Good);
        self.context.edits.record(plan, time);
    }
}

/// None if every value is already as wanted.
fn question_to_apply(model: &Model, wanted: &WantedValues) -> Result<Option<Page>, Refusal> {
    let Proposal { plan, objections } = congestion::plan(&model.tunables, wanted)?;
    if plan.is_empty() {
        return Ok(None);
    }
    let title = format!("Write {}?", counted(plan.changes().count(), "value"));
    let mut body = describe(&plan, &objections);
    for change in &model.snapshot.host.interrupted_changes {
        body.text(format!("{change}."), Tone::Warn);
    }
    let write = Answer::Send(Command::Apply(plan));
    let apply = if objections.is_empty() {
        Button::new("Apply", 'y', write)
    } else {
        Button::new("Override, and apply", 'o', write)
    };
    let stage = Button::new("Stage, and edit more", 's', Answer::KeepStaged);
    Ok(Some(Page::question(&title, body, [stage, apply])))
}

fn describe(plan: &Plan, warnings: &[String]) -> Details {
    let mut body = Details::default();
    for line in plan_lines(plan) {
        body.text(line, Tone::Accent);
    }
    for warning in warnings {
        body.text(format!("! {warning}."), Tone::Warn);
    }
    for note in &plan.notes {
        body.text(note, Tone::Warn);
    }
    body
}
