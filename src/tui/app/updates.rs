//! What comes from the backend.

use super::{App, Effect};
use crate::backend::IfExists;
use crate::backend::worker::{Command, Update};
use crate::data::printable;
use crate::report::{Analysis, Details, Tone};
use crate::tui::page::{Answer, Button, Page};
use std::path::PathBuf;
use std::sync::Arc;

impl App {
    /// Takes in new data, or the outcome of a command.
    pub fn on_update(&mut self, update: Update) {
        match update {
            Update::Data(analysis) => self.on_analysis(analysis),
            Update::State(state) => self.context.state = state,
            Update::Saved(path) => self.say(format!("✓ Saved {}", path.display()), Tone::Good),
            Update::Exists(path) => self.ask_to_overwrite(path),
            Update::Changed(plan, time) => {
                let outcome = "written and read back. u undoes; i shows how to make it last";
                self.on_changed(plan, time, outcome);
            }
            Update::Undone(plan, time) => {
                self.on_changed(plan, time, "put back. u undoes the change before that");
            }
            Update::UndoReady(undo) => self.ask_to_undo(undo),
            Update::Failed(reason) => {
                self.notice = None;
                self.pages.push(Page::failure(printable(&reason)));
            }
            Update::Fatal(reason) => self.effects.push(Effect::Fail(reason)),
        }
    }

    fn on_analysis(&mut self, analysis: Arc<Analysis>) {
        if self.context.is_live {
            self.announce_new_counters(&analysis);
        }
        self.tabs.update(&analysis);
        self.context.edits.drop_needless(&analysis.model.tunables);
        self.context.analysis = analysis;
    }

    fn announce_new_counters(&mut self, analysis: &Analysis) {
        let counters = &analysis.model.snapshot.counters;
        let known = &self.context.model().snapshot.counters;
        if counters.is_absent() || Arc::ptr_eq(&counters.data, &known.data) {
            return;
        }
        if let Some(gap) = counters.coverage.gap() {
            self.say(format!("Counters: {gap}"), Tone::Unknown);
        } else if counters.len() == 1 {
            let advice = "These are totals. Press p again for rates, and m for another measure";
            self.say(advice, Tone::Plain);
        } else {
            self.notice = None;
        }
    }

    fn ask_to_overwrite(&mut self, path: PathBuf) {
        let warning = format!("{} exists already.", path.display());
        let body = Details::saying(printable(&warning), Tone::Plain);
        let save = Command::Save {
            path,
            if_exists: IfExists::Replace,
        };
        let button = Button::new("Overwrite", 'y', Answer::Send(save));
        self.notice = None;
        self.pages
            .push(Page::question("Overwrite?", body, [button]));
    }
}
