//! Cuts a shell's output into one piece for each command.

use std::collections::VecDeque;

use crate::model::text::lossy;

/// Each piece ends with a newline, a mark that no output holds, a note, and a newline.
pub struct Frames {
    mark: Vec<u8>,
    open: Vec<u8>,
    /// How much of `open` is known to hold no mark.
    searched: usize,
    pub closed: VecDeque<Frame>,
}

#[derive(Debug, PartialEq)]
pub struct Frame {
    pub text: String,
    pub note: String,
}

impl Frames {
    pub fn new(mark: &str) -> Self {
        Self {
            mark: format!("\n{mark}").into(),
            open: Vec::new(),
            searched: 0,
            closed: VecDeque::new(),
        }
    }

    pub fn push(&mut self, bytes: &[u8]) {
        self.open.extend_from_slice(bytes);
        loop {
            let Some(offset) = memchr::memmem::find(&self.open[self.searched..], &self.mark) else {
                self.searched = self
                    .searched
                    .max(self.open.len().saturating_sub(self.mark.len()));
                return;
            };
            self.searched += offset;
            let (text, rest) = self.open.split_at(self.searched);
            let rest = &rest[self.mark.len()..];
            let Some(end) = rest.iter().position(|byte| *byte == b'\n') else {
                return;
            };
            self.closed.push_back(Frame {
                text: lossy(text).into(),
                note: lossy(&rest[..end]).trim().into(),
            });
            self.open.drain(..=self.searched + self.mark.len() + end);
            self.searched = 0;
        }
    }

    pub fn size(&self) -> usize {
        self.open.len()
            + self
                .closed
                .iter()
                .map(|frame| frame.text.len() + self.mark.len())
                .sum::<usize>()
    }

    /// The next piece or, if it has not ended, what there is of it.
    pub fn take(&mut self) -> String {
        self.closed
            .pop_front()
            .map_or_else(|| lossy(&self.open).into(), |frame| frame.text)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::seeded())]
        #[test]
        fn pieces_come_back_however_the_stream_is_cut(texts in prop::collection::vec("[aM\n ]{0,12}", 0..5), cut in 1..9usize) {
            let stream: String = texts.iter().enumerate().map(|(n, text)| format!("{text}\nMARK {n}\n")).collect();
            let mut frames = Frames::new("MARK");
            stream.as_bytes().chunks(cut).for_each(|chunk| frames.push(chunk));
            let expected = texts.into_iter().enumerate().map(|(n, text)| Frame { text, note: n.to_string() });
            prop_assert_eq!(frames.closed, expected.collect::<VecDeque<_>>());
        }
    }
}
