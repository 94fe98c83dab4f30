//! Trips on real roads. Drivers keep to the rules, and each takes what seems to them the quickest way.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use fastrand::Rng;
use foldhash::{HashMap, HashSet};

use super::{Sample, Streets, Traffic, Waymark, within};
use crate::error::{Error, Result};
use crate::road::Network;
use crate::road::map::Access;
use crate::space::{Chart, Point};

/// The seconds that a trip takes, at the roads' own speeds.
const TRIP: std::ops::Range<f64> = 120.0..600.0;
/// How much longer a road seems to one driver on one trip.
const WHIM: std::ops::Range<f64> = 0.7..1.3;
/// In seconds.
const RIGHT_ANGLE: f64 = 4.0;
const FORBIDDEN_TURN: f64 = 120.0;

/// The largest part that hangs together is sought from so many lanes.
const TRIALS: usize = 32;

pub struct RealRoads<'a> {
    network: &'a Network,
    chart: Chart,
    /// Each can be reached from every other.
    junctions: Vec<u32>,
    is_connected: Vec<bool>,
}

impl<'a> RealRoads<'a> {
    pub fn new(network: &'a Network) -> Result<Self> {
        let (lanes, mut junctions) = (network.lanes.len(), Vec::new());
        for lane in (0..lanes).step_by(lanes / TRIALS + 1) {
            if junctions.len() * 2 < lanes / 4 + 8 {
                let own = connected_with(network, network.lanes[lane].to);
                junctions = if own.len() > junctions.len() { own } else { junctions };
            }
        }
        let point = |node: &u32| network.map.nodes[*node as usize];
        if junctions
            .iter()
            .all(|node| network.space.distance(point(node), point(&junctions[0])) < 1.0)
        {
            return Err(Error::Input(
                "no trip on these roads can come back to its start: add roads, or allow both ways"
                    .into(),
            ));
        }
        let mut is_connected = vec![false; network.map.nodes.len()];
        junctions.iter().for_each(|&node| is_connected[node as usize] = true);
        let chart = Chart::around(point(&junctions[junctions.len() / 2]), network.space);
        Ok(Self { network, chart, junctions, is_connected })
    }

    /// As `Traffic::run`, in the roads' own coordinates.
    pub fn carry(&self, traffic: &Traffic) -> Vec<Sample> {
        let mut samples = traffic.run(self);
        for Sample { truth, seen, trace, .. } in &mut samples {
            for point in trace.iter_mut().chain([truth, seen]) {
                *point = self.chart.point(*point, Point::default());
            }
        }
        samples
    }

    /// The lanes to the last junction that is reached within the trip's time.
    fn lanes_from(&self, from: u32, random: &mut Rng) -> Vec<u32> {
        let (network, limit) = (self.network, (within(TRIP, random) * 1e3) as u64);
        let (mut parents, mut reached) = (HashMap::default(), HashSet::from_iter([from]));
        let (mut queue, mut last) = (BinaryHeap::new(), None);
        let (mut node, mut came_by, mut so_far) = (from, None, 0);
        while so_far < limit || last.is_none() {
            for lane in network.exits(node).filter(|lane| !parents.contains_key(lane)) {
                let own = network.lane(lane);
                if own.access == Access::Open && self.is_connected[own.to as usize] {
                    let seconds = f64::from(own.metres / own.speed) * within(WHIM, random);
                    let turn = came_by.map_or(0.0, |before| self.turn_seconds(before, lane));
                    queue.push(Reverse((so_far + ((seconds + turn) * 1e3) as u64, lane, came_by)));
                }
            }
            let mut popped = std::iter::from_fn(|| queue.pop());
            let Some(Reverse((millis, lane, parent))) =
                popped.find(|own| !parents.contains_key(&own.0.1))
            else {
                break;
            };
            parents.insert(lane, parent);
            (node, came_by, so_far) = (network.lane(lane).to, Some(lane), millis);
            if reached.insert(node) {
                last = came_by;
            }
        }
        let mut lanes = Vec::from_iter(std::iter::successors(last, |lane| parents[lane]));
        lanes.reverse();
        lanes
    }

    fn turn_seconds(&self, from: u32, to: u32) -> f64 {
        match self.network.lane(from).twin == to || self.network.bans(from, to) {
            true => FORBIDDEN_TURN,
            false => RIGHT_ANGLE * self.network.right_angles(from, to).abs(),
        }
    }
}

impl Streets for RealRoads<'_> {
    fn anywhere(&self, random: &mut Rng) -> i64 {
        self.junctions[random.usize(..self.junctions.len())].into()
    }

    fn trip(&self, from: i64, random: &mut Rng) -> Vec<Waymark> {
        let (network, place) = (self.network, |point: Point| self.chart.place(point));
        let start = place(network.map.nodes[from as usize]);
        let mut marks =
            vec![Waymark { junction: from, is_junction: true, point: start, speed: 1.0 }];
        for lane in self.lanes_from(from as u32, random) {
            let (own, length) = (network.lane(lane), network.length(lane));
            network.trace(lane, 0.0..length, |point, along| {
                let (junction, speed) = (own.to.into(), own.speed.into());
                let mark =
                    Waymark { junction, is_junction: along == length, point: place(point), speed };
                marks.extend((along > 0.0 || length == 0.0).then_some(mark));
            });
        }
        marks
    }
}

/// The junctions that can be reached from one by open lanes, and that it can be reached from.
fn connected_with(network: &Network, start: u32) -> Vec<u32> {
    let [onwards, back] = [false, true].map(|is_backwards| {
        let (mut is_reached, mut stack) = (vec![false; network.map.nodes.len()], vec![start]);
        while let Some(node) = stack.pop() {
            if !std::mem::replace(&mut is_reached[node as usize], true) {
                let lanes = network.exits(node).map(|lane| (network.lane(lane), lane));
                let open = lanes.filter(|&(own, lane)| {
                    network.lane(if is_backwards { own.twin } else { lane }).access == Access::Open
                });
                stack.extend(open.map(|(own, _)| own.to));
            }
        }
        is_reached
    });
    (0..onwards.len()).filter(|&node| onwards[node] && back[node]).map(|node| node as u32).collect()
}
