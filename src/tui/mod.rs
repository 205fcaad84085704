//! The explorer. It blocks on one channel, draws after a change, and does no I/O but the
//! terminal's.
//!
//! Each tab holds a stack of views, and the top of the current tab's stack is on screen. A key goes
//! to the page or prompt in front, if there is one. Otherwise it goes to the view, then to the
//! view's list, and last to the app, until one of them has a use for it.

mod app;
mod chrome;
mod context;
mod detail;
mod edits;
pub mod keys;
mod list;
mod page;
mod place;
mod prompt;
mod stack;
mod tab;
mod terminal;
mod theme;
mod view;
mod views;

pub use app::{App, Effect};
pub use terminal::run;
pub use theme::Theme;
