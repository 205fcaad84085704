//! What is asked for on the bottom line, and what is done with the answer.

use super::App;
use crate::backend::IfExists;
use crate::backend::worker::Command;
use crate::data::{counted, printable};
use crate::report::{Tone, units};
use crate::tui::keys::{self, Action};
use crate::tui::place::{Match, Place};
use crate::tui::prompt::{Prompt, Purpose};
use crossterm::event::{Event, KeyCode, KeyEvent};
use std::env;
use std::path::PathBuf;
use tui_input::InputRequest;
use tui_input::backend::crossterm::to_input_request;

const LONGEST_PASTE: usize = 4096;

impl App {
    pub(super) fn ask_for_filter(&mut self) {
        match self.tabs.view().list() {
            Some(list) => self.prompt = Some(Prompt::new(Purpose::Filter, list.filter())),
            None => self.say("Nothing here to filter", Tone::Plain),
        }
    }

    pub(super) fn ask_for_file_name(&mut self) {
        let is_unsafe = |c: char| !c.is_alphanumeric() && !"-_".contains(c);
        let host = match self.context.model().host_name() {
            Some(name) => name.replace(is_unsafe, "_"),
            None => "rdmascope".into(),
        };
        let time = units::date(self.context.now, "%Y%m%d-%H%M%S");
        let name = format!("{host}-{time}.json.gz");
        self.prompt = Some(Prompt::new(Purpose::Save, &name));
    }

    pub(super) fn on_prompt_key(&mut self, key: KeyEvent) {
        let Some(mut prompt) = self.prompt.take() else {
            return;
        };
        let is_filter = matches!(prompt.purpose, Purpose::Filter);
        match key.code {
            KeyCode::Esc if is_filter && !prompt.text().is_empty() => {
                return self.act(Action::Back);
            }
            KeyCode::Esc => return,
            KeyCode::Enter => match self.submit(&prompt) {
                Ok(()) => return,
                Err(reason) => prompt.reject(&reason),
            },
            KeyCode::Tab | KeyCode::BackTab
                if let Purpose::Edit { scope, .. } = &mut prompt.purpose =>
            {
                *scope = scope.other();
            }
            KeyCode::Up | KeyCode::Down | KeyCode::PageUp | KeyCode::PageDown if is_filter => {
                if let Some(movement) = keys::action(key) {
                    self.act(movement);
                }
            }
            _ => self.type_into(&mut prompt, to_input_request(&Event::Key(key))),
        }
        self.prompt = Some(prompt);
    }

    /// Pasted text is never taken for keys, one of which could answer a question.
    pub(crate) fn on_paste(&mut self, text: &str) {
        let Some(mut prompt) = self.prompt.take() else {
            return;
        };
        let text = printable(text);
        let characters = text.trim().chars().take(LONGEST_PASTE);
        self.type_into(&mut prompt, characters.map(InputRequest::InsertChar));
        self.prompt = Some(prompt);
    }

    /// A filter takes effect as it is typed.
    fn type_into(&mut self, prompt: &mut Prompt, requests: impl IntoIterator<Item = InputRequest>) {
        for request in requests {
            prompt.edit(request);
        }
        if let Purpose::Filter = prompt.purpose
            && let Some(list) = self.tabs.view().list()
        {
            list.set_filter(prompt.text());
        }
    }

    /// An error tells the user why the text will not do.
    fn submit(&mut self, prompt: &Prompt) -> Result<(), String> {
        let text = prompt.text().trim();
        if text.is_empty() {
            return Ok(());
        }
        match &prompt.purpose {
            Purpose::Filter => {}
            Purpose::GoTo if text == "q" => self.act(Action::Quit),
            Purpose::GoTo => self.go_to(text)?,
            Purpose::Save => self.save_as(text),
            Purpose::Edit { setting, scope } => self.stage(setting, *scope, text)?,
        }
        Ok(())
    }

    fn go_to(&mut self, text: &str) -> Result<(), String> {
        let Some(Match { place, others }) = Place::search(self.context.model(), text) else {
            return Err(format!(
                "Nothing has the name, GUID, LID or address '{text}'"
            ));
        };
        self.tabs.jump_to(&place, &self.context);
        if others > 0 {
            let fit = if others == 1 { "fits" } else { "fit" };
            let others = counted(others, "other");
            let notice =
                format!("This is the first match; {others} {fit} too. To list them, filter with /");
            self.say(notice, Tone::Plain);
        }
        Ok(())
    }

    fn save_as(&mut self, typed: &str) {
        self.send(Command::Save {
            path: with_home_expanded(typed),
            if_exists: IfExists::Refuse,
        });
        if self.is_reading() {
            self.say("Saving, once everything is read…", Tone::Dim);
        } else {
            self.say("Saving…", Tone::Dim);
        }
    }
}

fn with_home_expanded(typed: &str) -> PathBuf {
    if let Some(rest) = typed.strip_prefix("~/")
        && let Some(home) = env::var_os("HOME")
    {
        return PathBuf::from(home).join(rest);
    }
    PathBuf::from(typed)
}
