//! Users' connections after `berth migrate`.

use super::*;
use crate::cli::migrate::migrate;

#[tokio::test]
async fn a_user_stays_connected_after_the_move_to_postgres() {
    let Some(postgres) = Postgres::any().await else {
        return;
    };
    let (company, mut before) = hosting(Setup::sqlite()).await;
    let caller = company.connected(&before, "owner").await;
    before.kill().await;
    migrate(&before.setup, &postgres.url).await.ok();
    let setup = company.trusted(Setup::postgres(&postgres.url));
    let after = setup.start().await;
    let fetched = company.fetch(&caller.at(&after)).await.text();
    assert_eq!(user_in(&fetched), "owner");
}
