//! The terminal in full-screen mode, and its way back however the session ends.

use std::io::{self, Stdout};
use std::mem::ManuallyDrop;
use std::sync::Once;
use std::sync::atomic::{AtomicBool, Ordering};

use crossterm::event::{Event, EventStream};
use crossterm::{cursor, execute, terminal};
use futures::{Stream, StreamExt};
use ratatui::Terminal;
use ratatui::backend::CrosstermBackend;

use super::state::{Message, SessionState};
use super::view;

/// A panic or a signal may come on any thread, so this cannot live in the [`FullScreen`].
static IS_TAKEN: AtomicBool = AtomicBool::new(false);

/// Puts the terminal back when dropped. ratatui's own `drop` is kept out, since it panics if the terminal is gone.
pub struct FullScreen(ManuallyDrop<Terminal<CrosstermBackend<Stdout>>>);

impl FullScreen {
    pub fn take() -> io::Result<Self> {
        static HOOK: Once = Once::new();
        HOOK.call_once(|| {
            let report = std::panic::take_hook();
            std::panic::set_hook(Box::new(move |panic| {
                Self::give_back();
                report(panic);
            }));
        });
        let mut screen = Self(ManuallyDrop::new(Terminal::new(CrosstermBackend::new(io::stdout()))?));
        screen.retake()?;
        Ok(screen)
    }

    /// After [`Self::give_back`]. The next frame is drawn in full.
    pub fn retake(&mut self) -> io::Result<()> {
        self.0.swap_buffers();
        IS_TAKEN.store(true, Ordering::SeqCst);
        terminal::enable_raw_mode()?;
        execute!(io::stdout(), terminal::EnterAlternateScreen, terminal::Clear(terminal::ClearType::All))
    }

    /// Leaves the ordinary screen in view until a key is pressed.
    pub async fn await_key() {
        IS_TAKEN.store(true, Ordering::SeqCst);
        _ = terminal::enable_raw_mode();
        let mut events = EventStream::new();
        while events.next().await.is_some_and(|event| event.is_ok_and(|event| !event.is_key_press())) {}
    }

    /// Safe to call at any time and from any thread. Nothing is drawn afterwards.
    pub fn give_back() {
        let mut stdout = io::stdout().lock();
        if IS_TAKEN.swap(false, Ordering::SeqCst) {
            _ = terminal::disable_raw_mode();
            _ = execute!(stdout, terminal::LeaveAlternateScreen, cursor::Show);
        }
    }

    /// The size, and then each key and each new size. It ends when the terminal is gone.
    pub fn input(&self) -> impl Stream<Item = Message> + use<> {
        let size = self.0.size().map(|size| Event::Resize(size.width, size.height));
        let events = futures::stream::iter([size]).chain(EventStream::new());
        events.take_while(|event| std::future::ready(event.is_ok())).filter_map(async |event| match event.ok()? {
            Event::Key(key) => Some(Message::Key(key)),
            Event::Resize(columns, rows) => Some(Message::Resized { columns, rows }),
            _ => None,
        })
    }

    pub fn draw(&mut self, session: &SessionState) -> io::Result<()> {
        let _alone = io::stdout().lock();
        if !IS_TAKEN.load(Ordering::SeqCst) {
            return Err(io::Error::other("the screen has been closed"));
        }
        self.0.draw(|frame| view::draw(session, frame.area(), frame.buffer_mut())).map(drop)
    }
}

impl Drop for FullScreen {
    fn drop(&mut self) {
        Self::give_back();
    }
}

/// Restores the terminal's modes when dropped, since a program that is killed leaves its own.
pub struct TerminalModes(#[cfg(unix)] Option<rustix::termios::Termios>);

impl TerminalModes {
    pub fn save() -> Self {
        Self(
            #[cfg(unix)]
            rustix::termios::tcgetattr(io::stdin()).ok(),
        )
    }
}

#[cfg(unix)]
impl Drop for TerminalModes {
    fn drop(&mut self) {
        if let Some(modes) = &self.0 {
            _ = rustix::termios::tcsetattr(io::stdin(), rustix::termios::OptionalActions::Now, modes);
        }
    }
}
