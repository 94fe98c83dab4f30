//! `hangout_summary`: one record for each hangout.

use std::borrow::Borrow;

use serde::{Deserialize, Serialize};

use super::holding::{HangoutRule, Hold, Holding};
use crate::space::Point;
use crate::track::{Column, Fix, Operator, Table, Tabulate, Time, Units, each, elapsed};

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Hangout {
    hold: Hold,
    last_point: Point,
    ended: bool,
}

pub struct Hangouts {
    holding: Holding,
}

impl Hangouts {
    pub fn new(rule: &HangoutRule, units: Units) -> Self {
        Self { holding: Holding::new(rule, units) }
    }
}

impl Operator for Hangouts {
    type Extra = ();
    type State = Option<Hangout>;
    type Output = Hangout;

    #[inline(always)]
    fn push(&self, open: &mut Option<Hangout>, fix: Fix, emit: &mut impl FnMut(Hangout)) {
        let (hold, goes_on) =
            self.holding.next(open.map(|open| open.hold), fix, self.holding.code_of(fix.point));
        let before = open.replace(Hangout { hold, last_point: fix.point, ended: false });
        if let Some(before) = before.filter(|before| !goes_on & self.holding.is_idle(&before.hold))
        {
            let ended = elapsed(before.hold.last, fix.time) <= self.holding.max_gap;
            emit(Hangout { ended, ..before });
        }
    }

    fn advance(&self, open: &mut Option<Hangout>, now: Time, emit: &mut impl FnMut(Hangout)) {
        let is_over = |last: Time| last <= now && elapsed(last, now) >= self.holding.max_gap;
        self.finish(open.take_if(|open| is_over(open.hold.last)), emit);
    }

    fn finish(&self, open: Option<Hangout>, emit: &mut impl FnMut(Hangout)) {
        open.into_iter().filter(|open| self.holding.is_idle(&open.hold)).for_each(emit);
    }

    fn held_since(&self, open: &Option<Hangout>) -> Option<Time> {
        open.map(|open| open.hold.since)
    }
}

impl Tabulate for Hangouts {
    type Record = Hangout;

    fn tabulate(&self, hangouts: &[impl Borrow<Hangout> + Sync]) -> Table {
        let holds = each(hangouts, |hangout: &Hangout| hangout.hold);
        let codes = each(&holds, |hold: &Hold| hold.code);
        let centers = codes.iter().map(|&code| self.holding.cell(code).center()).collect();
        vec![
            (
                "HANGOUT_GEOHASH",
                Column::Geohashes { codes: codes.clone(), bits: self.holding.bits },
            ),
            ("HANGOUT_CELL", Column::Codes(codes)),
            ("HANGOUT_START_TIME", Column::Times(each(&holds, |hold: &Hold| hold.since))),
            ("HANGOUT_END_TIME", Column::Times(each(&holds, |hold: &Hold| hold.last))),
            (
                "HANGOUT_DURATION",
                Column::Durations(each(&holds, |h: &Hold| elapsed(h.since, h.last))),
            ),
            (
                "HANGOUT_LAST",
                Column::Points(each(hangouts, |hangout: &Hangout| hangout.last_point)),
            ),
            ("HANGOUT_ENDED", Column::Flags(each(hangouts, |hangout: &Hangout| hangout.ended))),
            ("HANGOUT", Column::Points(centers)),
        ]
    }
}
