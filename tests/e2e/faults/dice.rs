//! Random choices that a seed repeats.

/// SplitMix64, written out so that a seed means the same whatever the versions of our crates.
pub struct Dice(u64);

impl Dice {
    /// Each `stream` has its own choices.
    pub fn new(stream: u64) -> Self {
        let seed = setting("LIFECYCLE_FAULT_SEED", 1);
        eprintln!("LIFECYCLE_FAULT_SEED={seed}, stream {stream}");
        Self(seed.rotate_left(32) ^ stream)
    }

    pub fn below(&mut self, limit: usize) -> usize {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mixed = (self.0 ^ (self.0 >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let mixed = (mixed ^ (mixed >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
        ((mixed ^ (mixed >> 31)) % limit as u64) as usize
    }

    pub fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.below(choices.len())]
    }
}

pub fn setting(variable: &str, default: u64) -> u64 {
    std::env::var(variable).map_or(default, |text| text.parse().unwrap_or_else(|_| panic!("{variable} is no number")))
}
