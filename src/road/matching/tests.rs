//! The search and the lattice against a Viterbi that weighs every pair of candidates on its own.

use fastrand::Rng;

use super::costs::{Tariff, of_turn};
use super::router::{End, Place, Route, Search};
use super::step::candidates;
use super::viterbi::{Lattice, State};
use crate::road::Network;
use crate::road::map::{Lines, Profile, Restriction};
use crate::space::{Point, Space};

const PLANE: Space = Space::Plane { metres_per_unit: 1.0 };
const SIDE: usize = 5;

fn random_town(random: &mut Rng) -> Network {
    let corners = Vec::from_iter((0..SIDE * SIDE).map(|at| {
        Point {
            x: (at % SIDE) as f64 + 0.6 * random.f64(),
            y: (at / SIDE) as f64 + 0.6 * random.f64(),
        } * 100.0
    }));
    let mut lines = Lines::new(PLANE, Profile::Car, ["primary"].into_iter());
    for (at, step) in (0..SIDE * SIDE).flat_map(|at| [(at, 1), (at, SIDE)]) {
        let highway = ["primary", "residential", "service", "track"][random.usize(..4)];
        let oneway = ["no", "no", "yes", "-1"][random.usize(..4)];
        if let Some(&next) = corners.get(at + step).filter(|_| random.f64() < 0.85) {
            let tag = |key: &str| {
                [("highway", highway), ("oneway", oneway)].into_iter().find(|own| own.0 == key)
            };
            lines.add(&[corners[at], next], |key| Some(tag(key)?.1)).unwrap();
        }
    }
    let mut map = lines.into_map();
    for to in 1..map.ways.len() as u32 {
        let via = map.vertices[map.vertices_of(to as usize).start];
        map.restrictions.push(Restriction {
            from: random.u32(..to),
            via,
            to,
            is_only: random.bool(),
        });
    }
    Network::new(map, PLANE)
}

/// By relaxing every turn until nothing changes.
fn cheapest(network: &Network, tariff: Tariff, from: Place, to: Place) -> f64 {
    let (metre, length) = (|lane| tariff.metre_of(network.lane(lane)), |lane| network.length(lane));
    let twin = network.lane(from.lane).twin;
    let (mut best, mut exits) = (f64::INFINITY, vec![f64::INFINITY; network.lanes.len()]);
    let turned = (twin, length(twin) - from.along, of_turn(network, from.lane, twin));
    for (lane, along, cost) in [(from.lane, from.along, 0.0), turned] {
        exits[lane as usize] = cost + metre(lane) * (length(lane) - along);
        if lane == to.lane {
            let metres = to.along - along;
            best = best.min(
                cost + if metres < 0.0 {
                    tariff.rolling_back(-metres)
                } else {
                    metre(lane) * metres
                },
            );
        }
    }
    loop {
        let before = exits.clone();
        for lane in 0..exits.len() as u32 {
            for next in network.exits(network.lane(lane).to) {
                let entry = exits[lane as usize] + of_turn(network, lane, next);
                exits[next as usize] = exits[next as usize].min(entry + metre(next) * length(next));
                best =
                    if next == to.lane { best.min(entry + metre(next) * to.along) } else { best };
            }
        }
        if exits == before {
            return best;
        }
    }
}

fn joins(network: &Network, from: Place, route: &Route, to: Place) -> bool {
    let start = if route.turns_round { network.lane(from.lane).twin } else { from.lane };
    let follow =
        |at: u32, &next: &u32| network.exits(network.lane(at).to).contains(&next).then_some(next);
    route.lanes.iter().try_fold(start, follow) == Some(to.lane)
}

#[test]
fn one_search_a_step_finds_the_path_that_all_pairs_do() {
    let (random, mut steps) = (&mut Rng::with_seed(3), 0);
    for _ in 0..12 {
        let network = &random_town(random);
        let mut lattice = Lattice::<End, usize>::default();
        let (mut naive, mut path, mut tariffs) = (Vec::<End>::new(), Vec::new(), Vec::new());
        for number in 0..10 {
            let goal = Point { x: random.f64(), y: random.f64() } * 450.0;
            let found = candidates(network, goal, 200.0, 200.0);
            let found = &found[..found.len().min(8)];
            let targets =
                Vec::from_iter(found.iter().map(|own| End { place: own.place, cost: own.cost }));
            let distances = Vec::from_iter(found.iter().map(|own| own.offset.length()));
            let tariff =
                Tariff::new(network, 300.0, 60.0 * random.f64(), 20.0 * random.f64(), 100.0);
            tariffs.push(tariff);

            let mut states = Vec::from_iter(targets.iter().map(|&value| State {
                score: value.cost,
                parent: 0,
                value,
            }));
            if number > 0 {
                let frontier = lattice.frontier().iter();
                let sources =
                    Vec::from_iter(frontier.map(|own| End { cost: own.score, ..own.value }));
                let (sources, targets, distances) = (&sources[..], &targets[..], &distances[..]);
                let (ceiling, beam) = (1e5, 1e5);
                states.iter_mut().for_each(|state| state.score = f64::INFINITY);
                let search =
                    Search { network, tariff, sources, targets, goal, distances, ceiling, beam };
                search.run(|target, own| {
                    assert!(joins(
                        network,
                        sources[own.source].place,
                        &own.route,
                        targets[target].place
                    ));
                    (states[target].score, states[target].parent) = (own.cost, own.source as u8);
                });
                // A narrow beam gives the same costs, of just those that are within it.
                let least = states.iter().map(|own| own.score).fold(f64::INFINITY, f64::min);
                let mut within = states.iter().filter(|own| own.score < least + 3.0).count();
                Search { beam: 3.0, ..search }.run(|target, own| {
                    assert!((own.cost - states[target].score).abs() < 1e-3);
                    within -= 1;
                });
                assert_eq!(within, 0);
            }
            naive = Vec::from_iter(targets.iter().map(|to| {
                let costs = naive
                    .iter()
                    .map(|from| from.cost + cheapest(network, tariff, from.place, to.place));
                End { cost: to.cost + costs.reduce(f64::min).unwrap_or(0.0), ..*to }
            }));
            lattice.extend(number, states);
            let count = if number == 9 { lattice.undecided() } else { lattice.agreed() };
            steps += usize::from(count > 0);
            lattice.decide(count, |_, own| path.push(own.states[own.chosen].value));
        }
        let moves = path.windows(2).zip(&tariffs[1..]);
        let moves =
            moves.map(|(ends, &tariff)| cheapest(network, tariff, ends[0].place, ends[1].place));
        let cost: f64 = moves.chain(path.iter().map(|own| own.cost)).sum();
        let least = naive.iter().map(|own| own.cost).fold(f64::INFINITY, f64::min);
        assert!(path.len() == 10 && (cost - least).abs() < 1e-2, "{cost} against {least}");
    }
    assert!(steps > 24, "paths must often agree before the end");
}
