//! Viterbi's lattice, for a sequence that has no known end. It knows nothing of roads.
//!
//! The caller finds each new state's best parent, since it may do that for all of them at once.
//! Scores are costs: the negative logarithm of a probability.

use std::collections::VecDeque;

use serde::{Deserialize, Serialize};

/// A set of one column's states is the bits of a word.
pub const MOST_STATES: usize = 64;

/// A state with no child is taken to have lost by this much more than it was behind.
const BEATEN: f64 = 3.0;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct State<T> {
    /// Above the best of its column. It is infinite once a decision has ruled it out.
    pub score: f64,
    /// Its place in the column before.
    pub parent: u8,
    pub value: T,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
struct Column<T, Seen> {
    states: Vec<State<T>>,
    seen: Seen,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(try_from = "(VecDeque<Column<T, Seen>>, Vec<State<T>>)")]
pub struct Lattice<T, Seen> {
    undecided: VecDeque<Column<T, Seen>>,
    /// The states of the last column that was decided.
    root: Vec<State<T>>,
}

impl<T, Seen> TryFrom<(VecDeque<Column<T, Seen>>, Vec<State<T>>)> for Lattice<T, Seen> {
    type Error = &'static str;

    fn try_from(
        (undecided, root): (VecDeque<Column<T, Seen>>, Vec<State<T>>),
    ) -> Result<Self, Self::Error> {
        let mut parents = root.len().max(1);
        let is_sound = |Column { states, .. }: &Column<T, Seen>| {
            let before = std::mem::replace(&mut parents, states.len());
            (1..=MOST_STATES).contains(&states.len())
                && states.iter().all(|state| usize::from(state.parent) < before)
        };
        match root.len() <= MOST_STATES && undecided.iter().all(is_sound) {
            true => Ok(Self { undecided, root }),
            false => Err("a state has no parent"),
        }
    }
}

/// One column's outcome.
pub struct Decision<'a, T> {
    pub states: &'a [State<T>],
    pub chosen: usize,
    /// For each state, how far its best line of descendants was behind when it was last heard of.
    pub regrets: &'a [f64],
}

impl<T, Seen> Default for Lattice<T, Seen> {
    fn default() -> Self {
        Self { undecided: VecDeque::new(), root: Vec::new() }
    }
}

impl<T, Seen> Lattice<T, Seen> {
    /// The newest states.
    pub fn frontier(&self) -> &[State<T>] {
        self.undecided.back().map_or(&self.root, |column| &column.states)
    }

    pub fn best(&self) -> Option<(usize, &State<T>)> {
        self.frontier().iter().enumerate().min_by(|a, b| a.1.score.total_cmp(&b.1.score))
    }

    pub fn undecided(&self) -> usize {
        self.undecided.len()
    }

    /// What was seen at each undecided column, from the oldest.
    pub fn seen(&self) -> impl Iterator<Item = &Seen> {
        self.undecided.iter().map(|column| &column.seen)
    }

    pub fn values(&self) -> impl Iterator<Item = &T> {
        let undecided = self.undecided.iter().flat_map(|column| &column.states);
        self.root.iter().chain(undecided).map(|state| &state.value)
    }

    /// There must be from one to `MOST_STATES` states, one with a finite score.
    pub fn extend(&mut self, seen: Seen, mut states: Vec<State<T>>) {
        let least = states.iter().map(|state| state.score).fold(f64::INFINITY, f64::min);
        states.iter_mut().for_each(|state| state.score -= least);
        self.undecided.push_back(Column { states, seen });
    }

    /// On how many of the oldest columns all surviving paths agree.
    pub fn agreed(&self) -> usize {
        let alive = self.frontier().iter().zip(0..).filter(|own| own.0.score.is_finite());
        let mut alive = alive.fold(0u64, |bits, (_, place)| bits | 1 << place);
        for (number, column) in self.undecided.iter().enumerate().rev() {
            if alive.count_ones() == 1 {
                return number + 1;
            }
            let mut parents = 0;
            while alive != 0 {
                parents |= 1 << column.states[alive.trailing_zeros() as usize].parent;
                alive &= alive - 1;
            }
            alive = parents;
        }
        0
    }

    /// Decides the oldest `count` columns by the best path, and rules out all that leave it there.
    pub fn decide(&mut self, count: usize, mut emit: impl FnMut(Seen, Decision<T>)) {
        let Some((mut chosen, _)) = self.best().filter(|_| count > 0) else { return };
        // From the newest column back, so that the oldest's come off the end.
        let (mut choices, mut regrets) = (Vec::with_capacity(count), Vec::with_capacity(64));
        let mut inherited = [f64::INFINITY; MOST_STATES];
        for (number, Column { states, .. }) in self.undecided.iter().enumerate().rev() {
            let start = regrets.len();
            let beaten = if number + 1 < self.undecided.len() { BEATEN } else { 0.0 };
            let own = states.iter().zip(&mut inherited).map(|(state, inherited)| {
                let regret = std::mem::replace(inherited, f64::INFINITY);
                if regret.is_finite() { regret } else { state.score + beaten }
            });
            regrets.extend(own);
            for (state, &regret) in states.iter().zip(&regrets[start..]) {
                let inherited = &mut inherited[state.parent as usize];
                *inherited = inherited.min(regret);
            }
            if number < count {
                choices.push(chosen)
            } else {
                regrets.truncate(start)
            }
            chosen = states[chosen].parent as usize;
        }
        while let Some((chosen, column)) =
            choices.pop().and_then(|c| Some(c).zip(self.undecided.pop_front()))
        {
            let start = regrets.len() - column.states.len();
            emit(
                column.seen,
                Decision { states: &column.states, chosen, regrets: &regrets[start..] },
            );
            regrets.truncate(start);
            self.root = column.states;
            for (place, state) in self.root.iter_mut().enumerate() {
                state.score = if place == chosen { 0.0 } else { f64::INFINITY };
            }
        }
        self.rule_out_orphans();
    }

    fn rule_out_orphans(&mut self) {
        let mut parents = &self.root;
        for Column { states, .. } in &mut self.undecided {
            for state in
                states.iter_mut().filter(|own| parents[own.parent as usize].score.is_infinite())
            {
                state.score = f64::INFINITY;
            }
            parents = states;
        }
    }
}
