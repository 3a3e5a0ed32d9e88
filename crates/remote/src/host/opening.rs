//! A request to open a conversation's mirror.

use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use tokio::time::timeout;
use toolyard_dispatch::workspace::Place;

use super::connection::{Connection, Failure, Request};
use crate::Error;
use crate::protocol::{Answer, Open, Order};

const LIMIT: Duration = Duration::from_secs(100);

/// Dropping it before the answer has come closes the mirror.
pub(super) struct Opening {
    request: Request,
    /// `None` once it has been answered.
    answered: Option<BoxFuture<'static, Result<(Answer, usize), Failure>>>,
}

impl Opening {
    pub(super) fn start(
        connection: &Arc<Connection>,
        session: u64,
        open: Box<Open>,
    ) -> Result<Self, Error> {
        let request = connection.new_request(session);
        let answered = request.send(Order::Open(open)).map_err(|it| Error::connect(it.why()))?;
        Ok(Self { request, answered: Some(answered.boxed()) })
    }

    pub(super) fn is_pending_on(&self, connection: &Arc<Connection>) -> bool {
        self.answered.is_some() && Arc::ptr_eq(&self.request.connection, connection)
    }

    /// Cancel safe. It is also still pending after it has taken too long.
    pub(super) async fn wait(&mut self) -> Result<Place, Error> {
        let answered = self.answered.as_mut().ok_or_else(|| Error::refused("it was answered"))?;
        let Ok(answer) = timeout(LIMIT, answered).await else {
            return Err(Error::refused(&format!("it took over {LIMIT:?}")));
        };
        self.answered = None;
        self.request.settle();
        match answer {
            Ok((Answer::Opened(place), _)) => Ok(*place),
            Ok(_) => Err(Error::connect(self.request.connection.wrong_answer().why())),
            Err(Failure::Refused(error)) => Err(Error::refused(error.message())),
            Err(failure) => Err(Error::connect(failure.why())),
        }
    }
}
