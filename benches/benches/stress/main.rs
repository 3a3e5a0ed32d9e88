//! Long runs in one process. They fail on a lost result, a crash, a stray process, or growth in
//! memory or descriptors.

mod children;
mod conversations;
mod usage;

#[tokio::main]
async fn main() -> Result<(), toolyard::BoxError> {
    // The smaller comes first, so that freed memory cannot hide its growth.
    children::run().await?;
    conversations::run().await
}
