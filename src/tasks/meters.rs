//! The metrics of tasks.

use prometheus::{IntCounter, IntGauge};

use crate::{protocol::TaskStatus, telemetry::Metrics};

pub(super) struct TaskMeters {
    pub created: IntCounter,
    pub running: IntGauge,
    pub leases_lost: IntCounter,
    pub due: IntGauge,
    pub overdue_seconds: IntGauge,
    completed: IntCounter,
    failed: IntCounter,
    cancelled: IntCounter,
}

impl TaskMeters {
    pub fn new(metrics: &Metrics) -> Self {
        let [completed, failed, cancelled] = metrics.counters(
            "berth_tasks_ended_total",
            "Tasks that this node ended.",
            "status",
            ["completed", "failed", "cancelled"],
        );
        Self {
            created: metrics.counter("berth_tasks_created_total", "Tasks that this node created."),
            running: metrics.gauge(
                "berth_task_steps_running",
                "Task steps that this node is running.",
            ),
            leases_lost: metrics.counter(
                "berth_task_leases_lost_total",
                "Steps whose task was cancelled or taken over meanwhile.",
            ),
            due: metrics.gauge(
                "berth_tasks_due",
                "Task steps in the whole store that are due and that no node has claimed.",
            ),
            overdue_seconds: metrics.gauge(
                "berth_tasks_overdue_seconds",
                "Time for which the oldest of those has been due.",
            ),
            completed,
            failed,
            cancelled,
        }
    }

    pub fn count_if_final(&self, status: TaskStatus) {
        match status {
            TaskStatus::Completed => self.completed.inc(),
            TaskStatus::Failed => self.failed.inc(),
            TaskStatus::Cancelled => self.cancelled.inc(),
            TaskStatus::Working | TaskStatus::InputRequired => {}
        }
    }
}
