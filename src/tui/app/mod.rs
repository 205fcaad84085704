//! The explorer's state. It takes keys and updates, gives effects and frames, and touches nothing outside.

mod prompts;
mod tuning;

use super::chrome::{self, TABS};
use super::dialog::{Answer, Button, Page, Prompt, Purpose};
use super::goto::{self, Place};
use super::keys::{self, Action};
use super::screen::{Context, Reaction, Screen};
use super::screens::{Congestion, Diff, Fabric, Findings, Overview, Pci};
use super::theme::{self, Theme};
use crate::backend::worker::{Command, State, Update};
use crate::backend::{Pending, Source};
use crate::change::congestion::WantedValues;
use crate::data::Subject;
use crate::data::{Millis, counted, printable};
use crate::report::{Analysis, Cell, Details, Tone, units};
use crate::snapshot::SectionId;
use crossterm::event::KeyEvent;
use ratatui::buffer::Buffer;
use ratatui::layout::{Constraint, Layout, Position};
use ratatui::text::Line;
use std::sync::Arc;

const SMALLEST: (u16, u16) = (40, 10);
const PCI: usize = 1;
const FABRIC: usize = 2;
const CONGESTION: usize = 3;
const FINDINGS: usize = 4;

pub enum Effect {
    Send(Command),
    Copy(String),
    Suspend,
    Quit,
    Interrupt,
    Fail(String),
}

pub struct App {
    source: String,
    is_live: bool,
    /// Why nothing can be changed, if so.
    read_only: Option<&'static str>,
    theme: Theme,
    analysis: Arc<Analysis>,
    state: State,
    now: Millis,
    tab: usize,
    /// The tab that a jump came from, for Esc.
    jumped_from: Option<usize>,
    overview: Overview,
    pci: Pci,
    fabric: Fabric,
    congestion: Congestion,
    findings: Findings,
    diff: Diff,
    /// What was staged before the edit that the question in front is about.
    last_edit: Option<WantedValues>,
    prompt: Option<Prompt>,
    /// The last is in front.
    pages: Vec<Page>,
    /// Stands in the footer until the next key.
    notice: Option<Cell>,
    effects: Vec<Effect>,
}

impl App {
    pub fn new(source: &Source, theme: Theme) -> Self {
        let analysis = Analysis::of(Default::default(), &Default::default());
        Self {
            source: printable(&source.label()).into(),
            is_live: source.is_live(),
            read_only: source.machine().err(),
            theme,
            state: State {
                reading: [SectionId::Host, SectionId::Pci, SectionId::Congestion]
                    .map(|section| Pending { section, done: 0 })
                    .into(),
                stale: None,
            },
            now: 0,
            tab: 0,
            jumped_from: None,
            overview: Overview::new(&analysis),
            pci: Pci::new(&analysis),
            fabric: Fabric::new(&analysis),
            congestion: Congestion::new(&analysis),
            findings: Findings::new(&analysis),
            diff: Diff::new(&analysis),
            analysis,
            last_edit: None,
            prompt: None,
            pages: Vec::new(),
            notice: None,
            effects: Vec::new(),
        }
    }

    fn screens(&mut self) -> [&mut dyn Screen; 6] {
        [
            &mut self.overview,
            &mut self.pci,
            &mut self.fabric,
            &mut self.congestion,
            &mut self.findings,
            &mut self.diff,
        ]
    }

    fn screen(&mut self) -> &mut dyn Screen {
        let tab = self.tab;
        self.screens()
            .into_iter()
            .nth(tab)
            .expect("the tab is one of six")
    }

    pub fn take_effects(&mut self) -> Vec<Effect> {
        std::mem::take(&mut self.effects)
    }

    pub fn is_reading(&self) -> bool {
        !self.state.reading.is_empty()
    }

    fn send(&mut self, command: Command) {
        self.effects.push(Effect::Send(command));
    }

    fn say(&mut self, text: impl Into<String>, tone: Tone) {
        self.notice = Some(Cell::toned(printable(&text.into()), tone));
    }

    pub fn on_update(&mut self, update: Update) {
        match update {
            Update::Data(analysis) => {
                let counters = &analysis.model.snapshot.counters;
                if self.is_live
                    && !Arc::ptr_eq(&counters.data, &self.analysis.model.snapshot.counters.data)
                    && !counters.is_absent()
                {
                    match (counters.coverage.gap(), counters.len()) {
                        (Some(gap), _) => self.say(format!("Counters: {gap}"), Tone::Unknown),
                        (_, 1) => self.say(
                            "These are totals. Press p again for rates, and m for another measure",
                            Tone::Plain,
                        ),
                        _ => self.notice = None,
                    }
                }
                self.screens()
                    .into_iter()
                    .for_each(|screen| screen.update(&analysis));
                self.analysis = analysis;
            }
            Update::State(state) => self.state = state,
            Update::Saved(path) => self.say(format!("✓ Saved {}", path.display()), Tone::Good),
            Update::Exists(path) => {
                let body = Details::saying(
                    printable(&format!("{} exists already.", path.display())),
                    Tone::Plain,
                );
                self.notice = None;
                self.pages.push(Page::question(
                    "Overwrite?",
                    body,
                    [Button::new(
                        "Overwrite",
                        'y',
                        Answer::Send(Command::Save {
                            path,
                            overwrite: true,
                        }),
                    )],
                ));
            }
            Update::Changed(plan, time) => self.on_changed(
                plan,
                time,
                "written and read back. u undoes; i shows how to make it last",
            ),
            Update::Undone(plan, time) => {
                self.on_changed(plan, time, "put back. u undoes the change before that")
            }
            Update::UndoReady(undo) => self.ask_to_undo(undo),
            Update::Failed(reason) => {
                self.notice = None;
                self.pages.push(Page::saying(
                    "Not done",
                    printable(&reason).into(),
                    Tone::Bad,
                ));
            }
            Update::Fatal(reason) => self.effects.push(Effect::Fail(reason)),
        }
    }

    pub fn on_key(&mut self, key: KeyEvent) {
        self.notice = None;
        match (keys::action(key), self.pages.last_mut()) {
            (Some(Action::Interrupt), _) => self.effects.push(Effect::Interrupt),
            (Some(Action::Suspend), _) => self.effects.push(Effect::Suspend),
            (_, Some(page)) => {
                let Some(answer) = page.on_key(key) else {
                    return;
                };
                self.pages.pop();
                self.on_answer(answer);
            }
            _ if self.prompt.is_some() => self.on_prompt_key(key),
            (Some(action), _) => self.act(action),
            (None, _) => {}
        }
    }

    fn on_answer(&mut self, answer: Answer) {
        match answer {
            Answer::Send(command) => {
                self.say(
                    if matches!(command, Command::Save { .. }) {
                        "Saving…"
                    } else {
                        "Writing…"
                    },
                    Tone::Dim,
                );
                self.send(command);
            }
            Answer::Later => self.say(
                "Staged. Edit more, then press a to apply them together",
                Tone::Plain,
            ),
            Answer::Cancel => self.withdraw_edit(),
            Answer::Quit => self.effects.push(Effect::Quit),
        }
        self.last_edit = None;
    }

    fn show_tab(&mut self, tab: usize) {
        if (tab == CONGESTION) != (self.tab == CONGESTION) {
            self.send(Command::Watch(
                (tab == CONGESTION).then_some(SectionId::Congestion),
            ));
        }
        (self.tab, self.jumped_from) = (tab, None);
    }

    fn go(&mut self, place: Place) {
        let from = self.tab;
        match place {
            Place::Function(id) => {
                self.pci.reveal(id);
                self.show_tab(PCI);
            }
            Place::Port(at) => {
                self.fabric.reveal(at);
                self.show_tab(FABRIC);
            }
            Place::Congestion(device, parameter) => {
                self.congestion.reveal(device, parameter.as_deref());
                self.show_tab(CONGESTION);
            }
        }
        self.jumped_from = Some(from).filter(|from| *from != self.tab);
    }

    fn jump(&mut self, subject: &Subject, is_about_congestion: bool) {
        let model = self.analysis.model.clone();
        let tunable =
            goto::of_tunable(&model, &subject.to_string()).filter(|_| is_about_congestion);
        match tunable.or_else(|| goto::of_subject(&model, subject)) {
            Some(place) => self.go(place),
            None => self.say(
                format!("{subject} is not on any tab: it is gone, or this source lacks it"),
                Tone::Plain,
            ),
        }
    }

    fn act(&mut self, action: Action) {
        let is_at_landing = self.tab != FABRIC || self.fabric.depth() <= 1;
        if let Some(from) = self.jumped_from.filter(|_| {
            action == Action::Back && is_at_landing && !self.screen().rows().is_narrowed()
        }) {
            return self.show_tab(from);
        }
        let reaction = match self.screen().act(action) {
            Reaction::Ignored => self.screen().rows().act(action),
            reaction => reaction,
        };
        match reaction {
            Reaction::Handled => {}
            Reaction::Jump(subject, id) => self.jump(&subject, id.starts_with("cc.")),
            Reaction::Say(text) => self.say(text, Tone::Plain),
            Reaction::Ignored => self.act_anywhere(action),
        }
    }

    fn act_anywhere(&mut self, action: Action) {
        match action {
            Action::Tab(tab) => self.show_tab(tab),
            Action::NextTab => self.show_tab((self.tab + 1) % TABS.len()),
            Action::PreviousTab => self.show_tab((self.tab + TABS.len() - 1) % TABS.len()),
            Action::Back if self.state.reading.iter().any(|pending| pending.section.declaration().sends_mads()) => {
                self.send(Command::Cancel);
                self.say("Stopped. Press r to sweep again", Tone::Plain);
            }
            Action::Open | Action::Edit if self.tab == CONGESTION => self.start_edit(),
            Action::Details | Action::Open => {
                let details = self.screen().details();
                self.pages.extend((!details.0.is_empty()).then(|| Page::to_read("Details", details)));
            }
            Action::Filter => self.prompt = Some(Prompt::new(Purpose::Filter, self.screen().rows().filter())),
            Action::GoTo => self.prompt = Some(Prompt::new(Purpose::GoTo, "")),
            Action::Save => {
                let host = self.analysis.model.host_name().map_or("rdmascope".into(), |name| {
                    name.replace(|c: char| !c.is_alphanumeric() && !"-_".contains(c), "_")
                });
                self.prompt = Some(Prompt::new(
                    Purpose::Save,
                    &format!("{host}-{}.json.gz", units::date(self.now, "%Y%m%d-%H%M%S")),
                ));
            }
            Action::Refresh => self.send(Command::Refresh { sweep: ![PCI, CONGESTION].contains(&self.tab) }),
            Action::Counters if self.is_live => {
                self.send(Command::ReadCounters);
                self.fabric.show_counters();
                self.show_tab(if self.tab == FINDINGS { FINDINGS } else { FABRIC });
            }
            Action::Counters => self.say(
                "A file's counters cannot be read again. On the Fabric tab, m ranks those that it holds",
                Tone::Plain,
            ),
            Action::Baseline => {
                self.send(Command::SetBaseline);
                self.say("✓ This is the baseline now. Tab 6 shows what changes", Tone::Good);
            }
            Action::Copy => match self.screen().rows().copy() {
                Some(text) => {
                    self.say(format!("Sent to the terminal's clipboard: {text}"), Tone::Plain);
                    self.effects.push(Effect::Copy(text));
                }
                None => self.say("Nothing here to copy", Tone::Plain),
            },

            Action::Apply | Action::Discard | Action::Undo if self.tab == CONGESTION => self.tune(action),
            Action::Edit | Action::Apply | Action::Discard | Action::Undo => {
                self.say("Parameters are changed on tab 4", Tone::Plain)
            }
            Action::Help => self.pages.push(Page::help()),
            Action::Quit if self.congestion.staged_count() > 0 => {
                let body = Details::saying(
                    format!("{} staged and not applied.", counted(self.congestion.staged_count(), "edit")),
                    Tone::Plain,
                );
                self.pages.push(Page::question("Quit?", body, [Button::new("Quit", 'q', Answer::Quit)]));
            }
            Action::Quit => self.effects.push(Effect::Quit),
            _ => {}
        }
    }

    /// Returns where the cursor goes, if it shows.
    pub fn draw(&mut self, buffer: &mut Buffer, now: Millis) -> Option<Position> {
        self.now = now;
        let area = buffer.area;
        if area.width < SMALLEST.0 || area.height < SMALLEST.1 {
            theme::draw_lines(
                buffer,
                area,
                [
                    "Too small.".into(),
                    format!("Needs {}x{}.", SMALLEST.0, SMALLEST.1).into(),
                    "q quits.".into(),
                ],
            );
            return None;
        }
        let gone = Constraint::Length(self.analysis.departures.devices().next().is_some().into());
        let line = Constraint::Length(1);
        let [header, tabs, gone, body, footer] =
            Layout::vertical([line, line, gone, Constraint::Fill(1), line]).areas(area);
        let (analysis, state) = (self.analysis.clone(), self.state.clone());
        let context = Context {
            analysis: &analysis,
            state: &state,
            is_live: self.is_live,
            now,
        };
        chrome::draw_header(buffer, header, &self.source, &context);
        chrome::draw_tabs(buffer, tabs, self.tab);
        chrome::draw_gone(buffer, gone, &context);
        self.screen().draw(buffer, body, &context);
        let cursor = self
            .prompt
            .as_ref()
            .map(|prompt| prompt.draw(buffer, footer));
        match &self.notice {
            _ if cursor.is_some() => {}
            Some(notice) => {
                let text = theme::shortened(&notice.text, usize::from(footer.width) - 2);
                theme::draw_lines(
                    buffer,
                    theme::padded(footer),
                    [Line::from(theme::span(text, notice.tone))],
                );
            }
            None => chrome::draw_hints(buffer, footer, &self.screen().hints()),
        }
        self.pages
            .last_mut()
            .into_iter()
            .for_each(|page| page.draw(buffer, body));
        self.theme.restrict(buffer);
        cursor.filter(|_| self.pages.is_empty())
    }
}
