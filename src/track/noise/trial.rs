//! Judges one fix by the last good one and by those that follow. It asks for each of these only
//! when it needs it, so a verdict comes as soon as it can, and is the same whenever it comes.

use super::Verdict;
use super::habits::{Habits, SLACK, STILL_METRES, Step};
use super::sieve::{Sieve, Waiting};
use crate::space::Point;
use crate::track::{Fix, Reported};

/// No verdict looks further ahead, whatever is wrong with the fixes between.
const FURTHEST: usize = 32;

/// The most fixes in a row that are spikes, and that a receiver gets wrong as it starts.
const LONGEST_BURST: usize = 5;
const LONGEST_COLD_START: usize = 4;

/// A track that keeps leaping from its first fixes just moves like that.
const MOST_FALSE_STARTS: u8 = 2;

/// In a step of so many seconds, what stands still can run an errand, unless it is known to move
/// and its best m/s is in this range.
const ERRAND_SECONDS: f64 = 600.0;
const GRAZING: std::ops::Range<f64> = 0.02..1.0;

/// In m/s. With evidence on one side only, a step must be faster than road traffic too.
const TRAFFIC: f64 = 40.0;

/// A drift goes this far, is back within these seconds, and is faster than a walk there and back.
const DRIFT_METRES: f64 = 50.0;
const DRIFT_SECONDS: f64 = 120.0;
const WALKING: f64 = 2.5;

/// A reported speed that is no movement in any unit, and the longest step that it speaks for.
const STANDING: f64 = 0.3;
const DENIED_SECONDS: f64 = 400.0;

/// Numbers of steps, after which a track's habits count, and count for more than what follows.
const STRANGER: u8 = 4;
const WELL_KNOWN: u8 = 16;

/// How many fixes in a row must belie their accuracy.
const VAGUE_FIXES: usize = 8;

pub enum Ruling {
    Good {
        is_jump: bool,
    },
    /// The fix, and those that follow up to `count` in all.
    Bad {
        verdict: Verdict,
        count: usize,
    },
}

/// A fix that is needed may still come.
pub struct TooSoon;

type Told<T> = Result<T, TooSoon>;
type Witness<'a> = &'a Fix<Reported>;

pub struct Trial<'a> {
    sieve: &'a Sieve,
    habits: &'a Habits,
    /// The first is on trial.
    waiting: &'a [Waiting],
    is_over: bool,
}

impl<'a> Trial<'a> {
    pub fn new(
        sieve: &'a Sieve,
        habits: &'a Habits,
        waiting: &'a [Waiting],
        is_over: bool,
    ) -> Self {
        Self { sieve, habits, waiting, is_over }
    }

    /// Among the fixes that may be good, of which the one on trial is number 0.
    fn ahead(&self, number: usize) -> Told<Option<Witness<'a>>> {
        let deadline = self.waiting[0].deadline;
        let heard = self.waiting.iter().take(FURTHEST).take_while(|own| own.fix.time <= deadline);
        match heard.filter(|own| own.verdict.is_none()).nth(number) {
            None if !self.is_over && self.waiting.len() < FURTHEST => Err(TooSoon),
            found => Ok(found.map(|own| &own.fix)),
        }
    }

    fn step(&self, from: Witness, to: Witness) -> Step {
        self.sieve.step(&mut self.habits.ruler.clone(), from, to)
    }

    /// The step that leaves the fix with this number.
    fn step_after(&self, number: usize) -> Told<Option<Step>> {
        Ok(self.ahead(number)?.zip(self.ahead(number + 1)?).map(|(from, to)| self.step(from, to)))
    }

    /// The speed that the track keeps up from a fix on. One more spike does not raise it. A feed may
    /// repeat a position until it has a new one, so steps go from one new position to the next.
    fn speed_after(&self, number: usize) -> Told<Option<f64>> {
        let Some(mut from) = self.ahead(number)? else { return Ok(None) };
        let mut wanted = if self.habits.steps < WELL_KNOWN { 2 } else { 3 };
        let (mut least, mut has_stopped) = (None, false);
        for later in number + 1..FURTHEST {
            let Some(to) = self.ahead(later)? else { break };
            has_stopped = to.point == from.point;
            if !has_stopped {
                let speed = self.step(std::mem::replace(&mut from, to), to).speed().max(0.0);
                (least, wanted) = (Some(speed.min(least.unwrap_or(speed))), wanted - 1);
            }
            if wanted == 0 {
                break;
            }
        }
        Ok(if has_stopped && wanted > 0 { Some(0.0) } else { least })
    }

    pub fn rule(&self) -> Told<Ruling> {
        let fix = &self.waiting[0].fix;
        let bad = |verdict, count| Ok(Ruling::Bad { verdict, count });
        let Some(last) = &self.habits.last else { return self.rule_on_first() };
        let out = self.step(last, fix);
        if out.seconds == 0.0 {
            return bad(Verdict::Timestamp, 1);
        }
        if let Some(verdict) = self.broken_limit(last, &out)? {
            return bad(verdict, 1);
        }
        if let Some(count) = self.excursion(last, &out)?.or(self.drift(last, &out)?) {
            let is_drift = count > 1 && self.habits.stands_still();
            return bad(if is_drift { Verdict::Drift } else { Verdict::Spike }, count);
        }
        if let Some(verdict) = self.denied_by_fields(last, &out)? {
            return bad(verdict, 1);
        }
        if !out.outruns(self.habits.best_speed) {
            return Ok(Ruling::Good { is_jump: false });
        }
        match self.step_after(0)? {
            Some(on) => Ok(Ruling::Good { is_jump: out.speed() > TRAFFIC.max(3.0 * on.speed()) }),
            None if self.habits.stands_still() && is_denied(&out, [last, fix]) => {
                bad(Verdict::Speed, 1)
            }
            None if self.habits.steps > 0 && is_leap(&out, self.habits.best_speed) => {
                bad(Verdict::Spike, 1)
            }
            None => Ok(Ruling::Good { is_jump: false }),
        }
    }

    /// A track's first fixes are wrong if it leaps away from them for good.
    fn rule_on_first(&self) -> Told<Ruling> {
        let (first, limit) = (&self.waiting[0].fix, self.sieve.max_speed);
        if self.habits.false_starts >= MOST_FALSE_STARTS {
            return Ok(Ruling::Good { is_jump: false });
        }
        if self.ahead(1)?.is_some_and(|next| is_denied(&self.step(first, next), [first, next])) {
            let steps = [self.step_after(1)?, self.step_after(2)?];
            if steps.iter().all(|step| step.is_some_and(|step| step.metres <= STILL_METRES)) {
                return Ok(Ruling::Bad { verdict: Verdict::Speed, count: 1 });
            }
        }
        for count in 1..=LONGEST_COLD_START {
            let Some((from, to)) = self.ahead(count - 1)?.zip(self.ahead(count)?) else { break };
            let leap = self.step(if from.point == first.point { first } else { from }, to);
            let is_too_fast = count == 1 && leap.metres > limit * leap.seconds;
            if is_too_fast || is_leap(&leap, 0.0) {
                let Some(speed) = self.speed_after(count)? else { break };
                let is_outnumbered = self.ahead(2 * count)?.is_some();
                let mut returns = false;
                for number in count + 1..=count + LONGEST_BURST {
                    let back = self.ahead(number)?.map(|later| self.step(first, later));
                    returns |= back.is_some_and(|back| back.metres < 0.5 * leap.metres);
                }
                let breaks_limit = is_too_fast
                    && self.step_after(1)?.is_some_and(|on| on.metres <= limit * on.seconds);
                if is_outnumbered && !returns && (breaks_limit || is_leap(&leap, speed)) {
                    let verdict = if breaks_limit { Verdict::Speed } else { Verdict::Spike };
                    return Ok(Ruling::Bad { verdict, count });
                }
            }
            // Two fixes may be wrong anywhere. More are a cold start only if they stand together.
            if count >= 2 && leap.metres > SLACK {
                break;
            }
        }
        Ok(Ruling::Good { is_jump: false })
    }

    /// A limit that the user set. It is forgiven if the track goes on from there within the limits,
    /// and does not come back: else one jump would condemn all that follows.
    fn broken_limit(&self, last: Witness, out: &Step) -> Told<Option<Verdict>> {
        let Sieve { max_speed, max_acceleration, .. } = *self.sieve;
        let broken = |before: Option<Point>, step: &Step| {
            let change = before.map_or(0.0, |before| (step.velocity() - before).length());
            let is_too_sudden = change > max_acceleration * step.seconds;
            (step.metres > max_speed * step.seconds)
                .then_some(Verdict::Speed)
                .or(is_too_sudden.then_some(Verdict::Acceleration))
        };
        let Some(verdict) = broken(self.habits.velocity, out) else { return Ok(None) };
        let Some(on) = self.step_after(0)?.filter(|on| broken(None, on).is_none()) else {
            return Ok(Some(verdict));
        };
        if self.step_after(1)?.is_some_and(|next| broken(Some(on.velocity()), &next).is_some()) {
            return Ok(Some(verdict));
        }
        for number in 1..=3 * LONGEST_BURST {
            let back = self.ahead(number)?.map(|later| self.step(last, later));
            let is_nearer = |back: &Step| back.metres < out.metres;
            if back
                .filter(is_nearer)
                .is_some_and(|back| broken(self.habits.velocity, &back).is_none())
            {
                return Ok(Some(verdict));
            }
        }
        Ok(None)
    }

    /// How many fixes go out of the track's reach before it is back where it could be.
    fn excursion(&self, last: Witness, out: &Step) -> Told<Option<usize>> {
        // Several fixes in one place may be a real visit, unless nothing could have got there.
        let is_wild = out.outruns((2.0 * self.habits.best_speed).max(0.5 * TRAFFIC));
        for count in 1..=if is_wild { LONGEST_BURST } else { usize::from(out.metres > SLACK) } {
            let (Some(home), Some(back)) = (self.ahead(count)?, self.step_after(count - 1)?) else {
                break;
            };
            let direct = self.step(last, home);
            let (metres, seconds) = (out.metres + back.metres, out.seconds + back.seconds);
            // Two street corners between sparse fixes make a detour too, but a slow and slight one.
            let is_swift = out.speed().max(back.speed()) > TRAFFIC;
            let may_run_errands =
                self.habits.stands_still() && !GRAZING.contains(&self.habits.best_speed);
            if !is_swift && out.seconds > ERRAND_SECONDS && may_run_errands {
                break;
            }
            let is_detour = out.metres.min(back.metres) > SLACK
                && metres > if is_swift { 1.5 } else { 2.5 } * direct.metres + 2.0 * SLACK;
            let is_too_fast = |speed: f64| match (count, is_swift) {
                (1, true) => out.outruns(speed) || back.outruns(speed),
                (1, false) => Step { metres, seconds, ..back }.outruns(speed),
                _ => out.outruns(speed) && back.outruns(speed),
            };
            let speed = self.habits.best_speed.max(direct.speed());
            if is_detour && is_too_fast(speed) {
                let mut speed = speed.max(self.speed_after(count)?.unwrap_or(0.0));
                if self.habits.steps < STRANGER && (count > 1 || !is_swift) {
                    // Its habits are unknown, so it may well do whatever else it does here.
                    for number in (0..count + 3).filter(|&number| number + 1 != count) {
                        speed = speed.max(self.step_after(number)?.map_or(0.0, |on| on.speed()));
                    }
                }
                if is_too_fast(speed) {
                    return Ok(Some(count));
                }
            }
        }
        Ok(None)
    }

    /// How many fixes leave a standstill before the track is found standing there again.
    fn drift(&self, last: Witness, out: &Step) -> Told<Option<usize>> {
        let says_it_sets_off = last.extra.speed <= STANDING
            && self.waiting[0].fix.extra.speed * out.seconds > 0.5 * out.metres;
        if !self.habits.stands_still() || out.metres <= SLACK || says_it_sets_off {
            return Ok(None);
        }
        let mut farthest = out.metres;
        for count in 1.. {
            let Some(later) = self.ahead(count)? else { break };
            let away = self.step(last, later);
            if away.seconds > DRIFT_SECONDS {
                break;
            }
            if (away.offset + self.habits.from_stand).length() <= 1.5 * STILL_METRES {
                let is_brisk = farthest > DRIFT_METRES && 2.0 * farthest > WALKING * away.seconds;
                let stands = self.step_after(count)?.is_none_or(|on| on.metres <= SLACK);
                // A real trip gets away by degrees.
                let is_sudden =
                    count <= 3 || out.metres > (0.6 * farthest).min(1.5 * out.seconds.powi(2));
                return Ok((is_brisk && is_sudden && stands).then_some(count));
            }
            farthest = farthest.max(away.metres);
        }
        Ok(None)
    }

    /// Whether a reported speed or bearing that has been right so far contradicts the fix.
    fn denied_by_fields(&self, last: Witness, out: &Step) -> Told<Option<Verdict>> {
        let (habits, Reported { speed, bearing, .. }) = (self.habits, self.waiting[0].fix.extra);
        if habits.speed_denies(out, speed.max(last.extra.speed))
            && let Some((next, back)) = self.ahead(1)?.zip(self.step_after(0)?)
            && self.step(last, next).metres < out.metres.max(back.metres) - SLACK
        {
            return Ok(Some(Verdict::Speed));
        }
        let opposes = |step: &Step, bearing| step.alignment(bearing).is_some_and(|cos| cos < -0.5);
        if habits.bearings.is_trusted() && opposes(out, bearing) {
            // In a true U-turn, the bearing before agrees with the way in, and its own with the way on.
            if opposes(out, last.extra.bearing)
                || self.step_after(0)?.is_some_and(|on| opposes(&on, bearing))
            {
                return Ok(Some(Verdict::Bearing));
            }
        }
        Ok(None)
    }

    /// Whether a run of poor accuracies is one code for "unknown", or far worse than the fixes are.
    pub fn belies_accuracy(&self) -> Told<bool> {
        let claimed = self.waiting[0].fix.extra.accuracy;
        let (mut is_code, mut steady, mut moving, mut seen) = (true, 0, 0, 0);
        for number in 0..VAGUE_FIXES {
            let Some((from, to)) = self.step_after(number)?.zip(self.step_after(number + 1)?)
            else {
                break;
            };
            let accuracy = self.ahead(number + 2)?.map_or(claimed, |fix| fix.extra.accuracy);
            if accuracy <= self.sieve.max_accuracy {
                return Ok(false);
            }
            let share = from.seconds / (from.seconds + to.seconds);
            let astray = (from.offset - (from.offset + to.offset) * share).length();
            is_code &= accuracy == claimed;
            // A phone that knows only its cell tower repeats that tower's position.
            let moves = from.metres > 0.0 && to.metres > 0.0;
            steady += usize::from(moves && astray < 0.1 * accuracy);
            moving += usize::from(moves);
            seen += 1;
        }
        Ok(seen >= 2 && 2 * if is_code { moving } else { steady } > seen)
    }
}

/// Whether a track has moved between two fixes at which its receiver says that it stands. That is
/// believed only of a lone fix at one end of a standstill.
fn is_denied(step: &Step, ends: [Witness; 2]) -> bool {
    ends.iter().all(|fix| (0.0..=STANDING).contains(&fix.extra.speed))
        && step.metres > 2.0 * DRIFT_METRES
        && step.seconds <= DENIED_SECONDS
}

/// Whether a step is far beyond a track that goes at `speed`. Traffic can be fast for a moment, but
/// seldom all the way from a stand over kilometres.
fn is_leap(step: &Step, speed: f64) -> bool {
    let is_long = step.metres > 2000.0 && step.seconds <= 600.0;
    step.speed() > if is_long { 0.4 * TRAFFIC } else { TRAFFIC } + 4.0 * speed
}
