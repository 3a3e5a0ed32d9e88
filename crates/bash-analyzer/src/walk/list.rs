//! Sequences, `&&`, `||` and pipelines.

use super::walker::{Outcome, Source, Streams, Walker};
use crate::Span;
use crate::state::join_into;
use crate::syntax::{Join, List, Pipeline};
use crate::value::Output;

impl Walker<'_> {
    /// A whole script, in which a failed expansion skips to the next line.
    pub(super) fn lines(&mut self, source: Source<'_>, list: &List) -> Outcome {
        let mut outcome = Outcome::default();
        let outer_aborts = self.aborts.take();
        let mut previous_end = None;
        for chain in list.chunk_by(|_, next| next.join != Join::Sequence) {
            self.settle(outcome);
            if let Some(aborted) = &self.aborts {
                let start = chain
                    .first()
                    .and_then(|first| first.stages.first())
                    .map(|stage| stage.span.start);
                let gap = previous_end
                    .zip(start)
                    .map(|(end, start)| Span::new(end, start).of(source.text));
                if gap.is_none_or(|gap| gap.contains('\n')) {
                    self.state.join(aborted);
                }
                if gap.is_some_and(|gap| gap.contains('\n') && !gap.contains('\\')) {
                    self.aborts = None;
                }
            }
            outcome = self.chain(source, chain, Streams::default());
            previous_end =
                chain.last().and_then(|last| last.stages.last()).map(|stage| stage.span.end);
        }
        if let Some(aborted) = &outer_aborts {
            join_into(&mut self.aborts, aborted);
        }
        outcome
    }

    pub(super) fn list(
        &mut self,
        source: Source<'_>,
        list: &List,
        streams: Streams<'_>,
    ) -> Outcome {
        let mut outcome = Outcome::default();
        for chain in list.chunk_by(|_, next| next.join != Join::Sequence) {
            self.settle(outcome);
            outcome = self.chain(source, chain, streams);
        }
        if list.len() > 1 {
            outcome.output = None;
        }
        outcome
    }

    /// Walks a list, and goes on whether it succeeds or not.
    pub(super) fn settled_list(&mut self, source: Source<'_>, list: &List, streams: Streams<'_>) {
        let outcome = self.list(source, list, streams);
        self.settle(outcome);
    }

    fn chain(&mut self, source: Source<'_>, chain: &[Pipeline], streams: Streams<'_>) -> Outcome {
        if chain.last().is_some_and(|last| last.background) {
            self.subshell(|walker| walker.and_or(source, chain, streams));
            return Outcome::default();
        }
        self.and_or(source, chain, streams)
    }

    fn and_or(&mut self, source: Source<'_>, chain: &[Pipeline], streams: Streams<'_>) -> Outcome {
        let [first, rest @ ..] = chain else { return Outcome::default() };
        let mut outcome = self.pipeline(source, first, streams);
        for pipeline in rest {
            let succeeded = self.state.clone();
            let failed = outcome.on_failure.take().unwrap_or_else(|| succeeded.clone());
            if pipeline.join == Join::Or {
                self.state = failed.clone();
            }
            let next = self.pipeline(source, pipeline, streams);
            let mut on_failure = next.on_failure.unwrap_or_else(|| self.state.clone());
            let (answer, cannot_fail) = if pipeline.join == Join::Or {
                self.state.join(&succeeded);
                (next.answer, next.cannot_fail)
            } else {
                on_failure.join(&failed);
                let is_sure = outcome.cannot_fail || outcome.answer == next.answer;
                (next.answer.filter(|_| is_sure), outcome.cannot_fail && next.cannot_fail)
            };
            outcome = Outcome { on_failure: Some(on_failure), answer, cannot_fail, output: None };
        }
        outcome
    }

    fn pipeline(
        &mut self,
        source: Source<'_>,
        pipeline: &Pipeline,
        streams: Streams<'_>,
    ) -> Outcome {
        let mut outcome = match &*pipeline.stages {
            [only] => self.statement(source, only, streams),
            _ => self.stages(source, pipeline, streams),
        };
        if pipeline.negated {
            if let Some(failed) = &mut outcome.on_failure {
                std::mem::swap(failed, &mut self.state);
            }
            outcome.answer = None;
            outcome.cannot_fail = false;
        }
        outcome
    }

    fn stages(&mut self, source: Source<'_>, pipeline: &Pipeline, outer: Streams<'_>) -> Outcome {
        let start = pipeline.stages.first().map_or(0, |first| first.span.start);
        let mut outcome = Outcome::default();
        for (index, stage) in pipeline.stages.iter().enumerate() {
            let is_last = index + 1 == pipeline.stages.len();
            let piped: Option<Output> = outcome.output.filter(|_| !pipeline.pipes_errors);
            let streams = Streams {
                input: if index == 0 { outer.input } else { piped.as_ref() },
                upstream: Span::new(start, stage.span.start).of(source.text),
                is_output_used: !is_last || outer.is_output_used,
            };
            // Zsh runs the last stage in the shell itself.
            outcome = if is_last && self.is_zsh {
                self.statement(source, stage, streams)
            } else {
                Outcome {
                    on_failure: None,
                    ..self.subshell(|walker| walker.statement(source, stage, streams))
                }
            };
        }
        outcome
    }
}
