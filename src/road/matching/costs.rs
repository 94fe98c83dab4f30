//! How unlikely each thing is that a track may do. A cost of 1 makes it e times less likely.

use crate::road::{Lane, Network};

/// What is this much worse than the best is given up.
pub const BEAM: f64 = 12.0;

/// To leave the roads, and to come back to them.
pub const LEAVING: f64 = 15.0;
pub const RETURNING: f64 = 2.0;
/// Of a knot that is on no road.
pub const OFF_ROAD: f64 = 5.0;

pub const U_TURN: f64 = 5.0;
const RIGHT_ANGLE: f64 = 0.5;
const BANNED_TURN: f64 = 6.0;

/// For each kind of `Access`: to enter it from a better, and how many metres each counts extra.
const ENTRY: [f64; 3] = [0.0, 1.5, 5.0];
const TRESPASS: [f64; 3] = [0.0, 0.2, 1.5];
const OFF_ROAD_TRESPASS: f64 = 2.5;

/// A knot's distance from its road follows Student's t, since receivers have bad moments.
const FREEDOM: f64 = 6.0;

pub fn of_distance(square: f64, variance: f64) -> f64 {
    0.5 * (FREEDOM + 1.0) * (square / (FREEDOM * variance)).ln_1p()
}

/// The squared distance that has this cost.
pub fn square_at(cost: f64, variance: f64) -> f64 {
    (cost / (0.5 * (FREEDOM + 1.0))).exp_m1() * FREEDOM * variance
}

/// The costs on the way from one knot to the next.
///
/// As in Newson and Krumm (2009), a route costs what it is longer than the straight line. Here a
/// slow road counts longer, so that of two routes the quicker wins. All costs add up along a route,
/// so one search finds the best for every pair of candidates.
#[derive(Clone, Copy, Debug)]
pub struct Tariff {
    /// No metre costs less.
    pub metre: f64,
    slow_metre: f64,
    /// A road that is faster than this is no better.
    speed: f32,
    variance: f64,
}

impl Tariff {
    /// `unseen` is the seconds between the knots' fixes, and `speed` is along the straight line.
    /// `variance` is that of a standing track's knots.
    pub fn new(network: &Network, metres: f64, unseen: f64, speed: f64, variance: f64) -> Self {
        // The usual detour, in metres.
        let detour = 15.0 + (0.06 * metres).max(0.7 * unseen.min(120.0));
        Self {
            metre: 1.0 / detour,
            slow_metre: 1.0 / detour.max(60.0),
            speed: (1.2 * speed as f32).max(network.brisk_speed).min(network.top_speed),
            variance,
        }
    }

    #[inline(always)]
    pub fn metre_of(&self, lane: &Lane) -> f64 {
        let slowness = f64::from((self.speed / lane.speed - 1.0).clamp(0.0, 2.0));
        (1.0 + TRESPASS[lane.access as usize]) * self.metre + slowness * self.slow_metre
    }

    /// Noise makes a standing track seem to roll back.
    pub fn rolling_back(&self, metres: f64) -> f64 {
        metres * self.metre + metres * metres / (4.0 * self.variance)
    }

    pub fn across_country(&self, metres: f64) -> f64 {
        metres * OFF_ROAD_TRESPASS * self.metre
    }
}

/// Of being on a lane, for a track that comes from no other.
pub fn of_joining(lane: &Lane) -> f64 {
    ENTRY[lane.access as usize]
}

/// At a junction, or anywhere if it is a U-turn.
#[inline(always)]
pub fn of_turn(network: &Network, from: u32, to: u32) -> f64 {
    let (before, after) = (network.lane(from), network.lane(to));
    let entry = (of_joining(after) - of_joining(before)).max(0.0);
    if before.twin == to {
        return U_TURN + entry;
    }
    let right_angles = network.right_angles(from, to);
    let ban = if network.bans(from, to) { BANNED_TURN } else { 0.0 };
    RIGHT_ANGLE * right_angles * right_angles + entry + ban
}
