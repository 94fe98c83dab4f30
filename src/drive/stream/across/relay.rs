//! The per-track part of a sweep in a stream: it passes fixes on, once they are in order.

use std::borrow::Borrow;

use crate::sweep::Report;
use crate::track::{Fix, Operator, Readings, Table, Tabulate, Ticks, Time, elapsed};

pub struct Relay {
    /// If set, each fix waits up to this long for its successor.
    pub foresight: Option<Ticks>,
}

impl Operator for Relay {
    type Extra = Readings;
    type State = Option<Fix<Readings>>;
    type Output = Report;

    #[inline]
    fn push(&self, held: &mut Self::State, fix: Fix<Readings>, emit: &mut impl FnMut(Report)) {
        let Some(foresight) = self.foresight else {
            return emit(Report { fix, next: None });
        };
        if let Some(before) = held.replace(fix) {
            let is_near = elapsed(before.time, fix.time) <= foresight;
            emit(Report { fix: before, next: is_near.then_some((fix.time, fix.point)) });
        }
    }

    fn advance(&self, held: &mut Self::State, now: Time, emit: &mut impl FnMut(Report)) {
        let foresight = self.foresight.unwrap_or(0);
        self.finish(held.take_if(|fix| fix.time.saturating_add_unsigned(foresight) <= now), emit);
    }

    fn finish(&self, held: Self::State, emit: &mut impl FnMut(Report)) {
        held.into_iter().for_each(|fix| emit(Report { fix, next: None }));
    }

    fn held_since(&self, held: &Self::State) -> Option<Time> {
        held.map(|fix| fix.time)
    }
}

impl Tabulate for Relay {
    type Record = Report;

    fn tabulate(&self, _: &[impl Borrow<Report> + Sync]) -> Table {
        Table::new()
    }
}
