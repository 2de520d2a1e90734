//! Header lines, an empty line, and a body. Whatever is refused must be refused in valid JSON.

#![no_main]

use berth::internals::{
    Decoder, Encoder, Incoming, McpHeaders, Message, Reply, Version, error_message, split,
};
use http::{HeaderMap, HeaderName, HeaderValue};
use serde_json::value::RawValue;

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let head_end = input
        .windows(2)
        .position(|pair| pair == b"\n\n")
        .unwrap_or(0);
    let header = |line: &[u8]| {
        let (name, value) = line.split_at(line.iter().position(|byte| *byte == b':')?);
        Some((
            HeaderName::from_bytes(name).ok()?,
            HeaderValue::from_bytes(&value[1..]).ok()?,
        ))
    };
    let headers: HeaderMap = input[..head_end]
        .split(|byte| *byte == b'\n')
        .filter_map(header)
        .collect();
    let decoder = Decoder {
        headers: McpHeaders::of(&headers),
        versions: Version::ALL.into_iter().collect(),
        open_session: &|_| None,
    };
    let texts = match split(&input[head_end..], 128) {
        Ok(Incoming::One(text)) => vec![text],
        Ok(Incoming::Batch(texts)) => texts,
        Err(_) => return,
    };
    for text in texts {
        let answer = match decoder.decode(text) {
            Ok(Message::Request(request)) => {
                let encoder = Encoder {
                    id: &request.id,
                    version: request.client.version,
                    server_info: "{}",
                    public: false,
                    list_ttl_ms: 0,
                };
                encoder.result(&Reply::Empty)
            }
            Ok(_) => continue,
            Err(fault) => error_message(fault.id.as_ref(), fault.version, &fault.error),
        };
        serde_json::from_str::<&RawValue>(&answer).unwrap();
    }
});
