//! Keeps a tenant's call records to its limit, so that one caller's flood displaces no other's.

use super::{deletion::CALL_RECORDS, error::Result, handles::Store};

/// A source is trimmed ahead of the others only while it has over this part of the room.
const PROTECTED_PARTS: i64 = 10;

impl Store {
    /// Deletes the oldest records of the largest sources, and then the oldest of all.
    pub async fn trim_call_records(&self, tenant_id: i64, limit: i64) -> Result<()> {
        let of_tenant = format!("tenant_id = {tenant_id}");
        let protected = limit / PROTECTED_PARTS;
        let counting = format!("SELECT count(*) FROM call_records WHERE {of_tenant}");
        let grouping = format!(
            "SELECT source, count(*) FROM call_records WHERE {of_tenant}
             GROUP BY source HAVING count(*) > {protected} ORDER BY count(*) DESC LIMIT 100"
        );
        let reading = self.records.read(async move |tx| {
            let excess = tx.value::<i64>(&counting, &[]).await? - limit;
            if excess <= 0 {
                return Ok(None);
            }
            let largest: Vec<(i64, i64)> = tx.all(&grouping, &[]).await?;
            Ok(Some((excess, largest)))
        });
        let Some((excess, largest)) = reading.await? else {
            return Ok(());
        };
        let counts: Vec<_> = largest.iter().map(|(_, count)| *count).collect();
        let level = level_that_frees(excess, &counts).max(protected);
        for (source, _) in largest.into_iter().filter(|(_, count)| *count > level) {
            self.keep_newest(format!("{of_tenant} AND source = {source}"), level)
                .await?;
        }
        self.keep_newest(of_tenant, limit).await
    }

    /// It goes by an id and not by a number of rows, so two nodes at once delete no more than one.
    async fn keep_newest(&self, condition: String, count: i64) -> Result<()> {
        let sql = format!(
            "SELECT id FROM call_records WHERE {condition} ORDER BY id DESC LIMIT 1 OFFSET {count}"
        );
        let finding = self
            .records
            .read(async move |tx| tx.column::<String>(&sql, &[]).await);
        let Some(last) = finding.await?.pop() else {
            return Ok(());
        };
        let older = format!("{condition} AND id <= $1");
        while CALL_RECORDS
            .delete_some(&self.records, older.clone(), last.clone())
            .await?
        {}
        Ok(())
    }
}

/// The highest level to which cutting all counts takes `excess` away. The largest count is first.
fn level_that_frees(excess: i64, counts: &[i64]) -> i64 {
    let mut sum = 0;
    for (index, count) in counts.iter().enumerate() {
        sum += count;
        let level = (sum - excess) / (index as i64 + 1);
        if counts.get(index + 1).is_none_or(|next| level >= *next) {
            return level;
        }
    }
    0
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_largest_are_cut_to_one_level() {
        assert_eq!(level_that_frees(100, &[900, 200]), 800);
        assert_eq!(level_that_frees(800, &[900, 200]), 150);
        assert_eq!(level_that_frees(30, &[50, 50, 50]), 40);
        assert_eq!(level_that_frees(5, &[]), 0);
    }
}
