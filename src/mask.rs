//! Picks among 64 items with no branch on each, and no write that a read must wait for.

/// A bit for each place from 0 to 63 that passes.
#[inline(always)]
pub fn mask_of(test: impl Fn(usize) -> bool) -> u64 {
    let (mut flags, mut mask) = ([0; 64], 0);
    flags.iter_mut().enumerate().for_each(|(at, flag)| *flag = u8::from(test(at)));
    // The product gathers the lowest bits of eight bytes in its highest byte.
    for (byte, flags) in flags.as_chunks().0.iter().enumerate() {
        mask |= u64::from_le_bytes(*flags).wrapping_mul(0x0102_0408_1020_4080) >> 56 << (8 * byte);
    }
    mask
}

/// Visits the place of each bit, from the lowest.
#[inline(always)]
pub fn for_each_bit(mut mask: u64, mut visit: impl FnMut(usize)) {
    while mask != 0 {
        visit(mask.trailing_zeros() as usize);
        mask &= mask - 1;
    }
}
