//! The rows of a join. They stay where the threads left them, until they are put into columns.

use serde::{Deserialize, Serialize};

use super::tally::Part;
use crate::parallel;
use crate::track::Time;

/// One query's matches at one tick, or only how many there are.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct Listing {
    pub query: u32,
    pub count: u32,
    part: u32,
    first: u32,
}

/// What some queries found at a tick.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Sheet {
    pub time: Time,
    pub shed: f64,
    /// 1 for pairs that appear, and -1 for those that go.
    pub change: i8,
    /// In the order of the queries' ids.
    pub listings: Vec<Listing>,
    parts: Vec<Part>,
}

impl Sheet {
    /// With a listing for each of the `queries`. Objects are still known by their places.
    pub fn new(time: Time, shed: f64, mut parts: Vec<Part>, queries: &[u32]) -> Self {
        let mut listings =
            Vec::from_iter(queries.iter().map(|&query| Listing { query, ..Listing::default() }));
        for (own, part) in parts.iter_mut().zip(0..) {
            let mut first = 0u32;
            for (place, count) in std::mem::take(&mut own.queries) {
                listings[place as usize] =
                    Listing { query: queries[place as usize], count, part, first };
                first = first.wrapping_add(count);
            }
        }
        Self { time, shed, change: 1, listings, parts }
    }

    /// Turns objects' places into their `numbers`, and drops the queries that found nothing.
    pub fn settle(&mut self, numbers: &[u32]) {
        parallel::tasks(&mut self.parts, |part| {
            part.objects.iter_mut().for_each(|object| *object = numbers[*object as usize]);
        });
        self.listings.retain(|listing| listing.count > 0);
        self.listings.shrink_to_fit();
    }

    pub fn matches(&self, listing: &Listing) -> (&[u32], &[f64]) {
        let range = listing.first as usize..(listing.first + listing.count) as usize;
        match self.parts.get(listing.part as usize).filter(|_| listing.count > 0) {
            Some(part) => (&part.objects[range.clone()], &part.metres[range]),
            None => (&[], &[]),
        }
    }

    /// Its pairs that `other` lacks, dated as `at` is.
    pub fn without(&self, other: &Sheet, at: &Sheet, change: i8) -> Sheet {
        let others =
            foldhash::HashMap::from_iter(other.listings.iter().map(|own| (own.query, own)));
        let (mut part, mut listings, mut known) = (Part::default(), Vec::new(), Vec::new());
        for listing in &self.listings {
            let (first, (objects, metres)) = (part.objects.len() as u32, self.matches(listing));
            known.clear();
            known.extend(others.get(&listing.query).map_or(&[][..], |own| other.matches(own).0));
            known.sort_unstable();
            for (&object, &metres) in objects.iter().zip(metres) {
                if known.binary_search(&object).is_err() {
                    part.objects.push(object);
                    part.metres.push(metres);
                }
            }
            let count = part.objects.len() as u32 - first;
            listings.extend((count > 0).then_some(Listing {
                query: listing.query,
                count,
                part: 0,
                first,
            }));
        }
        Sheet { time: at.time, shed: at.shed, change, listings, parts: vec![part] }
    }
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Sheets {
    sheets: Vec<Sheet>,
    rows: usize,
}

impl Sheets {
    /// Each listing makes as many rows as `rows_of` says.
    pub fn add(&mut self, sheet: Sheet, rows_of: fn(&Listing) -> usize) {
        self.rows += sheet.listings.iter().map(rows_of).sum::<usize>();
        self.sheets.extend(Some(sheet).filter(|sheet| !sheet.listings.is_empty()));
    }

    /// In rows. A sheet itself takes the memory of a few.
    pub fn weight(&self) -> usize {
        self.rows + 6 * self.sheets.len()
    }

    /// A column, of which `fill` writes each listing's rows.
    pub fn column<T: Copy + Default + Send>(
        &self,
        rows_of: fn(&Listing) -> usize,
        fill: impl Fn(&Sheet, &Listing, &mut [T]) + Sync,
    ) -> Vec<T> {
        let mut column = vec![T::default(); self.rows];
        let (mut rest, mut tasks) = (&mut column[..], Vec::new());
        for sheet in &self.sheets {
            for listings in sheet.listings.chunks(1024) {
                let rows = rest.split_off_mut(..listings.iter().map(rows_of).sum::<usize>());
                tasks.extend(rows.map(|rows| (sheet, listings, rows)));
            }
        }
        parallel::tasks(tasks, |(sheet, listings, mut rows)| {
            for listing in listings {
                rows.split_off_mut(..rows_of(listing))
                    .into_iter()
                    .for_each(|own| fill(sheet, listing, own));
            }
        });
        column
    }
}
