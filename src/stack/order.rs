//! Which releases come before which.

use std::collections::{BTreeSet, VecDeque};

/// An order among some numbered items. It never has a cycle.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Order {
    /// For each item, all that come before it, directly or through others.
    before: Vec<BTreeSet<usize>>,
}

impl Order {
    /// `needs` has the items that each needs directly. The error is a cycle, with its first item repeated at its end.
    pub fn new(needs: &[Vec<usize>]) -> Result<Self, Vec<usize>> {
        let mut needed_by = vec![Vec::new(); needs.len()];
        for (item, needed) in needs.iter().enumerate() {
            needed.iter().for_each(|need| needed_by[*need].push(item));
        }
        let mut unmet: Vec<_> = needs.iter().map(Vec::len).collect();
        let mut due: VecDeque<_> = (0..needs.len()).filter(|item| unmet[*item] == 0).collect();
        let mut before = vec![BTreeSet::new(); needs.len()];
        while let Some(item) = due.pop_front() {
            before[item] = needs[item].iter().flat_map(|need| before[*need].iter().chain([need])).copied().collect();
            for later in &needed_by[item] {
                unmet[*later] -= 1;
                due.extend((unmet[*later] == 0).then_some(*later));
            }
        }
        // Whatever is left needs something else that is left, so a walk through those must come round.
        let mut walk = Vec::new();
        let mut next = unmet.iter().position(|unmet| *unmet > 0);
        while let Some(item) = next {
            let seen = walk.iter().position(|earlier| *earlier == item);
            walk.push(item);
            if let Some(start) = seen {
                return Err(walk.split_off(start));
            }
            next = needs[item].iter().copied().find(|need| unmet[*need] > 0);
        }
        Ok(Self { before })
    }

    /// With no order among the items.
    pub fn none(items: usize) -> Self {
        Self { before: vec![BTreeSet::new(); items] }
    }

    pub fn before(&self, item: usize) -> impl Iterator<Item = usize> {
        self.before[item].iter().copied()
    }

    pub fn is_before(&self, first: usize, then: usize) -> bool {
        self.before[then].contains(&first)
    }

    /// Puts `first` before `then`, unless the order has them the other way round.
    pub fn add(&mut self, first: usize, then: usize) {
        if first == then || self.is_before(then, first) || self.is_before(first, then) {
            return;
        }
        let earlier: Vec<_> = self.before(first).chain([first]).collect();
        for (item, before) in self.before.iter_mut().enumerate() {
            if item == then || before.contains(&then) {
                before.extend(&earlier);
            }
        }
    }

    /// The order among `items` alone, numbered by their places there. `None` stands for an item that is in no order.
    #[must_use]
    pub fn among(&self, items: &[Option<usize>]) -> Self {
        let before = |then: &Option<usize>| {
            let is_first = |first: &Option<usize>| first.zip(*then).is_some_and(|(a, b)| self.is_before(a, b));
            items.iter().enumerate().filter(|(_, first)| is_first(first)).map(|(place, _)| place).collect()
        };
        Self { before: items.iter().map(before).collect() }
    }

    #[must_use]
    pub fn reversed(&self) -> Self {
        let mut reversed = Self::none(self.before.len());
        for (then, before) in self.before.iter().enumerate() {
            before.iter().for_each(|first| _ = reversed.before[*first].insert(then));
        }
        reversed
    }

    /// Each item is in the first group that comes after all that it follows.
    pub fn stages(&self) -> Vec<Vec<usize>> {
        let mut items = Vec::from_iter(0..self.before.len());
        // An item has more before it than any of those has.
        items.sort_by_key(|item| self.before[*item].len());
        let mut depths = vec![0; items.len()];
        for item in items {
            depths[item] = self.before(item).map(|first| depths[first] + 1).max().unwrap_or(0);
        }
        let mut stages = vec![Vec::new(); depths.iter().max().map_or(0, |deepest| deepest + 1)];
        depths.into_iter().enumerate().for_each(|(item, depth)| stages[depth].push(item));
        stages
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn graphs() -> impl Strategy<Value = Vec<Vec<usize>>> {
        (1..9_usize).prop_flat_map(|items| prop::collection::vec(prop::collection::vec(0..items, 0..2), items))
    }

    proptest! {
        #[test]
        fn needs_give_stages_that_respect_them_or_else_a_real_cycle(needs in graphs()) {
            match Order::new(&needs) {
                Ok(order) => {
                    let stages = order.stages();
                    let stage = |item| stages.iter().position(|stage| stage.contains(&item)).unwrap();
                    for (item, needed) in needs.iter().enumerate() {
                        prop_assert!(needed.iter().all(|need| stage(*need) < stage(item)));
                    }
                    prop_assert_eq!(order.reversed().reversed(), order);
                }
                Err(cycle) => {
                    prop_assert!(cycle.len() > 1 && cycle.first() == cycle.last());
                    prop_assert!(cycle.windows(2).all(|pair| needs[pair[0]].contains(&pair[1])));
                }
            }
        }

        #[test]
        fn adding_one_need_at_a_time_gives_the_same_order_and_never_a_cycle(needs in graphs()) {
            let mut order = Order::none(needs.len());
            for (item, needed) in needs.iter().enumerate() {
                needed.iter().for_each(|need| order.add(*need, item));
            }
            prop_assert!((0..needs.len()).all(|item| !order.is_before(item, item)));
            prop_assert!(Order::new(&needs).map_or(true, |whole| whole == order));
        }
    }

    #[test]
    fn the_order_holds_through_an_item_that_is_left_out() {
        let order = Order::new(&[vec![], vec![0], vec![1]]).unwrap().among(&[Some(2), None, Some(0)]);
        assert_eq!(order.stages(), [vec![1, 2], vec![0]]);
    }
}
