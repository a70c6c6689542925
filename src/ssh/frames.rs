//! Cuts the output of a shell that runs many commands into one frame for each command.
//!
//! After each command the shell prints a newline, a random marker, a trailer and another newline.
//! On stdout, the trailer is the command's exit status; on stderr it is empty.

use std::collections::VecDeque;

use crate::model::text::lossy;

/// One of a shell's two output streams, as it arrives.
pub struct FrameBuffer {
    /// A newline and the marker.
    delimiter: Vec<u8>,
    /// The frames that have ended and have not yet been taken, oldest first.
    complete: VecDeque<Frame>,
    /// What has arrived since the last complete frame.
    pending: Vec<u8>,
    /// No delimiter starts before this offset in `pending`, so searches resume here.
    searched: usize,
}

/// What one command printed on one stream.
#[derive(Debug, PartialEq)]
pub struct Frame {
    /// The command's own output.
    pub text: String,
    /// What the shell printed after the marker.
    pub trailer: String,
}

impl FrameBuffer {
    /// An empty buffer. No command's output may contain `marker`.
    pub fn new(marker: &str) -> Self {
        Self {
            delimiter: format!("\n{marker}").into(),
            complete: VecDeque::new(),
            pending: Vec::new(),
            searched: 0,
        }
    }

    /// Adds bytes that have arrived. They may be cut anywhere, even inside a marker.
    pub fn push(&mut self, bytes: &[u8]) {
        self.pending.extend_from_slice(bytes);
        while let Some(frame) = self.cut_frame() {
            self.complete.push_back(frame);
        }
    }

    /// The oldest complete frame that has not been taken.
    pub fn peek(&self) -> Option<&Frame> {
        self.complete.front()
    }

    /// The text of the oldest complete frame, which is removed. If no frame is complete, this is
    /// what has arrived so far of the next one.
    pub fn take_text(&mut self) -> String {
        match self.complete.pop_front() {
            Some(frame) => frame.text,
            None => lossy(&self.pending).into(),
        }
    }

    /// About how many bytes are held. Delimiters count, so endless empty frames add up too.
    pub fn size(&self) -> usize {
        let frame_size = |frame: &Frame| frame.text.len() + self.delimiter.len();
        self.pending.len() + self.complete.iter().map(frame_size).sum::<usize>()
    }

    /// Removes the first frame from `pending`, if all of the frame has arrived.
    fn cut_frame(&mut self) -> Option<Frame> {
        let text_end = self.find_delimiter()?;
        let trailer_start = text_end + self.delimiter.len();
        let trailer_end = trailer_start + memchr::memchr(b'\n', &self.pending[trailer_start..])?;
        let trailer = lossy(&self.pending[trailer_start..trailer_end]);
        let frame = Frame {
            text: lossy(&self.pending[..text_end]).into(),
            trailer: trailer.trim().into(),
        };
        self.pending.drain(..=trailer_end);
        self.searched = 0;
        Some(frame)
    }

    /// The offset of the first delimiter in `pending`.
    fn find_delimiter(&mut self) -> Option<usize> {
        let unsearched = &self.pending[self.searched..];
        let Some(offset) = memchr::memmem::find(unsearched, &self.delimiter) else {
            // The last few bytes may be the start of a delimiter, and must be searched again.
            self.searched += unsearched.len().saturating_sub(self.delimiter.len());
            return None;
        };
        self.searched += offset;
        Some(self.searched)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::seeded())]
        #[test]
        fn pieces_come_back_however_the_stream_is_cut(
            texts in prop::collection::vec("[aM\n ]{0,12}", 0..5),
            chunk_size in 1..9usize,
        ) {
            let mut stream = String::new();
            let mut expected = VecDeque::new();
            for (number, text) in texts.into_iter().enumerate() {
                stream += &format!("{text}\nMARK {number}\n");
                expected.push_back(Frame { text, trailer: number.to_string() });
            }
            let mut buffer = FrameBuffer::new("MARK");
            for chunk in stream.as_bytes().chunks(chunk_size) {
                buffer.push(chunk);
            }
            prop_assert_eq!(buffer.complete, expected);
        }
    }
}
