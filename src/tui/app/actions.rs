//! What a key does when no page or prompt is in front.

use super::{App, Effect};
use crate::backend::worker::Command;
use crate::data::counted;
use crate::model::traffic::Measure;
use crate::report::{Details, Tone};
use crate::tui::keys::Action;
use crate::tui::page::{Answer, Button, Page};
use crate::tui::prompt::{Prompt, Purpose};
use crate::tui::tab::Tab;
use crate::tui::view::Reaction;

impl App {
    /// Offers the action to the view, then to its list, and last takes it itself.
    pub(super) fn act(&mut self, action: Action) {
        let view = self.tabs.view();
        let mut reaction = view.act(action, &self.context);
        if reaction.is_ignored()
            && let Some(list) = view.list()
        {
            reaction = list.act(action);
        }
        match reaction {
            Reaction::Ignored => self.act_in_any_view(action),
            Reaction::Handled => {}
            Reaction::Push(view) => self.tabs.stack().push(view),
            Reaction::Pop => self.tabs.stack().pop(),
            Reaction::PopToRoot => self.tabs.stack().pop_to_root(),
            Reaction::Jump(place) => self.tabs.jump_to(&place, &self.context),
            Reaction::Say(text) => self.say(text, Tone::Plain),
            Reaction::SetMeasure(measure) => self.set_measure(measure),
            Reaction::Edit(request) => self.on_edit_request(request),
        }
    }

    fn act_in_any_view(&mut self, action: Action) {
        match action {
            Action::ShowTab(tab) => self.tabs.show(tab),
            Action::NextTab => self.tabs.show(self.tabs.current().next()),
            Action::PreviousTab => self.tabs.show(self.tabs.current().previous()),
            Action::Back => self.go_back_or_stop_sweep(),
            Action::Details | Action::Open => self.show_details(),
            Action::Filter => self.ask_for_filter(),
            Action::GoTo => self.prompt = Some(Prompt::new(Purpose::GoTo, "")),
            Action::Save => self.ask_for_file_name(),
            Action::Refresh => self.refresh(),
            Action::Counters => self.read_counters(),
            Action::Baseline => self.set_baseline(),
            Action::Copy => self.copy(),
            Action::Edit | Action::Apply | Action::Discard | Action::Undo => {
                let tab = Tab::Congestion.number();
                self.say(format!("Parameters are changed on tab {tab}"), Tone::Plain);
            }
            Action::Help => self.pages.push(Page::help()),
            Action::Quit => self.quit(),
            _ => {}
        }
    }

    fn go_back_or_stop_sweep(&mut self) {
        let went_back = self.tabs.go_back();
        if !went_back && self.context.is_sending_mads() {
            self.send(Command::Cancel);
            self.say("Stopped. Press r to sweep again", Tone::Plain);
        }
    }

    fn show_details(&mut self) {
        let details = self.tabs.view().details(&self.context);
        if !details.is_empty() {
            self.pages.push(Page::to_read("Details", details));
        }
    }

    fn refresh(&mut self) {
        let sweep = self.tabs.view().sweeps_on_refresh();
        self.send(Command::Refresh { sweep });
    }

    /// Ranks by traffic, unless the user has chosen a measure.
    fn read_counters(&mut self) {
        if !self.context.is_live {
            let advice = "A file's counters cannot be read again. \
                          On the Fabric tab, m ranks those that it holds";
            return self.say(advice, Tone::Plain);
        }
        self.send(Command::ReadCounters);
        if self.context.measure.is_none() {
            self.set_measure(Some(Measure::Busy));
        }
        self.tabs.show_counters();
    }

    fn set_measure(&mut self, measure: Option<Measure>) {
        self.context.measure = measure;
        self.tabs.on_measure(measure);
    }

    fn set_baseline(&mut self) {
        self.send(Command::SetBaseline);
        let tab = Tab::Diff.number();
        let notice = format!("✓ This is the baseline now. Tab {tab} shows what changes");
        self.say(notice, Tone::Good);
    }

    fn copy(&mut self) {
        let Some(text) = self.tabs.view().list().and_then(|list| list.copy()) else {
            return self.say("Nothing here to copy", Tone::Plain);
        };
        let notice = format!("Sent to the terminal's clipboard: {text}");
        self.say(notice, Tone::Plain);
        self.effects.push(Effect::Copy(text));
    }

    /// Asks first if edits would be lost.
    fn quit(&mut self) {
        let staged = self.context.edits.staged_count();
        if staged == 0 {
            return self.effects.push(Effect::Quit);
        }
        let warning = format!("{} staged and not applied.", counted(staged, "edit"));
        let body = Details::saying(warning, Tone::Plain);
        let quit = Button::new("Quit", 'q', Answer::Quit);
        self.pages.push(Page::question("Quit?", body, [quit]));
    }
}
