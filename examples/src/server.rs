//! A small asset server on loopback, and its client. It stands for one across a network.
//!
//! Each connection carries one request, which ends when the client stops writing: a latency in
//! microseconds, a kind, and a body. The reply is all that the server writes before it closes.

use std::io::{self, Read, Write};
use std::net::{Ipv4Addr, Shutdown, SocketAddr, TcpListener, TcpStream};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread::{self, JoinHandle};
use std::time::Duration;

/// The latency of the network that the server stands for.
pub const USUAL_LATENCY: Duration = Duration::from_millis(2);

const FETCH: u8 = b'F';
const UPLOAD: u8 = b'U';
const LONGEST_REQUEST: u64 = 1 << 20;
const SLOWEST_REQUEST: Duration = Duration::from_secs(10);

/// Serves numbered assets from memory until it is dropped.
pub struct Server {
    client: Client,
    stopping: Arc<AtomicBool>,
    thread: Option<JoinHandle<()>>,
}

impl Server {
    pub fn start(assets: Arc<[Vec<u8>]>) -> io::Result<Self> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
        let client = Client(listener.local_addr()?);
        let stopping = Arc::new(AtomicBool::new(false));
        let stop = stopping.clone();
        let thread = thread::Builder::new()
            .name("asset server".into())
            .spawn(move || {
                // Acquire: pairs with the store in `drop`.
                for stream in listener
                    .incoming()
                    .take_while(|_| !stop.load(Ordering::Acquire))
                    .flatten()
                {
                    let assets = assets.clone();
                    // A failure here closes the connection, and the client reports that.
                    drop(thread::Builder::new().spawn(move || answer(stream, &assets)));
                }
            })?;
        Ok(Self {
            client,
            stopping,
            thread: Some(thread),
        })
    }

    pub fn client(&self) -> Client {
        self.client
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        // Release: the listener must see this once the connection below has woken it.
        self.stopping.store(true, Ordering::Release);
        if let (Ok(_), Some(thread)) = (TcpStream::connect(self.client.0), self.thread.take()) {
            drop(thread.join());
        }
    }
}

fn answer(mut stream: TcpStream, assets: &[Vec<u8>]) -> io::Result<()> {
    stream.set_read_timeout(Some(SLOWEST_REQUEST))?;
    let mut request = Vec::new();
    (&stream).take(LONGEST_REQUEST).read_to_end(&mut request)?;
    let (latency, rest) = request
        .split_first_chunk()
        .ok_or(io::ErrorKind::InvalidData)?;
    thread::sleep(Duration::from_micros(u32::from_le_bytes(*latency).into()));
    match *rest {
        [FETCH, asset] => stream.write_all(
            assets
                .get(usize::from(asset))
                .ok_or(io::ErrorKind::NotFound)?,
        ),
        [UPLOAD, ..] => stream.write_all(b"ok"),
        _ => Err(io::ErrorKind::InvalidData.into()),
    }
}

/// Talks to a [`Server`]. Every call blocks its thread.
#[derive(Clone, Copy)]
pub struct Client(SocketAddr);

impl Client {
    pub fn fetch(self, asset: u8) -> io::Result<Vec<u8>> {
        self.request(USUAL_LATENCY, FETCH, &[asset])
    }

    pub fn upload(self, bytes: &[u8], latency: Duration) -> io::Result<()> {
        self.request(latency, UPLOAD, bytes).map(drop)
    }

    fn request(self, latency: Duration, kind: u8, body: &[u8]) -> io::Result<Vec<u8>> {
        let latency = u32::try_from(latency.as_micros()).unwrap_or(u32::MAX);
        let mut stream = TcpStream::connect(self.0)?;
        stream.write_all(&[&latency.to_le_bytes()[..], &[kind], body].concat())?;
        stream.shutdown(Shutdown::Write)?;
        let mut reply = Vec::new();
        if stream.read_to_end(&mut reply)? == 0 {
            return Err(io::Error::other(
                "the asset server closed the connection without a reply",
            ));
        }
        Ok(reply)
    }
}
