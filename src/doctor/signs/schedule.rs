//! When a CronJob is due.

use jiff::Timestamp;
use jiff::civil::Date;
use jiff::tz::TimeZone;

use crate::manifest::{Fields, Object};

const MONTHS: &str = "jan feb mar apr may jun jul aug sep oct nov dec";
const WEEKDAYS: &str = "sun mon tue wed thu fri sat";

/// The values that each of cron's five fields allows.
pub struct Schedule {
    minutes: Vec<i8>,
    hours: Vec<i8>,
    days: Vec<i8>,
    months: Vec<i8>,
    weekdays: Vec<i8>,
    /// If both kinds of day are restricted, either will do.
    takes_either_day: bool,
    zone: TimeZone,
}

impl Schedule {
    /// `None` for a form that is not known here, such as `@every 1h`.
    pub fn of(cron_job: &Object) -> Option<Self> {
        let text = match cron_job.text("spec.schedule").trim() {
            "@hourly" => "0 * * * *",
            "@daily" | "@midnight" => "0 0 * * *",
            "@weekly" => "0 0 * * 0",
            "@monthly" => "0 0 1 * *",
            "@yearly" | "@annually" => "0 0 1 1 *",
            fields => fields,
        };
        let [minutes, hours, days, months, weekdays] = text.split_whitespace().collect::<Vec<_>>()[..] else {
            return None;
        };
        Some(Self {
            minutes: values(minutes, (0, 59), "")?,
            hours: values(hours, (0, 23), "")?,
            days: values(days, (1, 31), "")?,
            months: values(months, (1, 12), MONTHS)?,
            weekdays: values(weekdays, (0, 6), WEEKDAYS)?,
            takes_either_day: ![days, weekdays].iter().any(|field| matches!(*field, "*" | "?")),
            zone: cron_job.filled("spec.timeZone").map_or(Some(TimeZone::UTC), |name| TimeZone::get(name).ok())?,
        })
    }

    /// The times after `from`, up to `to`, in order.
    pub fn times(&self, from: Timestamp, to: Timestamp) -> impl Iterator<Item = Timestamp> {
        let [first, last] = [from, to].map(|time| self.zone.to_datetime(time).date());
        let dates =
            std::iter::successors(Some(first), |date| date.tomorrow().ok()).take_while(move |date| *date <= last);
        let times = dates.filter(|date| self.is_due_on(*date)).flat_map(move |date| {
            let in_hour = move |hour: &i8| {
                let hour = *hour;
                self.minutes.iter().map(move |minute| date.at(hour, *minute, 0, 0))
            };
            self.hours.iter().flat_map(in_hour)
        });
        times.filter_map(|time| self.zone.to_timestamp(time).ok()).filter(move |time| from < *time && *time <= to)
    }

    fn is_due_on(&self, date: Date) -> bool {
        let (by_day, by_weekday) =
            (self.days.contains(&date.day()), self.weekdays.contains(&date.weekday().to_sunday_zero_offset()));
        self.months.contains(&date.month())
            && if self.takes_either_day { by_day || by_weekday } else { by_day && by_weekday }
    }
}

/// `*/15`, `1-5`, `mon,fri`.
fn values(field: &str, (least, most): (i8, i8), names: &str) -> Option<Vec<i8>> {
    let value = |text: &str| {
        let named = names.split_whitespace().zip(least..).find(|(name, _)| name.eq_ignore_ascii_case(text));
        named.map(|(_, value)| value).or(text.parse().ok()).filter(|value| (least..=most).contains(value))
    };
    let mut all = Vec::new();
    for part in field.split(',') {
        let (range, step) = match part.split_once('/') {
            Some((range, step)) => (range, Some(step.parse::<usize>().ok().filter(|step| *step > 0)?)),
            None => (part, None),
        };
        let (first, last) = match range.split_once('-') {
            _ if matches!(range, "*" | "?") => (least, most),
            Some((first, last)) => (value(first)?, value(last)?),
            None => (value(range)?, if step.is_some() { most } else { value(range)? }),
        };
        all.extend((first..=last).step_by(step.unwrap_or(1)));
    }
    all.sort_unstable();
    all.dedup();
    Some(all)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::json;

    use super::*;

    /// In the first two weeks of 2024, which began on a Monday.
    fn times(schedule: &str) -> Option<usize> {
        let schedule = Schedule::of(&json!({"spec": {"schedule": schedule}}).into())?;
        let [from, to] = ["2024-01-01T00:00:00Z", "2024-01-15T00:00:00Z"].map(|time| time.parse().unwrap());
        Some(schedule.times(from, to).count())
    }

    #[test]
    fn each_form_of_a_field_is_read() {
        for (schedule, expected) in [
            ("@daily", Some(14)),
            ("*/20 3 * * *", Some(42)),
            ("30 2 * * MON-fri", Some(10)),
            ("0 12 3,4 * sun", Some(4)),
            ("0 20/2 2 jan *", Some(2)),
            ("0 0 29 2 *", Some(0)),
            ("@every 1h", None),
            ("60 * * * *", None),
        ] {
            assert_eq!(times(schedule), expected, "{schedule}");
        }
    }

    proptest! {
        #[test]
        fn no_schedule_is_due_more_than_once_a_minute(schedule in "([0-9*,/-]{1,3} ){2}[1-9*] \\* [0-7*]") {
            prop_assert!(times(&schedule) <= Some(14 * 24 * 60));
        }
    }
}
