//! What one agent sends another: as the bytes of a connection, of a channel, and of one frame.
//!
//! JSON is turned into MessagePack first, which keeps the seeds readable and most mutations well formed.
#![no_main]

use serde::de::DeserializeOwned;
use tokio::io::{AsyncWriteExt, duplex};
use yurta_rpc::{Connection, FromNode, NodeCall, PROTOCOL_VERSION, ServerCall, ToNode};

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let Some((kind, rest)) = input.split_first() else { return };
    let json = serde_json::from_slice::<serde_json::Value>(rest);
    let message = json.map_or_else(|_| rest.to_vec(), |json| rmp_serde::to_vec(&json).unwrap());
    let runtime = tokio::runtime::Builder::new_current_thread().enable_time().build().unwrap();
    runtime.block_on(async {
        match kind {
            b'S' => receive::<ServerCall>(&channel(&frame(&message))).await,
            b'N' => receive::<NodeCall>(&channel(&frame(&message))).await,
            b'F' => receive::<FromNode>(&channel(&frame(&message))).await,
            b'T' => receive::<ToNode>(&channel(&frame(&message))).await,
            b'C' => receive::<ServerCall>(&channel(rest)).await,
            _ => receive::<ServerCall>(input).await,
        }
    });
});

fn frame(bytes: &[u8]) -> Vec<u8> {
    [&u32::try_from(bytes.len()).unwrap().to_be_bytes(), bytes].concat()
}

/// A yamux data frame that opens and finishes stream 1.
fn channel(bytes: &[u8]) -> Vec<u8> {
    [vec![0, 0, 0, 5, 0, 0, 0, 1], frame(bytes)].concat()
}

async fn receive<T: DeserializeOwned>(bytes: &[u8]) {
    let (mut near, far) = duplex(1 << 20);
    near.write_all(&[b"yurta", &[PROTOCOL_VERSION][..], bytes].concat()).await.unwrap();
    near.shutdown().await.unwrap();
    let (_connection, mut incoming) = Connection::accepted(far).await.unwrap();
    while let Some(mut channel) = incoming.accept().await {
        while let Ok(Some(_)) = channel.receive::<T>().await {}
    }
}
