//! The usage of a period, as JSON or CSV.

use axum::{
    Json,
    response::{IntoResponse, Response},
};
use chrono::{NaiveDate, NaiveTime};
use http::header;
use serde::{Deserialize, Serialize, de::IntoDeserializer};
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::routes;

use super::{
    ApiError, Result, Routes,
    authority::{Operator, TenantScope},
    input::QueryParams,
};
use crate::{
    accounting::Span,
    clock::{DAY_MS, format_time, now_ms},
    store::{Counts, Dimension, UsageQuery, UsageRow},
};

const MAX_ROWS: usize = 100_000;
/// About what a row takes while it is read and written out.
const ROW_BYTES: usize = 512;
pub const FIGURES: [&str; 6] = [
    "calls",
    "errors",
    "refused",
    "cpu_seconds",
    "bytes_in",
    "bytes_out",
];

pub fn routes() -> Routes {
    Routes::new()
        .routes(routes!(report_tenant_usage))
        .routes(routes!(report_usage))
}

#[derive(Clone, Copy, PartialEq, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
enum Format {
    Json,
    Csv,
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
#[serde(deny_unknown_fields)]
struct ReportOptions {
    /// The first day, in UTC. By default the first of the last day's month.
    #[param(format = Date)]
    from: Option<String>,
    /// The last day. By default today.
    #[param(format = Date)]
    to: Option<String>,
    /// Any of tenant, day, server, tool and principal, with commas. By default day.
    by: Option<String>,
    tenant: Option<String>,
    server: Option<String>,
    tool: Option<String>,
    /// An id or a name.
    principal: Option<String>,
    #[param(inline)]
    format: Option<Format>,
}

/// What the answer says beside its rows.
struct Layout {
    first_day: i64,
    last_day: i64,
    by: Vec<Dimension>,
    format: Format,
}

impl ReportOptions {
    fn read(self) -> Result<(UsageQuery, Layout)> {
        let last_day = read_day("to", self.to)?.unwrap_or(now_ms() / DAY_MS);
        let (month_starts_at, _) = Span::Month.around(last_day * DAY_MS);
        let first_day = read_day("from", self.from)?.unwrap_or(month_starts_at / DAY_MS);
        if first_day > last_day {
            return Err(ApiError::invalid("from is after to"));
        }
        let mut by = Vec::new();
        for name in self.by.as_deref().unwrap_or("day").split(',') {
            let dimension = Dimension::deserialize(name.trim().into_deserializer()).map_err(
                |error: serde::de::value::Error| ApiError::invalid(format!("by: {error}")),
            )?;
            if !by.contains(&dimension) {
                by.push(dimension);
            }
        }
        let query = UsageQuery {
            first_day,
            last_day,
            by: by.clone(),
            tenant: self.tenant,
            server: self.server,
            tool: self.tool,
            principal: self.principal,
            limit: MAX_ROWS + 1,
        };
        let format = self.format.unwrap_or(Format::Json);
        Ok((
            query,
            Layout {
                first_day,
                last_day,
                by,
                format,
            },
        ))
    }
}

fn read_day(name: &str, text: Option<String>) -> Result<Option<i64>> {
    let Some(text) = text else { return Ok(None) };
    let date = text.parse::<NaiveDate>().ok();
    let ms = date.map(|date| date.and_time(NaiveTime::MIN).and_utc().timestamp_millis());
    // Years of four digits, from 1970 on.
    match ms.filter(|ms| *ms >= 0 && text.len() <= "2027-01-31".len() && !text.starts_with('+')) {
        Some(ms) => Ok(Some(ms / DAY_MS)),
        None => Err(ApiError::invalid(format!(
            "{name}: {text:?} is not a date like 2027-01-31"
        ))),
    }
}

fn format_day(day: i64) -> String {
    let mut time = format_time(day * DAY_MS);
    time.truncate("2027-01-31".len());
    time
}

/// Add up a tenant's usage. Other nodes' latest five seconds may be missing.
#[utoipa::path(get, path = "/v1/tenants/{tenant}/usage/report", params(ReportOptions), responses((status = OK, content((Report = "application/json"), (String = "text/csv")))))]
async fn report_tenant_usage(
    scope: TenantScope,
    QueryParams(options): QueryParams<ReportOptions>,
) -> Result<Response> {
    let (mut query, layout) = options.read()?;
    query.tenant = Some(scope.tenant.name.clone());
    let accounting = &scope.admin().accounting;
    accounting.flush_usage(Some(scope.tenant.id)).await;
    let rows = within_bounds(scope.store().usage_report(query).await?)?;
    let _memory = scope
        .tenant
        .handle
        .memory()
        .try_take(ROW_BYTES * rows.len())?;
    layout.answer(rows)
}

/// Add up all tenants' usage, that of deleted ones too. For the operator only.
#[utoipa::path(get, path = "/v1/usage/report", params(ReportOptions), responses((status = OK, content((Report = "application/json"), (String = "text/csv")))))]
async fn report_usage(
    Operator(administrator): Operator,
    QueryParams(options): QueryParams<ReportOptions>,
) -> Result<Response> {
    let (query, layout) = options.read()?;
    let admin = &administrator.admin;
    admin.accounting.flush_usage(None).await;
    layout.answer(within_bounds(admin.store.usage_report(query).await?)?)
}

fn within_bounds(rows: Option<Vec<UsageRow>>) -> Result<Vec<UsageRow>> {
    rows.filter(|rows| rows.len() <= MAX_ROWS).ok_or_else(|| {
        ApiError::invalid(
            "the report is too large; ask for a shorter period, or break it down less",
        )
    })
}

#[derive(Serialize, ToSchema)]
struct Report {
    from: String,
    to: String,
    items: Vec<ReportItem>,
    total: Figures,
}

/// It has the members that `by` names.
#[derive(Serialize, ToSchema)]
struct ReportItem {
    #[serde(skip_serializing_if = "Option::is_none")]
    tenant: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    day: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    server: Option<String>,
    /// Empty for requests that named none that exists.
    #[serde(skip_serializing_if = "Option::is_none")]
    tool: Option<String>,
    /// Empty for strangers.
    #[serde(skip_serializing_if = "Option::is_none")]
    principal: Option<String>,
    /// Beside `principal`, where it is `null` if that has no name.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<String>)]
    principal_name: Option<Option<String>>,
    #[serde(flatten)]
    figures: Figures,
}

#[derive(Serialize, ToSchema)]
struct Figures {
    calls: i64,
    errors: i64,
    refused: i64,
    cpu_seconds: f64,
    bytes_in: i64,
    bytes_out: i64,
}

impl From<Counts> for Figures {
    fn from(counts: Counts) -> Self {
        Self {
            calls: counts.calls,
            errors: counts.errors,
            refused: counts.refused,
            cpu_seconds: counts.cpu_micros as f64 / 1e6,
            bytes_in: counts.bytes_in,
            bytes_out: counts.bytes_out,
        }
    }
}

impl Layout {
    fn answer(self, rows: Vec<UsageRow>) -> Result<Response> {
        if self.format == Format::Csv {
            let content_type = [(header::CONTENT_TYPE, "text/csv; charset=utf-8")];
            let text = self.csv(rows).expect("it writes to memory");
            return Ok((content_type, text).into_response());
        }
        let mut total = Counts::default();
        for row in &rows {
            total += row.counts;
        }
        let item = |row: UsageRow| ReportItem {
            tenant: row.tenant,
            day: row.day.map(format_day),
            server: row.server,
            tool: row.tool,
            principal_name: row.principal.is_some().then_some(row.principal_name),
            principal: row.principal,
            figures: row.counts.into(),
        };
        let report = Report {
            from: format_day(self.first_day),
            to: format_day(self.last_day),
            items: rows.into_iter().map(item).collect(),
            total: total.into(),
        };
        Ok(Json(report).into_response())
    }

    fn csv(&self, rows: Vec<UsageRow>) -> csv::Result<Vec<u8>> {
        let mut writer = csv::WriterBuilder::new()
            .has_headers(false)
            .from_writer(Vec::new());
        let mut heading = Vec::new();
        for dimension in &self.by {
            heading.push(dimension.name());
            heading.extend((*dimension == Dimension::Principal).then_some("principal_name"));
        }
        writer.write_record(heading.into_iter().chain(FIGURES))?;
        for row in rows {
            let mut cells = Vec::new();
            for dimension in &self.by {
                match dimension {
                    Dimension::Tenant => cells.push(cell(&row.tenant)),
                    Dimension::Day => cells.push(cell(&row.day.map(format_day))),
                    Dimension::Server => cells.push(cell(&row.server)),
                    Dimension::Tool => cells.push(cell(&row.tool)),
                    Dimension::Principal => {
                        cells.extend([&row.principal, &row.principal_name].map(cell))
                    }
                }
            }
            writer.serialize((cells, Figures::from(row.counts)))?;
        }
        Ok(writer.into_inner().map_err(|error| error.into_error())?)
    }
}

/// A spreadsheet would run a text that starts like a formula.
fn cell(text: &Option<String>) -> String {
    let text = text.as_deref().unwrap_or_default();
    let is_formula = text.trim_start().starts_with(['=', '+', '-', '@']);
    let mark = if is_formula || text.starts_with(['\t', '\r']) {
        "'"
    } else {
        ""
    };
    format!("{mark}{text}")
}
