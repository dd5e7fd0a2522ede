//! rayon's work is in the engine's trace, under the user's names.

use std::collections::HashMap;
use std::sync::Barrier;
use std::time::Duration;

use framewise::Spawner;
use framewise_trace::format::{Event, Item, Site, Source};
use rayon::prelude::*;

use crate::with_workers;

pub fn items(jobs: &Spawner) -> Vec<(Site, Item)> {
    let (mut sites, mut items) = (HashMap::new(), Vec::new());
    for event in jobs.recorder().snapshot(Duration::MAX) {
        match event {
            Event::Site(site) => _ = sites.insert(site.id, site),
            Event::Item(item) => items.push(item),
            _ => {}
        }
    }
    let named = |item: Item| (sites[&item.site].clone(), item);
    items.into_iter().map(named).collect()
}

fn steer() {
    let both = Barrier::new(2);
    [1, 2].par_iter().for_each(|_| _ = both.wait());
}

#[test]
fn both_halves_of_an_iterator_have_the_name_of_the_users_function() {
    with_workers([1], |jobs| {
        drop(jobs.begin_frame());
        let frame = jobs.begin_frame();
        steer();
        drop(frame);
        let items = items(jobs);
        assert_eq!(items.len(), 2, "{items:?}");
        for (site, item) in &items {
            assert_eq!(site.name, "promises::trace::steer");
            assert_eq!(item.frame.map(|frame| frame.0), Some(1));
        }
        assert_ne!(items[0].1.thread, items[1].1.thread);
        assert!(
            items
                .iter()
                .any(|(_, item)| matches!(item.source, Source::Stolen(_)))
        );
    });
}

#[test]
fn a_direct_call_has_its_line_too() {
    with_workers([0], |jobs| {
        let line = (rayon::join(|| (), || ()), line!()).1;
        let [(site, _)] = &items(jobs)[..] else {
            panic!("{:?}", items(jobs));
        };
        assert_eq!((&*site.file, site.line), (file!(), line));
    });
}

#[test]
fn work_with_no_closure_has_the_name_of_its_job() {
    with_workers([2], |jobs| {
        let sort = || (0..100_000).rev().collect::<Vec<u32>>().par_sort();
        jobs.complete(jobs.job("sort sprites").spawn(sort)).unwrap();
        let items = items(jobs);
        assert!(items.len() > 1);
        assert!(
            items.iter().all(|(site, _)| site.name == "sort sprites"),
            "{items:?}"
        );
    });
}
