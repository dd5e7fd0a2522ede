//! Libraries as they are published. rapier is tested with `examples/game`, which builds it anyway.

use rayon::prelude::*;
use specs::prelude::*;

use crate::trace::items;
use crate::{from_everywhere, with_workers};

#[test]
fn image_fills_and_reads_pixels() {
    with_workers(1..=3, |jobs| {
        from_everywhere(jobs, || {
            let shade = |x: u32, y: u32| image::Luma([(x ^ y) as u8]);
            let picture = image::GrayImage::from_par_fn(256, 64, shade);
            assert_eq!(picture, image::GrayImage::from_fn(256, 64, shade));
            let sum: u32 = picture.par_pixels().map(|pixel| u32::from(pixel[0])).sum();
            assert_eq!(sum, 64 * (255 * 256 / 2));
        });
    });
}

struct Count<const KIND: u8>(u32);

impl<const KIND: u8> Component for Count<KIND> {
    type Storage = VecStorage<Self>;
}

struct Tick<const KIND: u8>;

impl<'a, const KIND: u8> System<'a> for Tick<KIND> {
    type SystemData = WriteStorage<'a, Count<KIND>>;

    fn run(&mut self, mut counts: Self::SystemData) {
        (&mut counts).par_join().for_each(|count| count.0 += 1);
    }
}

#[test]
fn specs_dispatches_in_its_own_pool() {
    with_workers(1..=3, |jobs| {
        from_everywhere(jobs, || {
            let mut world = World::new();
            let systems = DispatcherBuilder::new().with(Tick::<0>, "a", &[]);
            let mut dispatcher = systems.with(Tick::<1>, "b", &[]).build();
            dispatcher.setup(&mut world);
            for _ in 0..2000 {
                world
                    .create_entity()
                    .with(Count::<0>(0))
                    .with(Count::<1>(5))
                    .build();
            }
            (0..10).for_each(|_| dispatcher.dispatch(&world));
            assert!(
                world
                    .read_storage::<Count<0>>()
                    .join()
                    .all(|count| count.0 == 10)
            );
            assert!(
                world
                    .read_storage::<Count<1>>()
                    .join()
                    .all(|count| count.0 == 15)
            );
        });
        assert!(
            items(jobs)
                .iter()
                .any(|(site, _)| site.name.starts_with("shred::"))
        );
    });
}
