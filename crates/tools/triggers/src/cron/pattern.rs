//! Five-field patterns, and when they next match.
//!
//! The croner crate would change what stored schedules mean. As of 5.1 it refuses the weekdays
//! `6-0`, reads `0 0 */2 * 2` as "odd days or Tuesdays" where cron needs both, and moves a 02:30
//! that the clocks skip to 03:00 instead of 03:30.

use jiff::Timestamp;
use jiff::civil::Date;
use jiff::tz::{AmbiguousOffset, TimeZone};

const MONTHS: &[&str] =
    &["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"];
const WEEKDAYS: &[&str] = &["sun", "mon", "tue", "wed", "thu", "fri", "sat"];
/// Leap days can be eight years apart.
const DAYS_SEARCHED: usize = 366 * 8;

/// A set of numbers below 64.
#[derive(Debug, Clone, Copy)]
struct Field(u64);

impl Field {
    fn parse(text: &str, what: &str, min: u8, max: u8, names: &[&str]) -> Result<Self, String> {
        let number = |word: &str| {
            let named = (min..).zip(names).find(|(_, name)| name.eq_ignore_ascii_case(word));
            let number = named.map(|(number, _)| number).or_else(|| word.parse().ok());
            let number = number.filter(|number| (min..=max).contains(number));
            number.ok_or_else(|| format!("the {what} must be from {min} to {max}, not {word:?}"))
        };
        let mut set = 0;
        for part in text.split(',') {
            let (range, step) = match part.split_once('/') {
                Some((range, step)) => (range, Some(step)),
                None => (part, None),
            };
            let (first, last) = match range.split_once('-') {
                _ if range == "*" => (min, max),
                Some((first, last)) => match (number(first)?, number(last)?) {
                    // Sunday is both 0 and 7.
                    (first @ 1.., 0) if names == WEEKDAYS => (first, max),
                    bounds => bounds,
                },
                None if step.is_some() => (number(range)?, max),
                None => (number(range)?, number(range)?),
            };
            if first > last {
                return Err(format!("the {what} range {range:?} runs backwards"));
            }
            let step = step.map_or(Some(1), |step| step.parse().ok());
            // `*/60` is hourly, but `*/90` would not be every 90 minutes.
            let most = max - min + 1;
            let step = step.filter(|step| (1..=most).contains(step));
            let step = step.ok_or_else(|| format!("the {what} step must be from 1 to {most}"))?;
            for number in (first..=last).step_by(step.into()) {
                set |= 1 << number;
            }
        }
        Ok(Self(set))
    }

    fn has(self, number: i8) -> bool {
        (self.0 >> number) & 1 == 1
    }

    fn numbers(self) -> impl Iterator<Item = i8> {
        (0..60).filter(move |number| self.has(*number))
    }
}

#[derive(Debug, Clone, Copy)]
pub(super) struct Pattern {
    minutes: Field,
    hours: Field,
    days: Field,
    months: Field,
    weekdays: Field,
    /// As in cron: when both kinds of day are restricted, either may match.
    either_day: bool,
}

impl Pattern {
    pub(super) fn parse(text: &str) -> Result<Self, String> {
        let fields: Vec<_> = text.split_whitespace().collect();
        let [minutes, hours, days, months, weekdays] = fields[..] else {
            return Err(format!("it has {} fields instead of five", fields.len()));
        };
        Ok(Self {
            minutes: Field::parse(minutes, "minute", 0, 59, &[])?,
            hours: Field::parse(hours, "hour", 0, 23, &[])?,
            days: Field::parse(days, "day of the month", 1, 31, &[])?,
            months: Field::parse(months, "month", 1, 12, MONTHS)?,
            weekdays: Field::parse(weekdays, "day of the week", 0, 7, WEEKDAYS)?,
            either_day: !days.starts_with('*') && !weekdays.starts_with('*'),
        })
    }

    /// The first match that is later than `after`.
    pub(super) fn next(&self, after: Timestamp, zone: &TimeZone) -> Option<Timestamp> {
        // A time that the clocks skip can be put off past midnight.
        let first = zone.to_datetime(after).date().yesterday().ok();
        let dates = std::iter::successors(first, |date| date.tomorrow().ok()).take(DAYS_SEARCHED);
        let mut dates = dates.filter(|date| self.includes(*date));
        dates.find_map(|date| self.times_on(date, zone).filter(|time| *time > after).min())
    }

    fn includes(&self, date: Date) -> bool {
        let weekday = date.weekday();
        let by_weekday = self.weekdays.has(weekday.to_sunday_zero_offset())
            || self.weekdays.has(weekday.to_monday_one_offset());
        let by_day = self.days.has(date.day());
        let by_either = if self.either_day { by_day || by_weekday } else { by_day && by_weekday };
        self.months.has(date.month()) && by_either
    }

    /// A time of day happens once, however the clocks change. An hourly pattern keeps its rhythm
    /// through an hour that is repeated.
    fn times_on(&self, date: Date, zone: &TimeZone) -> impl Iterator<Item = Timestamp> {
        let is_hourly = self.hours.numbers().count() == 24;
        let minutes = self.minutes;
        let times = self
            .hours
            .numbers()
            .flat_map(move |hour| minutes.numbers().map(move |minute| date.at(hour, minute, 0, 0)));
        times.flat_map(move |time| {
            let time = zone.to_ambiguous_timestamp(time);
            let repeats = is_hourly && matches!(time.offset(), AmbiguousOffset::Fold { .. });
            time.compatible().into_iter().chain(time.later().ok().filter(|_| repeats))
        })
    }
}
