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
        let screen = Self(ManuallyDrop::new(Terminal::new(CrosstermBackend::new(io::stdout()))?));
        IS_TAKEN.store(true, Ordering::SeqCst);
        terminal::enable_raw_mode()?;
        execute!(io::stdout(), terminal::EnterAlternateScreen, terminal::Clear(terminal::ClearType::All))?;
        Ok(screen)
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
