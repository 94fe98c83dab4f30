//! Gives a stream's tracks the numbers by which a sweep knows them.

use arrow_array::ArrayRef;
use arrow_buffer::ScalarBuffer;
use serde::{Deserialize, Serialize};

use crate::columns::{Key, RowStore, as_one, gather, read_ids};
use crate::error::Result;
use crate::track::Time;

/// Sorts as the id does.
type SortKey = (Vec<u8>, Key);

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Members {
    /// By number.
    members: Vec<Option<Member>>,
    free_numbers: Vec<u32>,
    by_handle: foldhash::HashMap<u64, u32>,
    /// A track that the fleet forgot can return with a new handle, while the sweep still knows it.
    by_key: foldhash::HashMap<SortKey, u32>,
    /// Handles that the fleet has let go of.
    pub retired: Vec<u64>,
}

#[derive(Clone, Serialize, Deserialize)]
struct Member {
    key: SortKey,
    handle: u64,
    newest: Time,
}

impl Members {
    /// One more than the highest number.
    pub fn span(&self) -> usize {
        self.members.len()
    }

    pub fn is_sound(&self) -> bool {
        let mut numbers =
            self.by_handle.values().chain(self.by_key.values()).chain(&self.free_numbers);
        numbers.all(|&number| (number as usize) < self.span())
    }

    /// The number for each handle of a track in `ids`, given with the time of one of its fixes.
    pub fn number(&mut self, heard: &[(u64, Time)], ids: &RowStore) -> Result<Vec<u32>> {
        let handles = heard.iter().map(|&(handle, _)| handle);
        let mut new = Vec::from_iter(handles.filter(|handle| !self.by_handle.contains_key(handle)));
        new.sort_unstable();
        new.dedup();
        let (keys, _) = read_ids(ids.take(new.iter().copied())?.columns())?;
        for (index, &handle) in new.iter().enumerate() {
            self.admit((keys.bytes(index).to_vec(), keys.key(index)), handle);
        }
        let numbers = heard.iter().map(|(handle, time)| {
            let number = self.by_handle[handle];
            let member = self.members[number as usize].iter_mut();
            member.for_each(|member| member.newest = member.newest.max(*time));
            number
        });
        Ok(numbers.collect())
    }

    fn admit(&mut self, key: SortKey, handle: u64) {
        let number = *self.by_key.entry(key.clone()).or_insert_with(|| {
            self.free_numbers.pop().unwrap_or_else(|| {
                self.members.push(None);
                self.members.len() as u32 - 1
            })
        });
        self.members[number as usize] = Some(Member { key, handle, newest: Time::MIN });
        self.by_handle.insert(handle, number);
    }

    pub fn sort(&self, numbers: &mut [u32]) {
        let key = |number: u32| self.members[number as usize].as_ref().map(|own| &own.key);
        // To compare no bytes at all takes some processors a hundred cycles.
        numbers.sort_by_key(|&own| {
            key(own).map(|(bytes, key)| ((!bytes.is_empty()).then_some(bytes), key))
        });
    }

    pub fn name(&self, numbers: &ScalarBuffer<u32>, ids: &RowStore) -> Result<ArrayRef> {
        let handle = |number: u32| Some(self.members.get(number as usize)?.as_ref()?.handle);
        let named = |numbers: &mut dyn Iterator<Item = u32>| {
            let taken = ids.take(numbers.filter_map(handle));
            taken.map(|taken| as_one(taken.columns().to_vec(), taken.num_rows()))
        };
        match numbers.first() {
            // It is quicker to find each id once. A free number borrows another's.
            Some(&any) if numbers.len() > 2 * self.span() => {
                let all = (0..self.span() as u32).map(|own| handle(own).map_or(any, |_| own));
                gather(&named(&mut all.into_iter())?, numbers)
            }
            _ => named(&mut numbers.iter().copied()),
        }
    }

    /// Drops the retired tracks that have no fix after `complete`, if `try_free` allows. Returns
    /// the handles that nothing needs any more.
    pub fn release(&mut self, complete: Time, mut try_free: impl FnMut(u32) -> bool) -> Vec<u64> {
        let released = self.retired.extract_if(.., |handle| {
            let Some(&number) = self.by_handle.get(handle) else { return true };
            let place = &mut self.members[number as usize];
            if let Some(member) = place.as_ref().filter(|member| member.handle == *handle) {
                if member.newest > complete || !try_free(number) {
                    return false;
                }
                self.by_key.remove(&member.key);
                self.free_numbers.push(number);
                *place = None;
            }
            self.by_handle.remove(handle);
            true
        });
        released.collect()
    }
}
