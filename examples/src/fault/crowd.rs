//! Busy threads that the scheduler knows nothing of, like those of another program.

use std::hint::black_box;
use std::io;
use std::sync::Arc;
use std::thread;

use crate::systems::{Pose, animate};

/// The threads compute until this is dropped.
pub struct Crowd {
    _alive: Arc<()>,
}

impl Crowd {
    pub fn gather(threads: usize) -> io::Result<Self> {
        let alive = Arc::new(());
        for _ in 0..threads {
            let crowd = Arc::downgrade(&alive);
            thread::Builder::new().name("rival".into()).spawn(move || {
                let mut poses = [Pose::default(); 64];
                while crowd.strong_count() > 0 {
                    animate(black_box(1.0), 0, black_box(&mut poses));
                }
            })?;
        }
        Ok(Self { _alive: alive })
    }
}
