//! Finds the whole chunks in a stream of bytes that may be damaged anywhere.

use std::io::{self, Read};

use super::chunk::{Head, MARKER, PREAMBLE_BYTES, SIGNATURE};
use super::{Limit, ReadError, VERSION};

/// How far to look ahead in one step of the search for a marker.
const SEARCH_BYTES: usize = 4 << 10;

#[derive(Debug)]
pub(super) struct Scanner<R> {
    source: R,
    buffer: Vec<u8>,
    /// Where the unread part of `buffer` starts.
    start: usize,
    /// How many of the unread bytes have failed a payload's checksum once already.
    suspect: usize,
    /// The bytes so far that belong to no whole chunk.
    pub skipped: u64,
    /// How many bytes of the source lie before the unread ones.
    pub offset: u64,
    /// Where the last whole chunk starts, and its head.
    pub last_chunk: (u64, Head),
}

impl<R: Read> Scanner<R> {
    /// Reads past the signature and the version.
    pub fn new(source: R) -> Result<Self, ReadError> {
        let mut scanner = Scanner {
            source,
            buffer: Vec::new(),
            start: 0,
            suspect: 0,
            skipped: 0,
            offset: 0,
            last_chunk: Default::default(),
        };
        let bytes = scanner.peek(PREAMBLE_BYTES + Head::BYTES)?;
        let Some((preamble, first_chunk)) = bytes.split_at_checked(PREAMBLE_BYTES) else {
            return Err(match bytes {
                [] => ReadError::Empty,
                _ if bytes.iter().zip(&SIGNATURE).all(|(a, b)| a == b) => ReadError::NothingWhole,
                _ => ReadError::NotATrace,
            });
        };
        let version = preamble
            .strip_prefix(&SIGNATURE)
            .map(|v| u16::from_le_bytes([v[0], v[1]]));
        match version {
            Some(VERSION) => scanner.advance(PREAMBLE_BYTES),
            Some(version) if version > VERSION => return Err(ReadError::NewerVersion(version)),
            None if Head::parse(first_chunk).is_none() => return Err(ReadError::NotATrace),
            _ => scanner.skip(PREAMBLE_BYTES),
        }
        Ok(scanner)
    }

    /// Inflates the next whole chunk into `payload`. `None` at the end of the source.
    pub fn next_chunk(&mut self, payload: &mut Vec<u8>) -> Result<Option<Head>, ReadError> {
        while let Some(head) = self.find_head()? {
            Limit::StoredChunkBytes.allow(head.stored_bytes.into())?;
            Limit::InflatedChunkBytes.allow(head.inflated_bytes.into())?;
            let chunk = self.peek(Head::BYTES + head.stored_bytes as usize)?;
            let length = chunk.len();
            if inflate(&head, &chunk[Head::BYTES..], payload) {
                self.last_chunk = (self.offset, head);
                self.advance(length);
                return Ok(Some(head));
            }
            // If bytes were cut out of this chunk, the next one starts inside it. Look there, but
            // not twice: chunks nested in chunks would take quadratic time.
            if self.suspect > 0 {
                self.skip(length);
            } else {
                self.suspect = length;
                self.skip(Head::BYTES);
            }
        }
        Ok(None)
    }

    /// Counts the rest of the source as skipped.
    pub fn skip_rest(&mut self) -> io::Result<()> {
        self.skip(self.buffer.len() - self.start);
        self.skipped += io::copy(&mut self.source, &mut io::sink())?;
        Ok(())
    }

    /// Skips to the next whole head, and leaves it unread.
    fn find_head(&mut self) -> io::Result<Option<Head>> {
        loop {
            let bytes = self.peek(Head::BYTES)?;
            if bytes.is_empty() {
                return Ok(None);
            }
            if let Some(head) = Head::parse(bytes) {
                return Ok(Some(head));
            }
            let bytes = self.peek(SEARCH_BYTES)?;
            let junk = 1 + bytes[1..]
                .iter()
                .take_while(|&&byte| byte != MARKER[0])
                .count();
            self.skip(junk);
        }
    }

    /// The next `count` bytes, or as many as are left.
    fn peek(&mut self, count: usize) -> io::Result<&[u8]> {
        if self.buffer.len() - self.start < count {
            self.buffer.drain(..self.start);
            self.start = 0;
            let wanted = count - self.buffer.len() + SEARCH_BYTES;
            self.source
                .by_ref()
                .take(wanted as u64)
                .read_to_end(&mut self.buffer)?;
        }
        let unread = &self.buffer[self.start..];
        Ok(&unread[..count.min(unread.len())])
    }

    fn advance(&mut self, count: usize) {
        self.start += count;
        self.offset += count as u64;
        self.suspect = self.suspect.saturating_sub(count);
    }

    fn skip(&mut self, count: usize) {
        self.advance(count);
        self.skipped += count as u64;
    }
}

#[cfg(feature = "analysis")]
impl<R: Read + io::Seek> Scanner<R> {
    /// The head at `offset`, if there is a whole one. Call [`resume_at`](Self::resume_at) afterwards.
    pub fn head_at(&mut self, offset: u64) -> io::Result<Option<Head>> {
        let mut bytes = [0; Head::BYTES];
        self.source.seek(io::SeekFrom::Start(offset))?;
        match self.source.read_exact(&mut bytes) {
            Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => Ok(None),
            read => read.map(|()| Head::parse(&bytes)),
        }
    }

    /// Goes on from an `offset` at or after the unread bytes.
    pub fn resume_at(&mut self, offset: u64) -> io::Result<()> {
        self.advance((offset - self.offset) as usize);
        (self.offset, self.start) = (offset, 0);
        self.buffer.clear();
        self.source.seek(io::SeekFrom::Start(offset)).map(drop)
    }
}

/// Whether `stored` is all that `head` says it is.
pub(super) fn inflate(head: &Head, stored: &[u8], payload: &mut Vec<u8>) -> bool {
    /// No LZ4 block inflates by more, so a head that says otherwise gets no memory.
    const MAX_RATIO: usize = 255;
    let inflated = head.inflated_bytes as usize;
    if stored.len() != head.stored_bytes as usize
        || inflated > stored.len() * MAX_RATIO
        || crc32fast::hash(stored) != head.payload_crc
    {
        return false;
    }
    payload.resize(inflated, 0);
    lz4_flex::block::decompress_into(stored, payload).is_ok_and(|length| length == inflated)
}
