//! Typing on the bottom line.

use super::App;
use crate::backend::worker::Command;
use crate::data::{counted, printable};
use crate::report::Tone;
use crate::tui::dialog::{Prompt, Purpose};
use crate::tui::goto;
use crate::tui::keys::{self, Action};
use crossterm::event::{Event, KeyCode, KeyEvent};
use std::path::PathBuf;
use tui_input::InputRequest;
use tui_input::backend::crossterm::to_input_request;

impl App {
    pub(super) fn on_prompt_key(&mut self, key: KeyEvent) {
        let Some(mut prompt) = self.prompt.take() else {
            return;
        };
        match (key.code, &mut prompt.purpose) {
            (KeyCode::Esc, Purpose::Filter) if !prompt.input.value().is_empty() => {
                return self.act(Action::Back);
            }
            (KeyCode::Esc, _) => return,
            (KeyCode::Enter, _) => match self.submit(&prompt) {
                Ok(()) => return,
                Err(error) => prompt.error = Some(printable(&error).into()),
            },
            (KeyCode::Tab | KeyCode::BackTab, Purpose::Edit { on_all, .. }) => *on_all = !*on_all,
            (
                KeyCode::Up | KeyCode::Down | KeyCode::PageUp | KeyCode::PageDown,
                Purpose::Filter,
            ) => keys::action(key)
                .into_iter()
                .for_each(|action| self.act(action)),
            _ => self.type_into(&mut prompt, to_input_request(&Event::Key(key))),
        }
        self.prompt = Some(prompt);
    }

    /// Pasted text is never taken for keys, one of which could answer a question.
    pub fn on_paste(&mut self, text: &str) {
        if let Some(mut prompt) = self.prompt.take() {
            self.type_into(
                &mut prompt,
                printable(text)
                    .trim()
                    .chars()
                    .take(4096)
                    .map(InputRequest::InsertChar),
            );
            self.prompt = Some(prompt);
        }
    }

    fn type_into(&mut self, prompt: &mut Prompt, requests: impl IntoIterator<Item = InputRequest>) {
        for request in requests {
            if std::mem::take(&mut prompt.is_offered)
                && matches!(request, InputRequest::InsertChar(_))
            {
                prompt.input.reset();
            }
            prompt.input.handle(request);
            prompt.error = None;
        }
        if let Purpose::Filter = prompt.purpose {
            self.screen().rows().set_filter(prompt.input.value());
        }
    }

    fn submit(&mut self, prompt: &Prompt) -> Result<(), String> {
        let text = prompt.input.value().trim();
        match &prompt.purpose {
            Purpose::Filter => {}
            _ if text.is_empty() => {}
            Purpose::GoTo if text == "q" => self.act(Action::Quit),
            Purpose::GoTo => {
                let (place, others) =
                    goto::of_text(&self.analysis.model, text).ok_or_else(|| {
                        format!("Nothing has the name, GUID, LID or address '{text}'")
                    })?;
                self.go(place);
                if others > 0 {
                    self.say(
                        format!(
                            "This is the first match; {} too. To list them, filter with /",
                            counted(others, "other") + if others == 1 { " fits" } else { " fit" }
                        ),
                        Tone::Plain,
                    );
                }
            }
            Purpose::Save => {
                let in_home = text
                    .strip_prefix("~/")
                    .zip(std::env::var_os("HOME"))
                    .map(|(rest, home)| PathBuf::from(home).join(rest));
                self.send(Command::Save {
                    path: in_home.unwrap_or_else(|| PathBuf::from(text)),
                    overwrite: false,
                });
                self.say(
                    if self.is_reading() {
                        "Saving, once everything is read…"
                    } else {
                        "Saving…"
                    },
                    Tone::Dim,
                );
            }
            Purpose::Edit {
                name,
                device,
                on_all,
            } => self.stage(name, (!on_all).then_some(&device.0), text)?,
        }
        Ok(())
    }
}
