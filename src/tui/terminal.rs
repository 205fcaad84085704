//! The terminal, the keyboard and signals, and the loop that joins them to the app and the backend.

use super::{App, Effect, Theme};
use crate::backend::worker::{Setup, Update, Worker};
use crate::data::now;
use anyhow::{Context, Result, anyhow};
use crossterm::clipboard::CopyToClipboard;
use crossterm::event::{self, DisableBracketedPaste, EnableBracketedPaste, KeyEventKind};
use crossterm::terminal::{self, EnterAlternateScreen, LeaveAlternateScreen};
use crossterm::{cursor, execute};
use ratatui::backend::CrosstermBackend;
use ratatui::buffer::Buffer;
use ratatui::layout::Position;
use signal_hook::consts::{SIGCONT, SIGHUP, SIGINT, SIGQUIT, SIGSTOP, SIGTERM, SIGTSTP};
use signal_hook::low_level;
use std::io::{self, BufWriter, Stdout};
use std::sync::mpsc::{self, Receiver};
use std::time::Duration;

/// The age in the header changes with time alone.
const CLOCK: Duration = Duration::from_secs(2);

enum Event {
    Input(event::Event),
    Update(Update),
    Signal(i32),
}

fn enter() -> io::Result<()> {
    terminal::enable_raw_mode()?;
    execute!(io::stdout(), EnterAlternateScreen, EnableBracketedPaste)
}

fn leave() {
    // The terminal may have gone, and then there is nothing to restore.
    let _ = execute!(
        io::stdout(),
        DisableBracketedPaste,
        LeaveAlternateScreen,
        cursor::Show
    );
    let _ = terminal::disable_raw_mode();
}

pub fn run(setup: Setup, ascii: bool) -> Result<()> {
    let no_colour = std::env::var_os("NO_COLOR").is_some_and(|value| !value.is_empty());
    // The theme leaves colour out. crossterm's own way of doing so would reset the highlight too.
    crossterm::style::force_color_output(true);
    let app = App::new(&setup.source, Theme { ascii, no_colour });
    let (sender, events) = mpsc::channel();
    let mut signals =
        signal_hook::iterator::Signals::new([SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGTSTP, SIGCONT])?;
    let report_panic = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| {
        leave();
        report_panic(panic);
        std::process::exit(101);
    }));
    enter()
        .inspect_err(|_| leave())
        .context("cannot use this terminal")?;
    let (for_signals, for_input) = (sender.clone(), sender.clone());
    std::thread::spawn(move || {
        signals
            .forever()
            .try_for_each(|signal| for_signals.send(Event::Signal(signal)))
    });
    std::thread::spawn(move || {
        let inputs = std::iter::from_fn(|| event::read().ok()).map(Event::Input);
        inputs
            .chain([Event::Signal(SIGHUP)])
            .try_for_each(|event| for_input.send(event))
    });
    let worker = Worker::start(setup, move |update| {
        drop(sender.send(Event::Update(update)))
    });
    let ending = Display::new()
        .map_err(Into::into)
        .and_then(|display| explore(app, display, &worker, &events));
    leave();
    drop(worker);
    // A save or a change that was under way has ended by now, and its failure must not go unseen.
    let late_failure = events.try_iter().find_map(|event| match event {
        Event::Update(Update::Failed(reason)) => Some(anyhow!(reason)),
        Event::Update(Update::Exists(path)) => {
            Some(anyhow!("{} exists, so nothing was saved", path.display()))
        }
        _ => None,
    });
    match (ending?, late_failure) {
        (Some(signal), _) => Ok(low_level::emulate_default_handler(signal)?),
        (_, failure) => failure.map_or(Ok(()), Err),
    }
}

struct Display {
    terminal: std::mem::ManuallyDrop<ratatui::Terminal<CrosstermBackend<BufWriter<Stdout>>>>,
    shown: Option<(Buffer, Option<Position>)>,
}

impl Display {
    fn new() -> io::Result<Self> {
        // Never dropped: ratatui's drop prints to a terminal that may have hung up, and panics if so.
        let terminal = std::mem::ManuallyDrop::new(ratatui::Terminal::new(CrosstermBackend::new(
            BufWriter::with_capacity(1 << 16, io::stdout()),
        ))?);
        Ok(Self {
            terminal,
            shown: None,
        })
    }

    /// Sends nothing if the frame is the same as the last.
    fn draw(&mut self, app: &mut App) -> io::Result<()> {
        self.terminal.autoresize()?;
        let mut buffer = Buffer::empty(self.terminal.get_frame().area());
        let cursor = app.draw(&mut buffer, now());
        let frame = (buffer, cursor);
        if self.shown.as_ref() != Some(&frame) {
            self.terminal.draw(|screen| {
                if screen.area() == frame.0.area {
                    screen.buffer_mut().clone_from(&frame.0);
                }
                cursor
                    .into_iter()
                    .for_each(|position| screen.set_cursor_position(position));
            })?;
            self.shown = Some(frame);
        }
        Ok(())
    }
}

/// Returns the signal that ended it, if one did.
fn explore(
    mut app: App,
    mut display: Display,
    worker: &Worker,
    events: &Receiver<Event>,
) -> Result<Option<i32>> {
    let suspend = || {
        leave();
        low_level::raise(SIGSTOP)
    };
    loop {
        display.draw(&mut app)?;
        for event in events
            .recv_timeout(CLOCK)
            .into_iter()
            .chain(events.try_iter())
        {
            match event {
                Event::Input(event::Event::Key(key)) if key.kind != KeyEventKind::Release => {
                    app.on_key(key)
                }
                Event::Input(event::Event::Paste(text)) => app.on_paste(&text),
                Event::Input(_) => {}
                Event::Update(update) => app.on_update(update),
                Event::Signal(SIGTSTP) => suspend()?,
                Event::Signal(SIGCONT) => {
                    enter()?;
                    execute!(io::stdout(), terminal::Clear(terminal::ClearType::All))?;
                    display = Display::new()?;
                }
                Event::Signal(signal) => return Ok(Some(signal)),
            }
            for effect in app.take_effects() {
                match effect {
                    Effect::Send(command) => worker.send(command),
                    Effect::Copy(text) => {
                        execute!(io::stdout(), CopyToClipboard::to_clipboard_from(text))?
                    }
                    // To the whole job, as the terminal would: sudo must stop too.
                    Effect::Suspend => {
                        nix::sys::signal::killpg(nix::unistd::getpgrp(), nix::sys::signal::SIGTSTP)?
                    }
                    Effect::Quit => return Ok(None),
                    Effect::Interrupt => return Ok(Some(SIGINT)),
                    Effect::Fail(reason) => return Err(anyhow!(reason)),
                }
            }
        }
    }
}
