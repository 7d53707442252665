//! The pipeline alone: the time for a frame, with PFC and ECN at work.

mod workload;

use criterion::{BenchmarkId, Criterion, Throughput, criterion_group, criterion_main};
use workload::{Traffic, Workload};

fn forward(criterion: &mut Criterion) {
    let mut group = criterion.benchmark_group("ports");
    for (traffic, ports) in [Traffic::Plain, Traffic::Mixed]
        .into_iter()
        .flat_map(|traffic| [(traffic, 2), (traffic, 32)])
    {
        let mut workload = Workload::new(traffic, ports);
        group.throughput(Throughput::Elements(workload.frames_in_a_round()));
        group.bench_function(BenchmarkId::new(format!("{traffic:?}"), ports), |bencher| {
            bencher.iter(|| workload.round())
        });
        assert_eq!(workload.snapshot().drops().total(), 0);
    }
}

criterion_group!(benches, forward);
criterion_main!(benches);
