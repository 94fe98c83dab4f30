//! `hangout`: each fix with whether its track is idle, where, and for how long.

use std::borrow::Borrow;

use fearless_simd::{Level, dispatch};
use serde::{Deserialize, Serialize};

use super::holding::{HangoutRule, Hold, Holding};
use crate::track::{
    Column, Fix, FixSlice, Label, Operator, Table, Tabulate, Ticks, Time, Units, each, elapsed,
};

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Idleness {
    /// The cell's code, under the two flags. Every row has one of these, so it is kept small.
    word: u64,
    duration: Ticks,
}

const VALID: u64 = 1 << 63;
const IDLE: u64 = 1 << 62;

pub struct LabelHangouts {
    holding: Holding,
}

impl LabelHangouts {
    pub fn new(rule: &HangoutRule, units: Units) -> Self {
        Self { holding: Holding::new(rule, units) }
    }

    #[inline(always)]
    fn label(&self, state: &mut Option<Hold>, fix: Fix, code: u64) -> Label<Idleness> {
        let hold = state.insert(self.holding.next(*state, fix, code).0);
        // A mask, since no processor can guess whether a track is idle.
        let if_idle = u64::from(self.holding.is_idle(hold)).wrapping_neg();
        let (word, duration) =
            (VALID | (IDLE | hold.code) & if_idle, elapsed(hold.since, hold.last) & if_idle);
        Label { row: fix.row, value: Idleness { word, duration } }
    }
}

impl Operator for LabelHangouts {
    type Extra = ();
    type State = Option<Hold>;
    type Output = Label<Idleness>;

    #[inline(always)]
    fn push(&self, state: &mut Option<Hold>, fix: Fix, emit: &mut impl FnMut(Self::Output)) {
        emit(self.label(state, fix, self.holding.code_of(fix.point)));
    }

    fn push_all(
        &self,
        state: &mut Option<Hold>,
        fixes: FixSlice,
        emit: &mut impl FnMut(Self::Output),
    ) {
        let (mut codes, mut hold) = ([0; 256], *state);
        for start in (0..fixes.count).step_by(codes.len()) {
            let indices = start..fixes.count.min(start + codes.len());
            // In a loop of its own, this takes vector instructions.
            dispatch!(Level::new(), _ => {
                for (code, point) in codes.iter_mut().zip(fixes.points(indices.clone())) {
                    *code = self.holding.code_of(point);
                }
            });
            indices
                .zip(codes)
                .for_each(|(index, code)| emit(self.label(&mut hold, fixes.get(index), code)));
        }
        *state = hold;
    }

    fn advance(&self, _: &mut Option<Hold>, _: Time, _: &mut impl FnMut(Self::Output)) {}

    fn finish(&self, _: Option<Hold>, _: &mut impl FnMut(Self::Output)) {}

    fn held_since(&self, _: &Option<Hold>) -> Option<Time> {
        None
    }
}

impl Tabulate for LabelHangouts {
    type Record = Idleness;

    fn tabulate(&self, fixes: &[impl Borrow<Idleness> + Sync]) -> Table {
        let [valid, idle] =
            [VALID, IDLE].map(|flag| each(fixes, |fix: &Idleness| fix.word & flag != 0));
        let codes = each(fixes, |fix: &Idleness| fix.word & (IDLE - 1));
        let labels = Column::Geohashes { codes: codes.clone(), bits: self.holding.bits };
        vec![
            ("HANGOUT_IDLE", Column::Flags(idle.clone()).only_where(&valid)),
            (
                "HANGOUT_DURATION",
                Column::Durations(each(fixes, |fix: &Idleness| fix.duration)).only_where(&valid),
            ),
            ("HANGOUT_GEOHASH", labels.only_where(&idle)),
            ("HANGOUT_CELL", Column::Codes(codes).only_where(&idle)),
        ]
    }
}
