//! The stack of views, driven by keys, with a view that has no list.

use super::*;
use crate::backend::worker::Update;
use crate::report::Analysis;
use crate::tui::place::Place;
use crate::tui::tab::Tab;
use crate::tui::view::{Hint, Reaction, View};
use crossterm::event::KeyCode;
use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::style::Style;
use std::sync::Arc;

/// Draws its breadcrumbs. Enter opens another, and `v` jumps to a parameter.
struct Picture {
    name: String,
    analysis: Option<Arc<Analysis>>,
}

fn picture(name: &str) -> Box<Picture> {
    Box::new(Picture {
        name: name.into(),
        analysis: None,
    })
}

impl View for Picture {
    fn draw(&mut self, buffer: &mut Buffer, area: Rect, breadcrumbs: &str, _: &Context) {
        buffer.set_string(area.x, area.y, breadcrumbs, Style::new());
    }

    fn hints(&self, _: &Context) -> Vec<Hint> {
        Vec::new()
    }

    fn update(&mut self, analysis: &Arc<Analysis>) {
        self.analysis = Some(analysis.clone());
    }

    fn act(&mut self, action: Action, _: &Context) -> Reaction {
        match action {
            Action::Open => Reaction::Push(picture(&format!("{}+", self.name))),
            Action::View => Reaction::Jump(Place::Parameter("rp_gd".into())),
            _ => Reaction::Ignored,
        }
    }

    fn name(&self) -> &str {
        &self.name
    }

    fn place(&self) -> Option<Place> {
        Some(Place::Parameter(self.name.clone()))
    }

    fn watches(&self) -> Option<SectionId> {
        Some(SectionId::Pci)
    }

    fn sweeps_on_refresh(&self) -> bool {
        false
    }
}

fn app_with(names: &[&str]) -> App {
    let mut app = App::new(&Source::Files(vec!["dump.json".into()]), Theme::default());
    for name in names {
        app.tabs.stack().push(picture(name));
    }
    app
}

fn press(app: &mut App, keys: &str) {
    for key in keys.chars() {
        let code = match key {
            '\r' => KeyCode::Enter,
            '\x1b' => KeyCode::Esc,
            letter => KeyCode::Char(letter),
        };
        app.on_key(code.into());
    }
}

const BODY: u16 = 2;
const FOOTER: u16 = 23;

fn line(app: &mut App, row: u16) -> String {
    let mut buffer = Buffer::empty(Rect::new(0, 0, 80, 24));
    app.draw(&mut buffer, 0);
    let text: String = (0..80).map(|x| buffer[(x, row)].symbol()).collect();
    text.trim().into()
}

#[test]
fn enter_pushes_and_escape_pops_down_to_the_root() {
    let mut app = app_with(&["map"]);
    press(&mut app, "\r");
    assert_eq!(line(&mut app, BODY), "Overview › map › map+");
    press(&mut app, "21\x1b");
    assert_eq!(line(&mut app, BODY), "Overview › map");
    press(&mut app, "\x1b\x1b");
    assert!(line(&mut app, BODY).starts_with("╭ Contents"));
}

#[test]
fn the_list_keys_cope_without_a_list() {
    let mut app = app_with(&["map"]);
    press(&mut app, "jkgGnN!<>Ii");
    assert_eq!(line(&mut app, BODY), "Overview › map");
    assert_eq!(line(&mut app, FOOTER), "s save  ? help  q quit");
    press(&mut app, "/");
    assert_eq!(line(&mut app, FOOTER), "Nothing here to filter");
    press(&mut app, "c");
    assert_eq!(line(&mut app, FOOTER), "Nothing here to copy");
}

#[test]
fn walking_back_to_a_place_shortens_the_stack() {
    let mut app = app_with(&["a", "b", "c", "b"]);
    assert_eq!(line(&mut app, BODY), "Overview › a › b");
}

#[test]
fn a_long_walk_forgets_its_start_but_not_the_root() {
    let mut app = app_with(&["a"]);
    press(&mut app, &"\r".repeat(65));
    assert_eq!(app.tabs.stack().depth(), 65);
    assert!(line(&mut app, BODY).starts_with("Overview › a+ › a++ › "));
}

#[test]
fn escape_returns_from_a_jump_to_the_view_that_made_it() {
    let mut app = app_with(&["map"]);
    press(&mut app, "v");
    assert_eq!(app.tabs.current(), Tab::Congestion);
    press(&mut app, "\x1b");
    assert_eq!(line(&mut app, BODY), "Overview › map");
}

#[test]
fn the_view_on_screen_says_what_is_watched_and_whether_to_sweep() {
    let mut app = app_with(&["map"]);
    press(&mut app, "jr\x1br4");
    assert!(matches!(
        app.take_effects()[..],
        [
            Effect::Send(Command::Watch(Some(SectionId::Pci))),
            Effect::Send(Command::Refresh { sweep: false }),
            Effect::Send(Command::Watch(None)),
            Effect::Send(Command::Refresh { sweep: true }),
            Effect::Send(Command::Watch(Some(SectionId::Congestion))),
        ]
    ));
}

#[test]
fn a_covered_view_gets_each_analysis() {
    let mut app = app_with(&["covered"]);
    let first = Analysis::of(Default::default(), &Default::default());
    app.on_update(Update::Data(first.clone()));
    press(&mut app, "\r2");
    let second = Analysis::of(Default::default(), &Default::default());
    app.on_update(Update::Data(second));
    assert_eq!(Arc::strong_count(&first), 1);
}
