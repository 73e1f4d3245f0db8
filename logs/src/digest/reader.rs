//! Reading one stream of any length, and keeping the lines that may matter.

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;

use super::cue::{self, Cue};
use super::lines::{Splitter, shorten};
use super::{GAP, Usual, rank};
use crate::grouping::Grouper;

/// A frame of a Python traceback takes up to this many lines.
const FRAME_LINES: usize = 3;
/// The last lines are all kept.
const RECENT_LINES: usize = 256;
/// At this many, the best quarter of the kept lines stays.
const KEPT_LINES: usize = 6000;
/// Shapes whose lines are counted. Past that, those seen only once are forgotten.
const COUNTED_SHAPES: usize = 16_384;
/// Lines of one shape that are kept, before they are only counted.
const EXAMPLES: u64 = 8;
/// A shape that returns after this many lines belongs to another event.
const PAUSE_LINES: u64 = 500;
/// What a gap in a digest that is read again counts as.
const GAP_LINES: u64 = 40;

pub(super) struct Line {
    /// Blank lines are not counted.
    pub number: u64,
    pub text: String,
    pub cue: Cue,
    /// A line with no cue may have none.
    pub shape: Option<u64>,
    /// A good run printed one like it.
    pub is_usual: bool,
    is_wanted: bool,
}

/// How often a shape was printed, and between which lines.
pub(super) struct Seen {
    pub times: u64,
    pub first: u64,
    pub last: u64,
}

#[derive(Default)]
pub(super) struct Reader {
    splitter: Splitter,
    usual: Option<Arc<Usual>>,
    /// The text of a line that was dropped, to be written over.
    spare: String,
    count: u64,
    recent: VecDeque<Line>,
    /// How often the latest line has come again.
    repeats: usize,
    kept: Vec<Line>,
    /// The latest heading that nothing has wanted yet.
    heading: Option<Line>,
    wanted_until: u64,
    grouper: Grouper,
    seen: HashMap<u64, Seen>,
}

impl Reader {
    pub fn against(usual: Arc<Usual>) -> Self {
        Self { usual: Some(usual), ..Self::default() }
    }

    pub fn push(&mut self, text: &str) {
        let mut splitter = std::mem::take(&mut self.splitter);
        splitter.push(text, &mut |line| self.add(line));
        self.splitter = splitter;
    }

    pub fn finish(mut self) -> (Vec<Line>, HashMap<u64, Seen>) {
        self.push("\n");
        self.kept.extend(self.heading);
        self.kept.extend(self.recent);
        (self.kept, self.seen)
    }

    fn add(&mut self, line: &str) {
        if !line.contains(|c: char| c.is_alphanumeric() || c == '^') {
            self.count += if line == GAP { GAP_LINES } else { 0 };
            return;
        }
        // Once such lines are all that is recent, one more changes nothing.
        let is_same = |last: &Line| last.shape.is_none() && last.text == line;
        self.repeats = if self.recent.back().is_some_and(is_same) { self.repeats + 1 } else { 0 };
        if self.repeats > RECENT_LINES {
            return;
        }
        let (own_cue, at) = cue::of(line);
        let mut cue = self.in_its_context(line, own_cue);
        self.count += 1;
        let mut text = std::mem::take(&mut self.spare);
        shorten(line, at, &mut text);
        let shape = (cue >= Cue::Heading || self.usual.is_some()).then(|| self.grouper.key(&text));
        let is_usual =
            self.usual.as_ref().zip(shape).map(|(usual, shape)| usual.has(shape, own_cue));
        if is_usual == Some(false) && matches!(cue, Cue::Plain | Cue::File | Cue::Warning) {
            cue = Cue::Novel;
        }
        let (number, is_usual) = (self.count, is_usual == Some(true));
        let is_wanted = number <= self.wanted_until.max(1);
        self.recent.push_back(Line { number, text, cue, shape, is_usual, is_wanted });
        self.want_last();
        if self.recent.len() > RECENT_LINES {
            self.retire_oldest();
        }
    }

    /// The cue that the line has below those before it, whose own cues it may correct.
    fn in_its_context(&mut self, line: &str, cue: Cue) -> Cue {
        let Some(previous) = self.recent.back_mut() else { return cue };
        let is_frame = |line: &Line| line.text.trim_ascii_start().starts_with("File \"");
        if line.starts_with(' ') {
            let text = line.trim_ascii_start();
            // Python quotes the code of each frame, and underlines it.
            if is_frame(previous) && !text.starts_with("File \"")
                || text.starts_with(['^', '~']) && previous.cue == Cue::Routine
            {
                return previous.cue.min(Cue::Plain);
            }
            if text.starts_with("--> ")
                && matches!(previous.cue, Cue::Plain | Cue::Novel | Cue::Complaint | Cue::Error)
                && !previous.text.starts_with("note:")
            {
                previous.cue = Cue::Finding;
                previous.shape = Some(self.grouper.key(&previous.text));
                self.want_last();
            }
        } else if cue == Cue::Error
            && let Some(frame) = self.recent.iter().rev().take(FRAME_LINES).position(is_frame)
        {
            // The frame that raised matters, even in a library.
            for (back, line) in self.recent.iter_mut().rev().take(frame + 1).enumerate() {
                line.cue = line.cue.max(if back == frame { Cue::Place } else { Cue::Plain });
            }
        }
        cue
    }

    /// Keeps the latest line and its context, if it has a cue and is not one of too many alike.
    fn want_last(&mut self) {
        let Some(&Line { cue, shape: Some(shape), is_usual, .. }) = self.recent.back() else {
            return;
        };
        if cue < Cue::Heading || !self.is_news(shape) {
            return;
        }
        let (before, after) = if is_usual { (0, 0) } else { rank::reach(cue) };
        self.recent.iter_mut().rev().take(1 + before).for_each(|line| line.is_wanted = true);
        self.wanted_until = self.wanted_until.max(self.count + after as u64);
        if cue == Cue::Finding
            && let Some(file) = self.recent.iter_mut().rfind(|line| line.cue == Cue::File)
        {
            file.is_wanted = true;
        }
    }

    /// Counts the line, and says whether it adds to what is kept of its shape.
    fn is_news(&mut self, shape: u64) -> bool {
        if self.seen.len() == COUNTED_SHAPES {
            self.seen.retain(|_, seen| seen.times > 1);
            if self.seen.len() > COUNTED_SHAPES / 2 {
                self.seen.clear();
            }
        }
        let count = self.count;
        let seen = self.seen.entry(shape).or_insert(Seen { times: 0, first: count, last: count });
        let pause = count - std::mem::replace(&mut seen.last, count);
        seen.times += 1;
        seen.times <= EXAMPLES || pause > PAUSE_LINES * seen.times / EXAMPLES
    }

    fn retire_oldest(&mut self) {
        match self.recent.pop_front() {
            Some(line) if line.is_wanted => {
                self.kept.extend(self.heading.take());
                self.kept.push(line);
            }
            Some(line) if line.cue == Cue::Heading => self.heading = Some(line),
            line => self.spare = line.map(|line| line.text).unwrap_or_default(),
        }
        if self.kept.len() >= KEPT_LINES {
            let worth = rank::roughly(&self.kept, &self.seen);
            let mut order: Vec<_> = (0..worth.len()).collect();
            order.sort_by(|one, other| worth[*other].total_cmp(&worth[*one]));
            order[KEPT_LINES / 4..].iter().for_each(|line| self.kept[*line].is_wanted = false);
            order[..KEPT_LINES / 4].iter().for_each(|line| self.kept[*line].is_wanted = true);
            self.kept.retain(|line| line.is_wanted);
        }
    }
}
