//! Convex hulls, by Andrew's monotone chain.

use super::Point;

/// The corners, anticlockwise on the map that `flat` draws. There are fewer than three if all lie on
/// a line.
pub fn convex_hull<T: Copy>(items: &[T], flat: impl Fn(&T) -> Point) -> Vec<T> {
    let mut all = Vec::from_iter(items.iter().map(|item| (flat(item), *item)));
    all.sort_unstable_by(|a, b| a.0.x.total_cmp(&b.0.x).then(a.0.y.total_cmp(&b.0.y)));
    all.dedup_by_key(|own| own.0);
    let half = |points: &mut dyn Iterator<Item = &(Point, T)>| {
        let mut chain: Vec<(Point, T)> = Vec::new();
        for &(point, item) in points {
            while let [.., (a, _), (b, _)] = chain[..]
                && (b.x - a.x) * (point.y - a.y) <= (b.y - a.y) * (point.x - a.x)
            {
                chain.pop();
            }
            chain.push((point, item));
        }
        chain
    };
    let (lower, upper) = (half(&mut all.iter()), half(&mut all.iter().rev()));
    let between = upper.iter().skip(1).take(upper.len().saturating_sub(2));
    lower.iter().chain(between).map(|&(_, item)| item).collect()
}
