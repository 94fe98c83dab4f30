//! Cuts a track into runs. Every operator that speaks of stays watches this one traversal.

use std::collections::VecDeque;
use std::ops::Range;

use serde::{Deserialize, Serialize};

use crate::space::{Offset, Point, Reach};
use crate::track::{Fix, FixSlice, Span, Ticks, Time, Units, elapsed};

/// The options that say what a stay is.
#[derive(Clone, Debug, Deserialize)]
pub struct StayRule {
    pub dist_threshold: f64,
    pub time_threshold: Span,
    pub until: Until,
    pub max_gap: Option<Span>,
    pub tolerance: Span,
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Until {
    Last,
    Next,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Run {
    pub anchor: Point,
    pub start: Time,
    /// The time of the latest fix inside.
    pub last: Time,
}

/// Hears what becomes of each fix, in the order of the fixes.
pub trait Watcher {
    /// `fix` anchors a new run.
    fn begin(&mut self, fix: Fix);
    /// `fix` is inside `run`, and now its last.
    fn join(&mut self, run: &Run, fix: Fix, offset: Offset);
    /// `fix` strayed from the run, and was forgiven.
    fn skip(&mut self, fix: Fix);
    /// `left` is the time of the fix that left, unless a gap or the track's end came first.
    fn end(&mut self, run: &Run, left: Option<Time>);

    /// The fixes at `indices` made whole runs, none of them a stay. It stands for all calls on them.
    fn pass(&mut self, fixes: &FixSlice, indices: Range<usize>);

    /// `join` for each fix at `indices`, whose offsets are plain differences.
    #[inline(always)]
    fn join_all(&mut self, run: &Run, fixes: &FixSlice, indices: Range<usize>) {
        for fix in indices.map(|index| fixes.get(index)) {
            self.join(&Run { last: fix.time, ..*run }, fix, fix.point - run.anchor);
        }
    }
}

/// Where one track is in the traversal.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Cursor {
    pub(super) open: Option<Run>,
    /// Fixes outside the open run that may yet be forgiven.
    #[expect(clippy::box_collection, reason = "few calls need it, and every track pays its size")]
    strays: Option<Box<VecDeque<Fix>>>,
}

impl Cursor {
    pub fn run_start(&self) -> Option<Time> {
        self.open.map(|run| run.start)
    }

    pub fn first_stray(&self) -> Option<Time> {
        Some(self.strays.as_ref()?.front()?.time)
    }
}

/// A `StayRule` in the units of the fixes.
pub struct Runs {
    pub reach: Reach,
    pub until: Until,
    pub(super) time_threshold: Ticks,
    pub(super) max_gap: Ticks,
    pub(super) tolerance: Option<Ticks>,
}

impl Runs {
    pub fn new(rule: &StayRule, units: Units) -> Self {
        Self {
            reach: Reach::new(units.space, rule.dist_threshold),
            until: rule.until,
            time_threshold: rule.time_threshold.floor(units),
            max_gap: rule.max_gap.unwrap_or(Span::FOREVER).floor(units),
            tolerance: (rule.tolerance.0 > 0).then(|| rule.tolerance.floor(units)),
        }
    }

    #[inline(always)]
    pub(super) fn end(&self, run: &Run, left: Option<Time>) -> Time {
        match (self.until, left) {
            (Until::Next, Some(left)) => left,
            _ => run.last,
        }
    }

    /// When `run` ends, if that makes it a stay.
    #[inline]
    pub fn stay_end(&self, run: &Run, left: Option<Time>) -> Option<Time> {
        let end = self.end(run, left);
        (elapsed(run.start, end) > self.time_threshold).then_some(end)
    }

    #[inline(always)]
    pub fn push(&self, cursor: &mut Cursor, fix: Fix, watcher: &mut impl Watcher) {
        if self.tolerance.is_some() {
            let strays = cursor.strays.get_or_insert_default();
            strays.push_back(fix);
            return self.settle(&mut cursor.open, strays, strays.len() - 1, watcher);
        }
        if !self.extend(cursor, fix, watcher) {
            cursor.open = Some(self.begin(fix, watcher));
        }
    }

    /// Adds `fix` to the open run, or else ends that run. It knows nothing of tolerance.
    #[inline(always)]
    pub(super) fn extend(&self, cursor: &mut Cursor, fix: Fix, watcher: &mut impl Watcher) -> bool {
        let Some(run) = &mut cursor.open else {
            return false;
        };
        let after_gap = elapsed(run.last, fix.time) > self.max_gap;
        if !after_gap && let Some(offset) = self.reach.offset(run.anchor, fix.point) {
            run.last = fix.time;
            watcher.join(run, fix, offset);
            return true;
        }
        watcher.end(run, (!after_gap).then_some(fix.time));
        false
    }

    pub fn advance(&self, cursor: &mut Cursor, now: Time, watcher: &mut impl Watcher) {
        // The next fix comes after `now`, so a limit that is reached will be exceeded.
        let reached = |since: Time, limit: Ticks| since <= now && elapsed(since, now) >= limit;
        self.end_while(cursor, watcher, |run, last_stray| match (last_stray, self.tolerance) {
            (Some(stray), Some(tolerance)) => {
                reached(stray, self.max_gap) || reached(run.last, tolerance)
            }
            _ => reached(run.last, self.max_gap),
        });
    }

    #[inline]
    pub fn finish(&self, cursor: &mut Cursor, watcher: &mut impl Watcher) {
        self.end_while(cursor, watcher, |_, _| true);
    }

    #[inline(always)]
    pub(super) fn begin(&self, fix: Fix, watcher: &mut impl Watcher) -> Run {
        watcher.begin(fix);
        Run { anchor: fix.point, start: fix.time, last: fix.time }
    }

    /// Ends runs for as long as `is_over`, given the open one and its last stray, says so.
    #[inline]
    fn end_while(
        &self,
        cursor: &mut Cursor,
        watcher: &mut impl Watcher,
        is_over: impl Fn(&Run, Option<Time>) -> bool,
    ) {
        while let Some(run) = &cursor.open {
            let last_stray = cursor.strays.as_ref().and_then(|strays| strays.back());
            if !is_over(run, last_stray.map(|fix| fix.time)) {
                return;
            }
            watcher.end(run, cursor.first_stray());
            cursor.open = None;
            if let Some(strays) = &mut cursor.strays {
                self.settle(&mut cursor.open, strays, 0, watcher);
            }
        }
    }

    /// Decides what can be decided of `queue`, whose first `strays` fixes are known to be outside.
    /// When a run is not rejoined in time, its strays are gone through again as a track.
    #[inline(never)]
    fn settle(
        &self,
        open: &mut Option<Run>,
        queue: &mut VecDeque<Fix>,
        mut strays: usize,
        watcher: &mut impl Watcher,
    ) {
        while let Some(&fix) = queue.get(strays) {
            let Some(run) = open else {
                queue.pop_front();
                *open = Some(self.begin(fix, watcher));
                continue;
            };
            let before = strays.checked_sub(1).map_or(run.last, |stray| queue[stray].time);
            let after_gap = elapsed(before, fix.time) > self.max_gap;
            let in_time = Some(elapsed(run.last, fix.time)) <= self.tolerance;
            let may_join = !after_gap && (strays == 0 || in_time);
            if may_join && let Some(offset) = self.reach.offset(run.anchor, fix.point) {
                queue.drain(..strays).for_each(|stray| watcher.skip(stray));
                queue.pop_front();
                run.last = fix.time;
                watcher.join(run, fix, offset);
                strays = 0;
            } else if in_time && !after_gap {
                strays += 1;
            } else {
                watcher.end(run, (strays > 0 || !after_gap).then(|| queue[0].time));
                *open = None;
                strays = 0;
            }
        }
    }
}
