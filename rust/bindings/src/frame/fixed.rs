//! Values of a fixed width, which numpy and Arrow lay out alike.

use std::ops::Range;

use arrow_schema::{DataType, TimeUnit};
use bytemuck::{Pod, try_cast_slice};
use forestrs_core::Value;

use super::chunk::{Chunk, Coded, Scalars, Values};

/// numpy's mark for a missing time.
const NOT_A_TIME: i64 = i64::MIN;
const MICROSECONDS_A_DAY: i64 = 86_400_000_000;

/// Some `rows` of a buffer.
#[derive(Clone)]
pub struct Fixed<'a> {
    pub bytes: &'a [u8],
    pub rows: Range<usize>,
}

impl<'a> Fixed<'a> {
    /// `None` if the buffer is too short, or not aligned.
    pub fn items<T: Pod>(&self) -> Option<&'a [T]> {
        let Range { start, end } = self.rows;
        try_cast_slice(self.bytes.get(start * size_of::<T>()..end * size_of::<T>())?).ok()
    }

    /// Reads numbers or times. A boolean is a byte, as in numpy.
    pub fn scalars(&self, data_type: &DataType) -> Option<Box<dyn Values + 'a>> {
        match *data_type {
            // A conversion would compile to a branch.
            DataType::Boolean => {
                self.numbers(|byte: u8| Value::Number([0.0, 1.0][usize::from(byte != 0)]))
            }
            DataType::Int8 => self.integers::<i8>(),
            DataType::Int16 => self.integers::<i16>(),
            DataType::Int32 => self.integers::<i32>(),
            DataType::Int64 => self.integers::<i64>(),
            DataType::UInt8 => self.integers::<u8>(),
            DataType::UInt16 => self.integers::<u16>(),
            DataType::UInt32 => self.integers::<u32>(),
            DataType::UInt64 => self.integers::<u64>(),
            DataType::Float32 => self.numbers(|number: f32| Value::Number(number.into())),
            DataType::Float64 => self.numbers(Value::Number),
            DataType::Date32 => self.values(Value::Datetime(0), |days: i32| {
                i64::from(days).checked_mul(MICROSECONDS_A_DAY).map(Value::Datetime)
            }),
            DataType::Timestamp(unit, None) => self.times(unit, Value::Datetime),
            DataType::Timestamp(unit, Some(_)) => self.times(unit, Value::ZonedDatetime),
            DataType::Duration(unit) => self.times(unit, Value::Duration),
            _ => None,
        }
    }

    /// Reads positions among `entries`.
    pub fn codes(&self, data_type: &DataType, entries: Chunk<'a>) -> Option<Box<dyn Values + 'a>> {
        Some(match data_type {
            DataType::Int8 => Box::new(Coded::<i8> { codes: self.items()?, entries }),
            DataType::Int16 => Box::new(Coded::<i16> { codes: self.items()?, entries }),
            DataType::Int32 => Box::new(Coded::<i32> { codes: self.items()?, entries }),
            DataType::Int64 => Box::new(Coded::<i64> { codes: self.items()?, entries }),
            DataType::UInt8 => Box::new(Coded::<u8> { codes: self.items()?, entries }),
            DataType::UInt16 => Box::new(Coded::<u16> { codes: self.items()?, entries }),
            DataType::UInt32 => Box::new(Coded::<u32> { codes: self.items()?, entries }),
            _ => return None,
        })
    }

    fn values<T: Pod + Sync>(
        &self,
        example: Value<'static>,
        value: impl Fn(T) -> Option<Value<'static>> + Sync + 'a,
    ) -> Option<Box<dyn Values + 'a>> {
        let items = self.items()?;
        Some(Box::new(Scalars { example, value: move |row: usize| value(items[row]) }))
    }

    fn numbers<T: Pod + Sync>(
        &self,
        value: impl Fn(T) -> Value<'static> + Sync + 'a,
    ) -> Option<Box<dyn Values + 'a>> {
        self.values(Value::Number(0.0), move |item| Some(value(item)))
    }

    fn integers<T: Pod + Sync + Into<i128>>(&self) -> Option<Box<dyn Values + 'a>> {
        self.numbers(|integer: T| Value::Integer(integer.into()))
    }

    /// Nanoseconds round down, as in numpy. A time for which that arithmetic overflows is unusual.
    fn times(
        &self,
        unit: TimeUnit,
        time: impl Fn(i64) -> Value<'static> + Sync + 'a,
    ) -> Option<Box<dyn Values + 'a>> {
        self.values(time(0), move |ticks: i64| {
            let micros = match unit {
                _ if ticks == NOT_A_TIME => return Some(Value::Missing),
                TimeUnit::Second => ticks.checked_mul(1_000_000),
                TimeUnit::Millisecond => ticks.checked_mul(1000),
                TimeUnit::Microsecond => Some(ticks),
                TimeUnit::Nanosecond => ticks.checked_sub(999).map(|_| ticks.div_euclid(1000)),
            };
            micros.map(&time)
        })
    }
}
