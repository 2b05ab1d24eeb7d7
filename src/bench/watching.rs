//! Has many callers wait for one write, first in blocking queries and then on the event stream.

use std::time::Duration;

use futures::future::try_join_all;

use super::subject::{Subject, job, until};
use super::{Result, figure, require, time, timed};

const WAIT: Duration = Duration::from_secs(300);

pub(super) async fn run(count: u32) -> Result {
    crate::raise_file_limit();
    queries(count).await?;
    readers(count).await
}

async fn queries(count: u32) -> Result {
    let server = &Subject::start("").await?;
    let (index, memory) = (server.client.jobs().reply().await?.index.max(1), server.memory()?);
    let query = async || {
        let jobs = server.client.jobs().after(index, WAIT).reply().await?.value;
        require(!jobs.is_empty(), "a query returned before the write")
    };
    let mut all = std::pin::pin!(try_join_all((0..count).map(|_| query())));
    tokio::select! {
        connected = until("the queries", async || Ok(server.open_files()? > count as usize)) => connected?,
        ended = &mut all => drop(ended?),
    }
    figure(
        "server memory per blocking query",
        (server.memory()? - memory) * 1024.0 / f64::from(count),
        "KiB",
    );
    let woken = async { tokio::try_join!(server.register(job("news", 0)), all) };
    time(&format!("one write to {count} blocking queries"), timed(woken).await?);
    Ok(())
}

async fn readers(count: u32) -> Result {
    let server = &Subject::start("").await?;
    let (client, memory, mut streams) = (&server.client, server.memory()?, Vec::new());
    for _ in 0..count {
        let request = client.request("GET".parse()?, client.url("/v1/event/stream"));
        streams.push(client.send(request).await?.error_for_status()?);
    }
    figure("server memory per stream reader", (server.memory()? - memory) * 1024.0 / f64::from(count), "KiB");
    let all = try_join_all(streams.into_iter().map(|mut stream| async move {
        let mut seen = String::new();
        while !seen.contains("JobRegistered") {
            seen += &String::from_utf8_lossy(&stream.chunk().await?.ok_or("a stream has ended")?);
        }
        Result::Ok(())
    }));
    let told = async { tokio::try_join!(server.register(job("news", 0)), all) };
    time(&format!("one write to {count} stream readers"), timed(told).await?);
    Ok(())
}
