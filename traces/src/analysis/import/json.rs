//! Finds the events in the JSON, one at a time.
//!
//! The format lets a writer leave its array open, and real ones also leave a comma at either end.
//! So this walks the outer object and the array itself, and serde_json reads each value.

use std::io::{self, Read};

use encoding_rs_io::DecodeReaderBytesBuilder;
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::Deserializer;

use super::ImportError;
use super::events::{Collector, Event};

/// The largest event. Chrome's screenshots and snapshots reach a few megabytes.
const LARGEST_EVENT: usize = 64 << 20;
const BLOCK: usize = 256 << 10;

struct Input<R> {
    source: R,
    buffer: Vec<u8>,
    at: usize,
    /// How many lines ended before `buffer`.
    lines: usize,
}

/// Gives `collector` every event. Returns a note if the file ends in the middle of one.
pub(super) fn read(
    source: impl Read,
    collector: &mut Collector,
) -> Result<Option<String>, ImportError> {
    let mut decoder = DecodeReaderBytesBuilder::new();
    decoder
        .encoding(Some(encoding_rs::UTF_8))
        .bom_override(true)
        .strip_bom(true);
    let mut input = Input {
        source: decoder.build(source),
        buffer: Vec::new(),
        at: 0,
        lines: 0,
    };
    let is_whole = match input.peek()? {
        Some(b'[') => input.events(collector)?,
        Some(b'{') => input.object(collector)?,
        Some(_) => return Err(input.error("it is not Chrome trace JSON, which starts with [ or {")),
        None => return Err(ImportError::unusable("it is empty")),
    };
    if is_whole && input.peek()?.is_some() {
        return Err(input.error("there is more after the end of the trace"));
    }
    Ok((!is_whole).then(|| "the file ends in the middle of an event, which is left out".into()))
}

impl<R: Read> Input<R> {
    /// Returns false if the file ends in the middle of a value.
    fn object(&mut self, collector: &mut Collector) -> Result<bool, ImportError> {
        self.at += 1;
        let (mut has_events, mut is_whole) = (false, true);
        while is_whole && self.peek()? == Some(b'"') {
            let Some(key) = self.value::<String>()? else {
                break;
            };
            if self.peek()? == Some(b':') {
                self.at += 1;
            }
            match (key.as_str(), self.peek()?) {
                ("traceEvents", Some(b'[')) => {
                    (has_events, is_whole) = (true, self.events(collector)?)
                }
                ("otherData", Some(b'{')) => self
                    .value()?
                    .into_iter()
                    .for_each(|keys| collector.keys(keys)),
                // These can be of any size, and the parser takes no byte past their end.
                (_, Some(b'"' | b'[' | b'{')) => {
                    match IgnoredAny::deserialize(&mut Deserializer::from_reader(&mut *self)) {
                        Err(error) if !error.is_eof() => return Err(self.malformed(&error, 0)),
                        _ => {}
                    }
                }
                _ => _ = self.value::<IgnoredAny>()?,
            }
        }
        match self.peek()? {
            Some(b'}') => self.at += 1,
            Some(_) if is_whole => return Err(self.error("expected a key or }")),
            _ => {}
        }
        let no_events = "it is a JSON object with no \"traceEvents\" array, so not a Chrome trace";
        has_events
            .then_some(is_whole)
            .ok_or_else(|| ImportError::unusable(no_events))
    }

    fn events(&mut self, collector: &mut Collector) -> Result<bool, ImportError> {
        self.at += 1;
        loop {
            match self.peek()? {
                None => return Ok(true),
                Some(b']') => break,
                Some(b'{') => {}
                Some(_) => return Err(self.error("expected an event, which starts with {")),
            }
            let added = self.parse(|bytes| {
                let mut events = Deserializer::from_slice(bytes).into_iter::<Event<'_>>();
                let event = events.next().expect("there is a byte")?;
                Ok((collector.add(&event), events.byte_offset()))
            })?;
            match added {
                Some(added) => added.map_err(|why| self.error(&why))?,
                None => return Ok(false),
            }
        }
        self.at += 1;
        Ok(true)
    }

    fn value<T: for<'a> Deserialize<'a>>(&mut self) -> Result<Option<T>, ImportError> {
        if self.buffer.len() - self.at < BLOCK {
            // A number that the buffer cuts short would read as a whole one.
            self.refill()?;
        }
        self.parse(|bytes| {
            let mut values = Deserializer::from_slice(bytes).into_iter();
            Ok((values.next().transpose()?, values.byte_offset()))
        })
        .map(Option::flatten)
    }

    /// Calls `parse` with more and more bytes until they hold a value. `None` if they never do.
    fn parse<T>(
        &mut self,
        mut parse: impl FnMut(&[u8]) -> serde_json::Result<(T, usize)>,
    ) -> Result<Option<T>, ImportError> {
        loop {
            match parse(&self.buffer[self.at..]) {
                Ok((value, length)) => {
                    self.at += length;
                    return Ok(Some(value));
                }
                Err(error) if !error.is_eof() => {
                    return Err(self.malformed(&error, error.line().saturating_sub(1)));
                }
                Err(_) if self.buffer.len() - self.at > LARGEST_EVENT => {
                    return Err(self.error("an event is larger than the limit of 64 MiB"));
                }
                Err(_) if !self.refill()? => return Ok(None),
                Err(_) => {}
            }
        }
    }

    /// The next byte that is neither white space nor a comma.
    fn peek(&mut self) -> Result<Option<u8>, ImportError> {
        loop {
            match self.buffer.get(self.at).copied() {
                Some(b' ' | b'\t' | b'\r' | b'\n' | b',') => self.at += 1,
                None if self.refill()? => {}
                next => return Ok(next),
            }
        }
    }

    /// Returns whether there was more. What is unread at least doubles, so retries stay linear.
    fn refill(&mut self) -> Result<bool, ImportError> {
        self.lines = self.line() - 1;
        self.buffer.drain(..std::mem::take(&mut self.at));
        let mut block = (&mut self.source).take(self.buffer.len().max(BLOCK) as u64);
        Ok(block
            .read_to_end(&mut self.buffer)
            .map_err(ImportError::Read)?
            > 0)
    }

    fn line(&self) -> usize {
        1 + self.lines
            + self.buffer[..self.at]
                .iter()
                .filter(|&&byte| byte == b'\n')
                .count()
    }

    fn error(&self, why: &str) -> ImportError {
        self.error_below(0, why)
    }

    /// A file is often one line, so the text there is shown too.
    fn error_below(&self, lines: usize, why: &str) -> ImportError {
        let rest = &self.buffer[self.at..];
        let near = String::from_utf8_lossy(&rest[..rest.len().min(100)]);
        ImportError::unusable(format!("line {}: {why}, near {near}", self.line() + lines))
    }

    fn malformed(&self, error: &serde_json::Error, lines: usize) -> ImportError {
        // Its own position counts from the start of the value.
        let why = error.to_string();
        self.error_below(
            lines,
            why.rsplit_once(" at line ").map_or(&why, |(why, _)| why),
        )
    }
}

impl<R: Read> Read for Input<R> {
    fn read(&mut self, into: &mut [u8]) -> io::Result<usize> {
        if self.at == self.buffer.len() {
            self.refill().map_err(io::Error::other)?;
        }
        let length = (&self.buffer[self.at..]).read(into)?;
        self.at += length;
        Ok(length)
    }
}
