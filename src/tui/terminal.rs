//! The terminal, the keyboard and signals, and the loop that joins them to the app and the backend.

use super::{App, Effect, Theme};
use crate::backend::worker::{Setup, Update, Worker};
use crate::data::now;
use anyhow::{Context, Result, bail};
use crossterm::clipboard::CopyToClipboard;
use crossterm::event::{self, DisableBracketedPaste, EnableBracketedPaste, KeyEventKind};
use crossterm::style::force_color_output;
use crossterm::terminal::{self, EnterAlternateScreen, LeaveAlternateScreen};
use crossterm::{cursor, execute};
use nix::sys::signal::{Signal, killpg};
use nix::unistd::getpgrp;
use ratatui::Terminal;
use ratatui::backend::CrosstermBackend;
use ratatui::buffer::Buffer;
use ratatui::layout::Position;
use signal_hook::consts::{SIGCONT, SIGHUP, SIGINT, SIGQUIT, SIGSTOP, SIGTERM, SIGTSTP};
use signal_hook::iterator::Signals;
use signal_hook::low_level;
use std::io::{self, BufWriter, Stdout};
use std::mem::ManuallyDrop;
use std::sync::mpsc::{self, Receiver, Sender};
use std::time::Duration;
use std::{env, panic, process, thread};

/// The age in the header changes with time alone.
const REDRAW_PERIOD: Duration = Duration::from_secs(2);
/// Enough for a whole frame to go out in one write.
const OUTPUT_BUFFER: usize = 1 << 16;
/// As Rust's own.
const PANIC_EXIT: i32 = 101;

enum Event {
    Input(event::Event),
    Update(Update),
    Signal(i32),
}

enum Ending {
    Quit,
    Signal(i32),
}

/// Runs the explorer until the user quits, and leaves the terminal as it was.
pub fn run(setup: Setup, ascii: bool) -> Result<()> {
    let no_colour = env::var_os("NO_COLOR").is_some_and(|value| !value.is_empty());
    // The theme leaves colour out. crossterm's own way of doing so would reset the highlight too.
    force_color_output(true);
    let app = App::new(&setup.source, Theme { ascii, no_colour });
    let signals = Signals::new([SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGTSTP, SIGCONT])?;
    leave_on_panic();
    enter()
        .inspect_err(|_| leave())
        .context("cannot use this terminal")?;

    let (sender, events) = mpsc::channel();
    forward_signals(signals, sender.clone());
    forward_input(sender.clone());
    let worker = Worker::start(setup, move |update| {
        let _ = sender.send(Event::Update(update));
    });
    let ending = explore(app, &worker, &events);
    leave();
    // This waits for any save or change that is under way.
    drop(worker);
    match ending? {
        Ending::Signal(signal) => Ok(low_level::emulate_default_handler(signal)?),
        Ending::Quit => check_late_updates(&events),
    }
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

fn leave_on_panic() {
    let report_panic = panic::take_hook();
    panic::set_hook(Box::new(move |panic| {
        leave();
        report_panic(panic);
        process::exit(PANIC_EXIT);
    }));
}

fn forward_signals(mut signals: Signals, sender: Sender<Event>) {
    thread::spawn(move || {
        for signal in signals.forever() {
            if sender.send(Event::Signal(signal)).is_err() {
                return;
            }
        }
    });
}

/// The end of input counts as a hang-up.
fn forward_input(sender: Sender<Event>) {
    thread::spawn(move || {
        while let Ok(input) = event::read() {
            if sender.send(Event::Input(input)).is_err() {
                return;
            }
        }
        let _ = sender.send(Event::Signal(SIGHUP));
    });
}

/// The failure of a save or a change that ended after the last frame must not go unseen.
fn check_late_updates(events: &Receiver<Event>) -> Result<()> {
    for event in events.try_iter() {
        match event {
            Event::Update(Update::Failed(reason)) => bail!(reason),
            Event::Update(Update::Exists(path)) => {
                bail!("{} exists, so nothing was saved", path.display())
            }
            _ => {}
        }
    }
    Ok(())
}

/// Takes in all the events that are waiting before it draws again.
fn explore(mut app: App, worker: &Worker, events: &Receiver<Event>) -> Result<Ending> {
    let mut display = Display::new()?;
    loop {
        display.draw(&mut app)?;
        let first = events.recv_timeout(REDRAW_PERIOD);
        for event in first.into_iter().chain(events.try_iter()) {
            match event {
                Event::Input(input) => give_input(&mut app, input),
                Event::Update(update) => app.on_update(update),
                Event::Signal(SIGTSTP) => suspend()?,
                Event::Signal(SIGCONT) => display = resume()?,
                Event::Signal(signal) => return Ok(Ending::Signal(signal)),
            }
            if let Some(ending) = carry_out(app.take_effects(), worker)? {
                return Ok(ending);
            }
        }
    }
}

fn give_input(app: &mut App, input: event::Event) {
    match input {
        event::Event::Key(key) if key.kind != KeyEventKind::Release => app.on_key(key),
        event::Event::Paste(text) => app.on_paste(&text),
        _ => {}
    }
}

fn suspend() -> io::Result<()> {
    leave();
    low_level::raise(SIGSTOP)
}

fn resume() -> io::Result<Display> {
    enter()?;
    execute!(io::stdout(), terminal::Clear(terminal::ClearType::All))?;
    Display::new()
}

/// Stops at the first effect that ends the explorer.
fn carry_out(effects: Vec<Effect>, worker: &Worker) -> Result<Option<Ending>> {
    for effect in effects {
        match effect {
            Effect::Send(command) => worker.send(command),
            Effect::Copy(text) => execute!(io::stdout(), CopyToClipboard::to_clipboard_from(text))?,
            // To the whole job, as the terminal would: sudo must stop too.
            Effect::Suspend => killpg(getpgrp(), Signal::SIGTSTP)?,
            Effect::Quit => return Ok(Some(Ending::Quit)),
            Effect::Interrupt => return Ok(Some(Ending::Signal(SIGINT))),
            Effect::Fail(reason) => bail!(reason),
        }
    }
    Ok(None)
}

#[derive(PartialEq)]
struct Frame {
    buffer: Buffer,
    cursor: Option<Position>,
}

struct Display {
    /// Never dropped: ratatui's drop prints to a terminal that may have hung up, and panics if so.
    terminal: ManuallyDrop<Terminal<CrosstermBackend<BufWriter<Stdout>>>>,
    shown: Option<Frame>,
}

impl Display {
    fn new() -> io::Result<Self> {
        let output = BufWriter::with_capacity(OUTPUT_BUFFER, io::stdout());
        let terminal = Terminal::new(CrosstermBackend::new(output))?;
        Ok(Self {
            terminal: ManuallyDrop::new(terminal),
            shown: None,
        })
    }

    /// Sends nothing if the frame is the same as the last.
    fn draw(&mut self, app: &mut App) -> io::Result<()> {
        self.terminal.autoresize()?;
        let mut buffer = Buffer::empty(self.terminal.get_frame().area());
        let cursor = app.draw(&mut buffer, now());
        let frame = Frame { buffer, cursor };
        if self.shown.as_ref() == Some(&frame) {
            return Ok(());
        }
        self.terminal.draw(|screen| {
            if screen.area() == frame.buffer.area {
                screen.buffer_mut().clone_from(&frame.buffer);
            }
            if let Some(position) = frame.cursor {
                screen.set_cursor_position(position);
            }
        })?;
        self.shown = Some(frame);
        Ok(())
    }
}
