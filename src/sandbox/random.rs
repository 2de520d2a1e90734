//! The random numbers of a server's instance, which a handler that runs again must draw again.

use std::{convert::Infallible, sync::Arc};

use parking_lot::Mutex;
use rand::{Rng, SeedableRng, TryRng, rngs::StdRng};

/// It is as secret as the numbers, and leaves the node only sealed.
pub(super) type Seed = [u8; 32];

/// A secure generator, shared by an instance's `wasi:random` and its session.
#[derive(Clone)]
pub struct CallRandom(Arc<Mutex<StdRng>>);

impl CallRandom {
    pub fn new() -> Self {
        Self(Arc::new(Mutex::new(StdRng::from_seed(rand::random()))))
    }

    /// Returns a seed for the guest's own generator.
    pub(super) fn reseed(&self, seed: Seed) -> u32 {
        let mut generator = self.0.lock();
        *generator = StdRng::from_seed(seed);
        generator.next_u32()
    }
}

impl TryRng for CallRandom {
    type Error = Infallible;

    fn try_next_u32(&mut self) -> Result<u32, Infallible> {
        self.0.lock().try_next_u32()
    }

    fn try_next_u64(&mut self) -> Result<u64, Infallible> {
        self.0.lock().try_next_u64()
    }

    fn try_fill_bytes(&mut self, bytes: &mut [u8]) -> Result<(), Infallible> {
        self.0.lock().try_fill_bytes(bytes)
    }
}
