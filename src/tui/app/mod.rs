//! The explorer's state. It takes keys and updates, gives effects and frames, and touches nothing
//! outside. It knows views only through their trait.

mod actions;
mod draw;
mod navigation;
mod prompts;
#[cfg(test)]
mod tests;
mod tuning;
mod updates;

use super::context::Context;
use super::keys::{self, Action};
use super::page::{Answer, Page};
use super::prompt::Prompt;
use super::theme::Theme;
use crate::backend::Source;
use crate::backend::worker::Command;
use crate::data::printable;
use crate::report::{Cell, Tone};
use crate::snapshot::SectionId;
use crossterm::event::KeyEvent;
use navigation::Tabs;

/// What the app wants done outside itself.
pub enum Effect {
    Send(Command),
    /// To the terminal's clipboard.
    Copy(String),
    Suspend,
    Quit,
    Interrupt,
    Fail(String),
}

/// The whole explorer, but for the terminal.
pub struct App {
    source_label: String,
    /// Why nothing can be changed, if so.
    read_only: Option<&'static str>,
    theme: Theme,
    context: Context,
    tabs: Tabs,
    /// What the backend was last told is on screen.
    watched: Option<SectionId>,
    prompt: Option<Prompt>,
    /// The last is in front.
    pages: Vec<Page>,
    /// Stands in the footer until the next key.
    notice: Option<Cell>,
    effects: Vec<Effect>,
}

impl App {
    /// Starts on the first tab, with nothing read yet.
    pub fn new(source: &Source, theme: Theme) -> Self {
        let context = Context::new(source.is_live());
        let mut app = Self {
            source_label: printable(&source.label()).into(),
            read_only: source.machine().err(),
            theme,
            tabs: Tabs::new(&context.analysis),
            context,
            watched: None,
            prompt: None,
            pages: Vec::new(),
            notice: None,
            effects: Vec::new(),
        };
        app.watch_what_is_shown();
        app
    }

    /// What has been asked for since the last call, in order.
    pub fn take_effects(&mut self) -> Vec<Effect> {
        std::mem::take(&mut self.effects)
    }

    /// Whether the backend is reading anything, other than by a timer.
    pub fn is_reading(&self) -> bool {
        self.context.is_reading()
    }

    /// Gives the key to whatever is in front: a page, the prompt, or the view.
    pub fn on_key(&mut self, key: KeyEvent) {
        self.notice = None;
        match keys::action(key) {
            Some(Action::Interrupt) => self.effects.push(Effect::Interrupt),
            Some(Action::Suspend) => self.effects.push(Effect::Suspend),
            _ if !self.pages.is_empty() => self.on_page_key(key),
            _ if self.prompt.is_some() => self.on_prompt_key(key),
            Some(action) => self.act(action),
            None => {}
        }
        self.watch_what_is_shown();
    }

    fn on_page_key(&mut self, key: KeyEvent) {
        let Some(answer) = self.pages.last_mut().and_then(|page| page.on_key(key)) else {
            return;
        };
        self.pages.pop();
        match answer {
            Answer::Send(command) => {
                let doing = match command {
                    Command::Save { .. } => "Saving…",
                    _ => "Writing…",
                };
                self.say(doing, Tone::Dim);
                self.send(command);
            }
            Answer::KeepStaged => self.say(
                "Staged. Edit more, then press a to apply them together",
                Tone::Plain,
            ),
            Answer::Cancel => self.context.edits.withdraw_last(),
            Answer::Quit => self.effects.push(Effect::Quit),
        }
        self.context.edits.keep_last();
    }

    fn watch_what_is_shown(&mut self) {
        let section = self.tabs.view().watches();
        if section != self.watched {
            self.watched = section;
            self.send(Command::Watch(section));
        }
    }

    fn send(&mut self, command: Command) {
        self.effects.push(Effect::Send(command));
    }

    fn say(&mut self, text: impl AsRef<str>, tone: Tone) {
        self.notice = Some(Cell::toned(printable(text.as_ref()), tone));
    }
}
