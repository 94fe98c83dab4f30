//! Sorts that compare nothing.

/// A stable counting sort: where each of the `count` keys begins and the last ends, and the order.
pub fn order_by(keys: &[u32], count: usize) -> (Vec<u32>, Vec<u32>) {
    let (mut starts, mut order) = (vec![0; count + 1], vec![0; keys.len()]);
    keys.iter().for_each(|&key| starts[key as usize] += 1);
    let mut total = 0;
    for start in &mut starts {
        total += *start;
        *start = total;
    }
    for (index, &key) in keys.iter().enumerate().rev() {
        starts[key as usize] -= 1;
        order[starts[key as usize] as usize] = index as u32;
    }
    (starts, order)
}

/// The order of `keys`, ties as they lie. It is quickest for keys that are close together.
pub fn order_of(keys: &[u64]) -> Vec<u32> {
    const DIGIT_BITS: u32 = 11;
    let mut order = Vec::from_iter(0..keys.len() as u32);
    if keys.len() < 1 << (DIGIT_BITS - 3) || keys.is_sorted() {
        order.sort_by_key(|&at| keys[at as usize]);
        return order;
    }
    let least = keys.iter().copied().min().unwrap_or(0);
    let bits = u64::BITS - keys.iter().fold(0, |all, key| all | (key - least)).leading_zeros();
    for shift in (0..bits).step_by(DIGIT_BITS as usize) {
        let digit = |&at: &u32| ((keys[at as usize] - least) >> shift) as u32 % (1 << DIGIT_BITS);
        let (_, places) = order_by(&Vec::from_iter(order.iter().map(digit)), 1 << DIGIT_BITS);
        order = places.into_iter().map(|place| order[place as usize]).collect();
    }
    order
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_order_is_that_of_a_stable_sort() {
        let mut random = fastrand::Rng::with_seed(1);
        for bits in 0..64 {
            let first = random.u64(..1 << 62);
            let keys = Vec::from_iter((0..250 + bits * 9).map(|_| first + random.u64(..1 << bits)));
            let mut sorted = Vec::from_iter(0..keys.len() as u32);
            sorted.sort_by_key(|&at| keys[at as usize]);
            assert_eq!(order_of(&keys), sorted);
        }
    }
}
