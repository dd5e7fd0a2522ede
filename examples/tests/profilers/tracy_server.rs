//! Just enough of Tracy's server to read what an engine sends: protocol 82, as in Tracy 0.14.
//!
//! The numbers are from `TracyProtocol.hpp` and `TracyQueue.hpp` in tracy-client-sys 0.30.

use std::collections::HashMap;
use std::io::{Read, Write};
use std::net::TcpStream;

use crate::{PATIENCE, Running, wait_for};

const PROTOCOL: u32 = 82;
const WELCOME_BYTES: usize = 1170;
const WELCOME_PID_AT: usize = 48;
const ON_DEMAND_BYTES: usize = if cfg!(feature = "tracy") { 16 } else { 0 };
const MAX_BLOCK_BYTES: usize = 256 << 10;
const LZ4_WINDOW_BYTES: usize = 64 << 10;
const QUERY_THREAD_NAME: u8 = 2;
const QUERY_PLOT_NAME: u8 = 4;

// The kinds of event.
const ZONE_TEXT: u8 = 0;
const MESSAGE: u8 = 2;
const MESSAGE_COLOR: u8 = 3;
const ZONE_BEGIN: u8 = 7;
const ZONE_END: u8 = 25;
const ZONE_END_32: u8 = 26;
const ZONE_END_16: u8 = 27;
const PLOT: u8 = 57;
const KEEP_ALIVE: u8 = 74;
const THREAD: u8 = 75;
const ZONE_VALIDATION: u8 = 80;
const ZONE_COLOR: u8 = 81;
const FRAME_MARK: u8 = 83;
const LITERAL: u8 = 91;
const LITERAL_COLOR: u8 = 92;
const SYSTEM_TIME: u8 = 97;
const SYSTEM_POWER: u8 = 98;
const THREAD_PROCESS: u8 = 99;
const PLOT_CONFIG: u8 = 106;
const QUERY_ACK: u8 = 108;
const CPU_TOPOLOGY: u8 = 111;
const SHORT_STRING: u8 = 114;
const THREAD_GROUP: u8 = 117;
const THREAD_NAME: u8 = 120;
const PLOT_NAME: u8 = 121;
const LOCATION: u8 = 122;

#[derive(Clone, Debug, Default)]
pub struct Zone {
    pub name: String,
    pub file: String,
    pub line: u32,
    pub text: String,
    pub color: [u8; 3],
    pub thread: u64,
    pub parent: Option<String>,
}

#[derive(Debug, Default)]
pub struct Capture {
    /// Those that have ended.
    pub zones: Vec<Zone>,
    pub messages: Vec<String>,
    pub frame_marks: usize,
    /// The names of threads by id, and of plots by address.
    pub names: HashMap<u64, String>,
    plots: HashMap<u64, Vec<f64>>,
}

impl Capture {
    pub fn zone(&self, name: &str) -> Option<&Zone> {
        self.zones.iter().find(|zone| zone.name == name)
    }

    pub fn plot(&self, prefix: &str) -> Option<&[f64]> {
        let (address, _) = self
            .names
            .iter()
            .find(|(at, name)| name.starts_with(prefix) && self.plots.contains_key(at))?;
        Some(&self.plots[address])
    }
}

pub struct Server {
    socket: TcpStream,
    window: Vec<u8>,
    capture: Capture,
    thread: u64,
    stacks: HashMap<u64, Vec<Zone>>,
    /// What the next zone or text event refers to.
    location: Zone,
    string: String,
}

impl Server {
    pub fn connect(port: u16, engine: &Running) -> Self {
        let mut socket = wait_for(|| {
            let mut socket = TcpStream::connect(("127.0.0.1", port)).ok()?;
            socket.set_read_timeout(Some(PATIENCE)).unwrap();
            socket
                .write_all(&[&b"TracyPrf"[..], &PROTOCOL.to_le_bytes()].concat())
                .ok()?;
            let mut status = [0];
            socket.read_exact(&mut status).ok()?;
            assert_ne!(
                status,
                [2],
                "another protocol: keep tracy-client-sys at 0.30 in Cargo.lock"
            );
            (status == [1]).then_some(socket)
        });
        let mut welcome = [0; WELCOME_BYTES + ON_DEMAND_BYTES];
        socket.read_exact(&mut welcome).unwrap();
        assert_eq!(
            number(&welcome[WELCOME_PID_AT..][..8]),
            u64::from(engine.0.id())
        );
        Self {
            socket,
            window: Vec::new(),
            capture: Capture::default(),
            thread: 0,
            stacks: HashMap::new(),
            location: Zone::default(),
            string: String::new(),
        }
    }

    /// Reads until the capture is `enough`, and disconnects.
    pub fn capture_until(mut self, enough: impl Fn(&Capture) -> bool) -> Capture {
        let start = std::time::Instant::now();
        while !enough(&self.capture) {
            assert!(start.elapsed() < PATIENCE, "only {:?}", self.capture.names);
            let block = self.read_block();
            let mut rest = block.as_slice();
            while !rest.is_empty() {
                self.decode_event(&mut rest);
            }
        }
        self.capture
    }

    fn read_block(&mut self) -> Vec<u8> {
        let mut length = [0; 4];
        self.socket.read_exact(&mut length).unwrap();
        let mut packed = vec![0; number(&length) as usize];
        self.socket.read_exact(&mut packed).unwrap();
        let block = lz4_flex::block::decompress_with_dict(&packed, MAX_BLOCK_BYTES, &self.window);
        let block = block.unwrap();
        self.window.extend(&block);
        self.window
            .drain(..self.window.len().saturating_sub(LZ4_WINDOW_BYTES));
        block
    }

    fn decode_event(&mut self, rest: &mut &[u8]) {
        let mut take = |bytes: usize| rest.split_off(..bytes).unwrap();
        let kind = take(1)[0];
        let body = take(match kind {
            ZONE_TEXT | KEEP_ALIVE | QUERY_ACK | SHORT_STRING => 0,
            ZONE_END_16 => 2,
            ZONE_COLOR => 3,
            ZONE_END_32 | THREAD | ZONE_VALIDATION => 4,
            ZONE_BEGIN | ZONE_END | THREAD_GROUP | THREAD_NAME | PLOT_NAME | LOCATION => 8,
            MESSAGE => 9,
            MESSAGE_COLOR | SYSTEM_TIME => 12,
            PLOT_CONFIG => 15,
            FRAME_MARK | LITERAL | THREAD_PROCESS | CPU_TOPOLOGY => 16,
            LITERAL_COLOR => 19,
            PLOT | SYSTEM_POWER => 24,
            _ => panic!("Tracy's event {kind} is not known here"),
        });
        let length_bytes = match kind {
            SHORT_STRING => 1,
            THREAD_NAME | PLOT_NAME | LOCATION => 2,
            _ => 0,
        };
        let length = number(take(length_bytes));
        let payload = take(length as usize);

        let stack = self.stacks.entry(self.thread).or_default();
        match kind {
            SHORT_STRING => self.string = text(payload),
            LOCATION => self.location = location(payload),
            ZONE_BEGIN => stack.push(Zone {
                thread: self.thread,
                parent: stack.last().map(|parent| parent.name.clone()),
                ..self.location.clone()
            }),
            ZONE_TEXT => stack.last_mut().unwrap().text = self.string.clone(),
            ZONE_COLOR => stack.last_mut().unwrap().color = body.try_into().unwrap(),
            ZONE_END | ZONE_END_32 | ZONE_END_16 => self
                .capture
                .zones
                .push(stack.pop().expect("a zone that began")),
            MESSAGE | MESSAGE_COLOR => self.capture.messages.push(self.string.clone()),
            FRAME_MARK => self.capture.frame_marks += 1,
            THREAD => {
                self.thread = number(body);
                self.ask_name(QUERY_THREAD_NAME, self.thread);
            }
            PLOT => {
                let (address, value) = (number(&body[..8]), f64::from_bits(number(&body[16..])));
                self.capture.plots.entry(address).or_default().push(value);
                self.ask_name(QUERY_PLOT_NAME, address);
            }
            THREAD_NAME | PLOT_NAME => drop(self.capture.names.insert(number(body), text(payload))),
            _ => {}
        }
    }

    fn ask_name(&mut self, query: u8, key: u64) {
        if key != 0 && !self.capture.names.contains_key(&key) {
            self.capture.names.insert(key, String::new());
            let packet = [&[query][..], &key.to_le_bytes(), &[0; 4]].concat();
            self.socket.write_all(&packet).unwrap();
        }
    }
}

/// A colour, a line, then the function, the file and the name, with zeroes between.
fn location(payload: &[u8]) -> Zone {
    let strings: Vec<_> = payload[8..].split(|&byte| byte == 0).map(text).collect();
    Zone {
        line: number(&payload[4..8]) as u32,
        file: strings[1].clone(),
        name: strings[2].clone(),
        ..Zone::default()
    }
}

fn number(little_endian: &[u8]) -> u64 {
    (little_endian.iter().rev()).fold(0, |high, &byte| high << 8 | u64::from(byte))
}

fn text(bytes: &[u8]) -> String {
    String::from_utf8(bytes.to_vec()).unwrap()
}
