//! These run on paused time, since the rules remember refusals for a while.

use std::{sync::Arc, time::Duration};

use futures_util::FutureExt;

use super::*;
use crate::telemetry::Metrics;

const LONG: Duration = Duration::from_secs(3600);

struct Held {
    revocation: Arc<Revocation>,
    _holding: Holding,
}

fn budget(capacity: usize) -> Arc<Budget> {
    Budgets::new(&Metrics::default()).add("things", capacity)
}

fn share(budget: &Arc<Budget>, id: i64) -> Arc<Share> {
    budget.share(&Party::new(id, id.to_string()))
}

/// The test must be on paused time.
pub async fn steady_party(id: i64) -> Arc<Party> {
    let party = Party::new(id, "");
    while party.standing() != Standing::Steady {
        party.note_success();
        tokio::time::advance(Duration::from_secs(1)).await;
    }
    party
}

fn take(share: &Arc<Share>, amount: usize) -> Option<Held> {
    let revocation = Arc::<Revocation>::default();
    Some(Held {
        _holding: share.try_take(amount).ok()?.revocable(&revocation),
        revocation,
    })
}

fn take_all(share: &Arc<Share>) -> Vec<Held> {
    std::iter::from_fn(|| take(share, 1)).collect()
}

fn revoked(held: &[Held]) -> Vec<usize> {
    let is_revoked = |index: &usize| held[*index].revocation.is_revoked();
    (0..held.len()).filter(is_revoked).collect()
}

#[tokio::test(start_paused = true)]
async fn one_party_alone_leaves_the_reserve() {
    let budget = budget(800);
    let greedy = take_all(&share(&budget, 1));
    assert_eq!(greedy.len(), 700);
    let _modest = take(&share(&budget, 2), 20).unwrap();
    assert_eq!(revoked(&greedy), [0; 0]);
    assert_eq!(Budget::capacity_for(700), 800);
}

#[tokio::test(start_paused = true)]
async fn a_smaller_party_is_served_at_the_expense_of_the_largest_ones_oldest_holdings() {
    let budget = budget(800);
    let middling = take(&share(&budget, 1), 100).unwrap();
    let greedy = take_all(&share(&budget, 2));
    let _newcomer = take(&share(&budget, 3), 60).unwrap();
    assert_eq!(revoked(&greedy), Vec::from_iter(0..60));
    assert!(!middling.revocation.is_revoked());
}

#[tokio::test(start_paused = true)]
async fn a_party_that_presses_for_more_gets_less_than_one_that_has_not_been_refused() {
    let budget = budget(800);
    let _held = [1, 2, 3, 4, 5, 6, 7].map(|id| take(&share(&budget, id), 100).unwrap());
    let pressing = share(&budget, 8);
    assert!(take(&pressing, 200).is_none());
    assert!(take(&pressing, 80).is_none());
    assert!(take(&share(&budget, 9), 80).is_some());
}

#[tokio::test(start_paused = true)]
async fn among_very_many_who_press_a_quiet_party_gets_several_times_an_equal_part() {
    let budget = budget(12_800);
    budget.give_allowances();
    let pressing: Vec<_> = (1..=128).map(|id| share(&budget, id)).collect();
    let mut held = Vec::new();
    let mut press = || {
        for share in pressing.iter().cycle().take(20 * pressing.len()) {
            held.retain(|held: &Held| !held.revocation.is_revoked());
            held.extend(take(share, 10));
        }
    };
    press();
    let quiet = share(&budget, 0);
    assert!(take(&quiet, 6000).is_none(), "one refusal is forgiven");
    let own = take(&quiet, 600).expect("it is served");
    press();
    assert!(!own.revocation.is_revoked());
}

#[tokio::test(start_paused = true)]
async fn a_steady_party_keeps_its_allowance_in_a_surge_of_many_smaller_ones() {
    let budget = budget(12_800);
    budget.give_allowances();
    let steady = budget.share(&steady_party(0).await);
    let own = take(&steady, 700).unwrap();
    let surge = (1..=60).filter_map(|id| take(&share(&budget, id), 400 - id as usize * 4));
    let surge: Vec<_> = surge.collect();
    assert_ne!(revoked(&surge), [0; 0]);
    assert!(!own.revocation.is_revoked());
}

#[tokio::test(start_paused = true)]
async fn small_holders_do_not_pay_for_what_cannot_be_revoked() {
    let budget = budget(2560);
    let small = take(&share(&budget, 1), 10).unwrap();
    share(&budget, 2).empty().displace(5000);
    assert!(!small.revocation.is_revoked());
}

#[tokio::test(start_paused = true)]
async fn weight_counts() {
    let budget = budget(800);
    let heavy = share(&budget, 1);
    heavy.party.set_weight(100);
    let kept = take_all(&heavy);
    assert!(take(&share(&budget, 2), 60).is_none());
    assert_eq!(revoked(&kept), [0; 0]);
}

#[tokio::test(start_paused = true)]
async fn shedding_takes_the_largest_holding_of_the_largest_holder() {
    let budget = budget(800);
    let large = share(&budget, 1);
    let held = [50, 300, 50].map(|amount| take(&large, amount).unwrap());
    let other = take(&share(&budget, 2), 200).unwrap();
    budget.set_capacity(400);
    budget.shed();
    budget.shed();
    assert_eq!(revoked(&held), [1]);
    assert!(!other.revocation.is_revoked());
}

#[tokio::test(start_paused = true)]
async fn however_many_take_all_that_they_can_a_quiet_party_is_never_refused() {
    for seed in 0..20 {
        let mut random = fastrand::Rng::with_seed(seed);
        let budget = budget(4096);
        if seed % 2 == 0 {
            budget.give_allowances();
        }
        let shares: Vec<_> = (1..random.i64(2..200))
            .map(|id| share(&budget, id))
            .collect();
        let quiet = share(&budget, 0);
        let mut held = Vec::new();
        for _ in 0..2000 {
            let greedy = random.choice(&shares).unwrap();
            held.extend(take(greedy, random.usize(1..40)));
            let own = take(&quiet, 4).expect("it is served");
            held.retain(|held| !held.revocation.is_revoked() && random.u16(..) > 20);
            assert!(!own.revocation.is_revoked());
            assert!(budget.used() <= budget.capacity(), "seed {seed}");
        }
        drop(held);
        assert_eq!(budget.used(), 0);
        assert!(budget.holders().is_empty());
    }
}

#[tokio::test(start_paused = true)]
async fn the_waiter_that_holds_least_goes_first() {
    let budget = budget(3);
    let [busy, idle] = [1, 2].map(|id| share(&budget, id));
    let mut held: Vec<_> = (0..3).map(|_| busy.try_take(1).unwrap()).collect();
    let mut earlier = Box::pin(busy.take(1, LONG));
    let mut later = Box::pin(idle.take(1, LONG));
    assert!((&mut earlier).now_or_never().is_none());
    assert!((&mut later).now_or_never().is_none());
    held.pop();
    assert!((&mut earlier).now_or_never().is_none());
    let served = later.await.unwrap();
    drop(served);
    earlier.await.unwrap();
}

#[tokio::test(start_paused = true)]
async fn a_waiter_at_its_own_limit_holds_up_nobody_and_is_refused_at_its_deadline() {
    let budget = budget(100);
    let limited = budget.share_up_to(&Party::new(1, "limited"), 1);
    let _held = limited.try_take(1).unwrap();
    let mut waiting = Box::pin(limited.take(1, Duration::from_millis(20)));
    assert!((&mut waiting).now_or_never().is_none());
    let other = share(&budget, 2);
    assert!(other.take(10, LONG).now_or_never().unwrap().is_ok());
    assert_eq!(waiting.await.err(), Some(Denied("things")));
}

/// Holds what its parties keep spare.
#[derive(Default)]
struct Spares {
    held: parking_lot::Mutex<Vec<(i64, Held)>>,
}

impl Spare for Spares {
    fn drop_one(&self, of: SpareOf) -> bool {
        let mut held = self.held.lock();
        let position = held.iter().position(|(owner, _)| match of {
            SpareOf::Unused => false,
            SpareOf::Party(id) => id == *owner,
            SpareOf::Anyone => true,
        });
        position.map(|position| held.remove(position)).is_some()
    }
}

#[tokio::test(start_paused = true)]
async fn among_very_many_small_holders_the_oldest_spare_goes_but_a_large_holders_goes_first() {
    for large in [0, 100] {
        let budget = budget(800);
        let spares = Arc::<Spares>::default();
        budget.set_spare(spares.clone());
        let keep = |share: &Arc<Share>| {
            let held = take(share, 1).unwrap();
            spares.held.lock().push((share.party.id, held));
        };
        (1..=700 - large).for_each(|id| keep(&share(&budget, id)));
        let hoarder = share(&budget, 0);
        (0..large).for_each(|_| keep(&hoarder));
        (1000..1150).for_each(|id| keep(&share(&budget, id)));

        let held = spares.held.lock();
        assert!(held.iter().all(|(_, one)| !one.revocation.is_revoked()));
        if large == 0 {
            assert_eq!((held[0].0, budget.used()), (151, 700));
        } else {
            assert_eq!(held[0].0, 1);
            assert!(hoarder.used() <= 50, "{}", hoarder.used());
        }
    }
}
