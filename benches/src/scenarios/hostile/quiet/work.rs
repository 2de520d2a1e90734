//! The kinds of work that are measured, how often each is done, and how slow it may get.

#[derive(Clone, Copy)]
pub enum Work {
    Call,
    LargeCall,
    Write,
    Task,
    Upload,
    Probe,
    Operator,
}

impl Work {
    pub const ALL: [Self; 7] = [
        Self::Call,
        Self::LargeCall,
        Self::Write,
        Self::Task,
        Self::Upload,
        Self::Probe,
        Self::Operator,
    ];

    pub fn name(self) -> &'static str {
        match self {
            Self::Call => "call",
            Self::LargeCall => "large",
            Self::Write => "kv",
            Self::Task => "task",
            Self::Upload => "upload",
            Self::Probe => "probe",
            Self::Operator => "operator",
        }
    }

    /// Few of these divide another, so that the kinds are seldom due at the same moment.
    pub fn per_second(self) -> f64 {
        match self {
            Self::Call => 200.0,
            Self::LargeCall => 7.0,
            Self::Write => 19.0,
            Self::Task => 5.0,
            Self::Upload => 1.0,
            Self::Probe => 11.0,
            Self::Operator => 3.0,
        }
    }

    /// Further work waits its turn, so that a stall does not turn the quiet tenant into a flood.
    pub fn most_at_once(self) -> usize {
        match self {
            Self::Call => 32,
            Self::Upload => 1,
            _ => 8,
        }
    }

    /// The percentile that is reported.
    pub fn percent(self) -> usize {
        match self {
            Self::Probe | Self::Operator => 100,
            _ => 99,
        }
    }

    /// The most that the tenant's p99 may be beside a load.
    pub fn bound_ms(self, alone_ms: f64) -> Option<f64> {
        match self {
            Self::Call | Self::LargeCall => Some(2.0 * alone_ms + 5.0),
            Self::Write | Self::Task | Self::Upload => Some(2.0 * alone_ms + 50.0),
            Self::Probe | Self::Operator => None,
        }
    }
}
