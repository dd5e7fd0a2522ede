//! Reads a file while it is written.

use std::io::{self, Read, Seek, SeekFrom};

use super::chunk::{Head, PREAMBLE_BYTES, SIGNATURE, kind};
use super::{Event, Header, ReadError, Reader};

/// Gives the events of a stream as its chunks arrive. Unlike a [`Reader`], it takes the end of the
/// file for a pause, and does not read past damage.
#[derive(Debug)]
pub struct Tail<F> {
    file: F,
    /// Where the first chunk that has not been given starts.
    position: u64,
    header: Header,
    /// The head of the first chunk, whose checksum covers the time at which the run began.
    first_head: Option<[u8; Head::BYTES]>,
    is_finished: bool,
}

impl<F: Read + Seek> Tail<F> {
    /// Starts at the beginning of the file, which may still be empty.
    pub fn new(file: F) -> Self {
        Self {
            file,
            position: PREAMBLE_BYTES as u64,
            header: Header::default(),
            first_head: None,
            is_finished: false,
        }
    }

    /// The header, which is blank until it has been read.
    pub fn header(&self) -> &Header {
        &self.header
    }

    /// Whether the writer has ended the file, and all of it has been given.
    pub fn is_finished(&self) -> bool {
        self.is_finished
    }

    /// Whether another run has begun the file anew.
    pub fn is_replaced(&mut self) -> io::Result<bool> {
        let Some(first_head) = self.first_head else {
            return Ok(false);
        };
        let mut bytes = [0; Head::BYTES];
        match self.read_at(PREAMBLE_BYTES as u64, &mut bytes) {
            Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => Ok(true),
            read => read.map(|()| bytes != first_head),
        }
    }

    /// The events of the chunks that have become whole. To catch up quickly, it gives only the
    /// definitions of those that lie more than `backlog` bytes from the end.
    pub fn read(&mut self, backlog: u64) -> Result<Vec<Event>, ReadError> {
        let length = self.file.seek(SeekFrom::End(0))?;
        if length < self.position {
            return Ok(Vec::new());
        }
        let mut wanted = vec![0; PREAMBLE_BYTES];
        self.read_at(0, &mut wanted)?;
        if !wanted.starts_with(&SIGNATURE) {
            return Err(ReadError::NotATrace);
        }
        let (mut bytes, mut has_header) = ([0; Head::BYTES], false);
        while !self.is_finished && self.position + Head::BYTES as u64 <= length {
            self.read_at(self.position, &mut bytes)?;
            let Some(head) = Head::parse(&bytes) else {
                let message = format!("it is damaged at byte {}", self.position);
                return Err(io::Error::new(io::ErrorKind::InvalidData, message).into());
            };
            self.first_head.get_or_insert(bytes);
            let size = Head::BYTES as u64 + u64::from(head.stored_bytes);
            if self.position + size > length {
                break;
            }
            if head.kind != kind::EVENTS || length - (self.position + size) <= backlog {
                wanted.extend(bytes);
                let mut payload = self.file.by_ref().take(head.stored_bytes.into());
                payload.read_to_end(&mut wanted)?;
            }
            has_header |= head.kind == kind::HEADER;
            self.is_finished = head.kind == kind::END;
            self.position += size;
        }

        let mut reader = match Reader::new(wanted.as_slice()) {
            Err(ReadError::NothingWhole) => return Ok(Vec::new()),
            reader => reader?,
        };
        let events = reader.by_ref().collect();
        if has_header {
            self.header = reader.header().clone();
        }
        reader.finish().map(|_| events)
    }

    fn read_at(&mut self, position: u64, bytes: &mut [u8]) -> io::Result<()> {
        self.file.seek(SeekFrom::Start(position))?;
        self.file.read_exact(bytes)
    }
}
