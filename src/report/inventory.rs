//! `accelc inventory`: the chips of each cluster, by model.

use serde::Serialize;

use super::{Report, or_dash, table};
use crate::base::choice::Named;
use crate::base::text::Text;
use crate::catalog::inventory::{Site, Stock};

#[derive(Serialize)]
#[serde(transparent)]
pub struct Inventory(Vec<StockRow>);

#[derive(Serialize)]
struct StockRow {
    cluster: Text,
    region: Option<Text>,
    scheduler: &'static str,
    #[serde(flatten)]
    stock: Stock,
}

impl Inventory {
    pub fn of(sites: &[Site]) -> Self {
        let rows = sites.iter().flat_map(|Site { cluster, stock }| {
            let scheduler = cluster.scheduler.name();
            stock.iter().map(move |stock| StockRow {
                cluster: cluster.name.clone(),
                region: cluster.region.clone(),
                scheduler,
                stock: stock.clone(),
            })
        });
        Self(rows.collect())
    }
}

impl Report for Inventory {
    fn to_text(&self) -> String {
        let row = |StockRow { cluster, region, stock, .. }: &StockRow| {
            let model = if stock.known { stock.model.clone() } else { format!("{}, unknown", stock.model) };
            let [total, in_use, unhealthy, cordoned, free] =
                [stock.total, stock.in_use, stock.unhealthy, stock.cordoned, stock.free].map(|count| count.to_string());
            [
                cluster.to_string(),
                or_dash(region.as_ref()),
                model,
                or_dash(stock.nodes),
                total,
                in_use,
                unhealthy,
                cordoned,
                free,
            ]
        };
        table(
            ["CLUSTER", "REGION", "MODEL", "NODES", "CHIPS", "IN USE", "UNHEALTHY", "CORDONED", "FREE"],
            self.0.iter().map(row),
        )
    }
}
