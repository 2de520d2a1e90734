//! Both message filters, behaving as the config `filter` says.

use berth_sdk::{Error, Plugin, Result, Value, config};

pub fn declare(p: &mut Plugin) {
    p.request_filter(|_, request| filter(Some(request.arguments)));
    p.result_filter(|_, _| filter(None));
}

fn filter(arguments: Option<Value>) -> Result<Option<Value>> {
    match config("filter").as_deref() {
        None | Some("pass") => Ok(None),
        Some("refuse") => Err(Error::rpc(4003, "refused by the filter", None)),
        Some("trap") => crate::greed::trap(),
        Some("shout") => Ok(arguments.and_then(shout)),
        Some(other) => Err(Error::internal(format!("unknown filter mode: {other}"))),
    }
}

fn shout(mut arguments: Value) -> Option<Value> {
    let text = arguments.get_mut("text")?;
    *text = text.as_str()?.to_uppercase().into();
    Some(arguments)
}
